"""The tables that a run leaves: results, instances and trace."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from customtex.flow.manifest import SETTING_COLUMNS, Manifest
from customtex.flow.pipeline import Outcome
from customtex.flow.store import FORMAT, replacing
from customtex.flow.task import Attempt
from customtex.settings import METRICS

SCORES = [
    *(metric for metric in METRICS if metric != "shading"),
    *("shading_occlusion", "shading_direction", "clip_i_instance", "clip_t_scaled"),
]
TEXT, NUMBER, TIME = pa.string(), pa.float64(), pa.timestamp("us", "UTC")
RESULTS = {
    **dict.fromkeys(("id", "status", "error", "preset", "variant"), TEXT),
    **dict.fromkeys((*SCORES, "seconds"), NUMBER),
    **dict.fromkeys(("seed", "skipped_updates", "scored_views", "scored_references"), pa.int64()),
    **dict.fromkeys(("mode", "prompt", "unreferenced", "notes", "metric_models"), TEXT),
    **dict.fromkeys((f"{metric}_reason" for metric in METRICS), TEXT),
}
INSTANCES = {
    **dict.fromkeys(("id", "instance", "reference", "prompt"), TEXT),
    **dict.fromkeys(("color_error", "dino_i", "clip_i", "texels_per_metre", "share_seen"), NUMBER),
}
TRACE = {
    **dict.fromkeys(("id", "stage", "status", "reason", "node", "gpu_ids"), TEXT),
    **dict.fromkeys(("started", "finished"), TIME),
    **dict.fromkeys(("seconds", "peak_memory_mb"), NUMBER),
}


def write_results(
    out: Path, manifest: Manifest, outcomes: Mapping[str, Outcome], keep: Sequence[str] = ()
) -> None:
    """The manifest's rows, after those of the folder's earlier rows that `keep` names.

    A row without an outcome is `failed` until it has finished.
    """
    records, instances = [], []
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
                "mode": row.mode,
                **chosen,
                **reasons,
                **outcome.scene,
            }
        )
        instances += [{"id": row.id, **record} for record in outcome.instances]
    results = _table(records, RESULTS)
    for name in manifest.table.column_names:
        if name not in ("id", *SETTING_COLUMNS):
            column = manifest.table[name]
            while name in results.column_names:
                name = f"manifest_{name}"
            results = results.append_column(name, column)
    _write(_table(instances, INSTANCES), out / "instances.parquet", keep)
    results = _write(results, out / "results.parquet", keep)
    with replacing(out / "results.csv") as partial:
        frame = results.to_pandas(types_mapper=pd.ArrowDtype).astype(object)
        frame.map(_as_text).rename(columns=_as_text).to_csv(partial, index=False)


def earlier_rows(out: Path) -> dict[str, str]:
    """The preset of each row in the folder's results, by id."""
    if not (out / "results.parquet").exists():
        return {}
    return dict(
        zip(
            *pq.read_table(out / "results.parquet", columns=["id", "preset"]).to_pydict().values(),
            strict=True,
        )
    )


def write_trace(out: Path, trace: Sequence[tuple[str, Attempt]]) -> None:
    records = [
        {"id": row_id, **asdict(attempt), "seconds": attempt.seconds} for row_id, attempt in trace
    ]
    for record in records:
        record |= {
            name: round(record[name] * 1e6) for name in ("started", "finished") if record[name]
        }
    _write(_table(records, TRACE), out / "trace.parquet")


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


def _write(table: pa.Table, path: Path, keep: Sequence[str] = ()) -> pa.Table:
    if keep and path.exists():
        earlier = pq.read_table(path, filters=pc.field("id").isin(keep))
        earlier = earlier.select(
            [
                name
                for name in earlier.column_names
                if name in RESULTS or earlier[name].null_count < len(earlier)
            ]
        )
        table = pa.concat_tables([earlier, table], promote_options="permissive")
    with replacing(path) as partial:
        pq.write_table(table, partial)
    return table
