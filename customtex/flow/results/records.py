"""The rows of the tables, as types. The tables' Arrow schemas derive from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

from customtex.flow.format import FORMAT
from customtex.metrics.catalog import METRICS, SCORE_COLUMNS

if TYPE_CHECKING:  # it is slow to import, and `texture` writes no table
    import pyarrow as pa

FORMAT_METADATA = {b"customtex_format": str(FORMAT).encode()}
UNFINISHED = "not finished"
"""How the error of a row begins until the row has ended."""
WAITING = "waiting"
RUNNING = "running"
"""The statuses of a row that has not ended. One that has is `ok` or `failed`."""


def _arrow_schema(kinds: Mapping[str, type]) -> pa.Schema:
    """From the Python type of each column."""
    import pyarrow as pa

    arrow_types = {
        str: pa.string(),
        int: pa.int64(),
        float: pa.float64(),
        bool: pa.bool_(),
        list[str]: pa.list_(pa.string()),
        list[float]: pa.list_(pa.float64()),
        datetime: pa.timestamp("us", "UTC"),
    }
    columns = {name: arrow_types[kind] for name, kind in kinds.items()}
    return pa.schema(columns, metadata=FORMAT_METADATA)


def _columns_of(kind: type, names: Sequence[str]) -> Any:
    """A mapping whose keys are columns of their own: these, and no others."""
    return field(default_factory=dict, metadata={"columns": dict.fromkeys(names, kind)})


class Record:
    """A dataclass that is a row of a table. Setting a column that it lacks is an error."""

    __slots__ = ()

    @classmethod
    @cache
    def schema(cls) -> pa.Schema:
        hints = get_type_hints(cls)
        kinds: dict[str, type] = {}
        for declared in fields(cls):  # type: ignore[arg-type]
            if "columns" in declared.metadata:
                kinds |= declared.metadata["columns"]
            else:
                hint = hints[declared.name]
                choices = get_args(hint) if isinstance(hint, UnionType) else [hint]
                [kinds[declared.name]] = set(choices) - {NoneType}
        return _arrow_schema(kinds)

    @classmethod
    def table(cls, records: Sequence[Record]) -> pa.Table:
        import pyarrow as pa

        return pa.Table.from_pylist([record.columns() for record in records], cls.schema())

    @classmethod
    @cache
    def _mappings(cls) -> dict[str, str]:
        """By column, the field that holds it, for those that are no field themselves."""
        return {
            column: declared.name
            for declared in fields(cls)  # type: ignore[arg-type]
            for column in declared.metadata.get("columns", ())
        }

    @classmethod
    @cache
    def _fields(cls) -> list[tuple[str, bool]]:
        """Each field's name, and whether it is a mapping of columns."""
        declared = fields(cls)  # type: ignore[arg-type]
        return [(each.name, "columns" in each.metadata) for each in declared]

    def update(self, columns: Mapping[str, Any]) -> None:
        mappings = self._mappings()
        for name, value in columns.items():
            if name in mappings:
                getattr(self, mappings[name])[name] = value
            else:
                setattr(self, name, value)  # the slots refuse an unknown name

    def columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for name, is_mapping in self._fields():
            if is_mapping:
                columns |= getattr(self, name)
            else:
                columns[name] = getattr(self, name)
        return columns


@dataclass(slots=True)
class RowResult(Record):
    """A row of `results.parquet`."""

    id: str
    status: str
    error: str | None
    preset: str
    variant: str
    scores: dict[str, float] = _columns_of(float, list(SCORE_COLUMNS))  # noqa: RUF009
    seconds: float | None = None
    step_seconds: float | None = None
    seed: int | None = None
    steps: int | None = None
    skipped_updates: int | None = None
    scored_views: int | None = None
    scored_references: int | None = None
    mode: str | None = None
    prompt: str | None = None
    unreferenced: str | None = None
    notes: str | None = None
    flags: list[str] = field(default_factory=list)
    """Reasons to look at the row, though it succeeded. `flags.py` lists them."""
    glb_sha256: str | None = None
    models: str | None = None
    metric_models: str | None = None
    metric_protocol: int | None = None
    earlier_manifest: bool = False
    """Whether the row is kept from a manifest that ran into this folder before the latest."""
    reasons: dict[str, str | None] = _columns_of(  # noqa: RUF009
        str, [f"{metric}_reason" for metric in METRICS]
    )


@dataclass(slots=True)
class InstanceResult(Record):
    """A row of `instances.parquet`."""

    id: str
    instance: str
    reference: str | None
    prompt: str | None
    scores: dict[str, float] = _columns_of(  # noqa: RUF009
        float, [name for name, metric in METRICS.items() if metric.per_instance]
    )
    texels_per_metre: float | None = None
    share_seen: float | None = None
    materials: str | None = None
    treatment: str | None = None
    """How a draft used its reference."""
    # The fields of an `Annotation`.
    category: str | None = None
    semantic_id: int | None = None
    model: str | None = None
    position: list[float] | None = None
    rotation: list[float] | None = None
    scale: list[float] | None = None
    box_center: list[float] | None = None
    box_size: list[float] | None = None


@dataclass(slots=True)
class TraceRow(Record):
    """A row of `trace.parquet`."""

    id: str
    stage: str
    task: str
    status: str
    reason: str
    node: str
    gpu_ids: str | None
    started: datetime | None
    finished: datetime | None
    seconds: float
    peak_memory_mb: float | None
