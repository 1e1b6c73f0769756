"""The tables that a run leaves: results, instances and trace."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from customtex.flow.manifest import SETTING_COLUMNS, Manifest
from customtex.flow.pipeline import Outcome
from customtex.flow.store import FORMAT, replacing
from customtex.flow.task import Attempt
from customtex.settings import METRICS

TEXT, NUMBER, TIME = pa.string(), pa.float64(), pa.timestamp("us", "UTC")
RESULTS = {
    **dict.fromkeys(("id", "status", "error", "preset", "variant"), TEXT),
    **dict.fromkeys((*METRICS, "seconds"), NUMBER),
    **dict.fromkeys(("seed", "skipped_updates"), pa.int64()),
    **dict.fromkeys(("prompt", "unreferenced", *(f"{metric}_reason" for metric in METRICS)), TEXT),
}
INSTANCES = {
    **dict.fromkeys(("id", "instance", "reference", "prompt"), TEXT),
    **dict.fromkeys(("color_error", "dino_i", "texels_per_metre", "share_seen"), NUMBER),
}
TRACE = {
    **dict.fromkeys(("id", "stage", "status", "reason", "node", "gpu_ids"), TEXT),
    **dict.fromkeys(("started", "finished"), TIME),
    **dict.fromkeys(("seconds", "peak_memory_mb"), NUMBER),
}


def write_tables(
    out: Path,
    manifest: Manifest,
    outcomes: Mapping[str, Outcome],
    trace: Sequence[tuple[str, Attempt]],
) -> None:
    """A row without an outcome has not finished; it is `failed` until it has."""
    records = []
    for row in manifest.rows:
        outcome = outcomes.get(row.id, Outcome("not finished"))
        chosen = {name: getattr(row.settings, name) for name in SETTING_COLUMNS}
        reasons = {f"{metric}_reason": "the row failed" for metric in METRICS}
        status = "ok" if outcome.error is None else "failed"
        records.append(
            {
                "id": row.id,
                "status": status,
                "error": outcome.error,
                **chosen,
                **reasons,
                **outcome.scene,
            }
        )
    results = _table(records, RESULTS)
    for name in manifest.table.column_names:
        if name not in ("id", *SETTING_COLUMNS):
            column = manifest.table[name]
            while name in results.column_names:
                name = f"manifest_{name}"
            results = results.append_column(name, column)
    _write(results, out / "results.parquet")
    with replacing(out / "results.csv") as partial:
        frame = results.to_pandas(types_mapper=pd.ArrowDtype).astype(object)
        frame.map(_as_text).rename(columns=_as_text).to_csv(partial, index=False)

    instances = [
        {"id": row.id, **record}
        for row in manifest.rows
        for record in outcomes.get(row.id, Outcome()).instances
    ]
    _write(_table(instances, INSTANCES), out / "instances.parquet")
    _write(_table([_trace_record(*line) for line in trace], TRACE), out / "trace.parquet")


def _trace_record(row_id: str, attempt: Attempt) -> dict[str, Any]:
    times = {
        name: time and round(time * 1e6)
        for name, time in (("started", attempt.started), ("finished", attempt.finished))
    }
    return {"id": row_id, **asdict(attempt), **times, "seconds": attempt.seconds}


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )


def _table(records: list[dict[str, Any]], columns: dict[str, pa.DataType]) -> pa.Table:
    return pa.Table.from_pylist(
        records, pa.schema(columns, metadata={"customtex_format": str(FORMAT)})
    )


def _write(table: pa.Table, path: Path) -> None:
    with replacing(path) as partial:
        pq.write_table(table, partial)
