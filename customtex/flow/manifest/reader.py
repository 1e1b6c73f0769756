"""Read a manifest into rows, reporting every fault at once."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from upath import UPath

from customtex.errors import InputError
from customtex.flow.manifest.columns import (
    COLUMNS,
    LOOK_PICTURES,
    PATH_COLUMNS,
    REQUIRED,
    SETTING_COLUMNS,
    column_faults,
    named_columns,
)
from customtex.flow.manifest.formats import read_table
from customtex.flow.manifest.row import Row
from customtex.parsing import listed_path, parse_json
from customtex.row_settings import Settings, resolve_settings

FAULTS_SHOWN = 50
Cells = dict[str, Any]
"""One row's filled cells, in the known columns."""


@dataclass(frozen=True)
class Manifest:
    """The rows that a run is asked for."""

    rows: list[Row]
    table: pa.Table
    """As it was read, without blank rows, for the columns that pass through to the results."""
    path: UPath


def read_manifest(path: UPath, overrides: Mapping[str, Any]) -> Manifest:
    """`overrides` are the command line's settings, which win over each row's."""
    _check_overrides(overrides)
    table = named_columns(read_table(path))
    _refuse(path, column_faults(table.column_names))
    records = _filled_records(table, path)

    rows = []
    faults = []
    first_with_id: dict[str, str] = {}
    for index, cells in records.items():
        where = f"row {index + 1}"
        row_faults = [f"{name} is empty" for name in REQUIRED if name not in cells]
        if "id" in cells:
            row_id = str(cells["id"])
            where += f" ({row_id})"
            first = first_with_id.setdefault(unicodedata.normalize("NFC", row_id).casefold(), where)
            if first != where:
                row_faults.append(f"id is the same as that of {first}, ignoring case")
            row_faults += id_faults(row_id)
        try:
            settings = _row_settings(cells, overrides)
            if not row_faults:
                rows.append(_row(cells, settings, path.parent))
        except InputError as error:
            row_faults.append(str(error))
        faults += [f"{where}: {fault}" for fault in row_faults]
    _refuse(path, faults)
    return Manifest(rows, table.take(list(records)), path)


def id_faults(row_id: str) -> list[str]:
    """What keeps it from being the name of a row's folder."""
    if re.search(r"[/\\\x00-\x1f]|^\.|^$", row_id) or len(row_id.encode()) > 200:
        return ["id names a folder: no slashes, no leading dot, and 200 bytes at most"]
    return []


def _check_overrides(overrides: Mapping[str, Any]) -> None:
    """What is wrong whatever the row is said once, not for every row."""
    resolve_settings(
        {
            key: value
            for key, value in overrides.items()
            if key in ("preset", "variant") or key not in Settings.model_fields
        }
    )


def _refuse(path: UPath, faults: list[str]) -> None:
    if not faults:
        return
    lines = [f"manifest {path} has faults:", *faults[:FAULTS_SHOWN]]
    if len(faults) > FAULTS_SHOWN:
        lines.append(f"and {len(faults) - FAULTS_SHOWN} more")
    raise InputError("\n  ".join(lines))


def _filled_records(table: pa.Table, path: UPath) -> dict[int, Cells]:
    """By their index in the table, the rows that are not blank."""
    records = {}
    try:
        for index, record in enumerate(table.to_pylist()):
            filled = {name: value for name, value in record.items() if _is_filled(value)}
            if filled:
                records[index] = {name: _tidy(filled[name]) for name in COLUMNS if name in filled}
    except (ValueError, OverflowError) as error:  # such as a date that Python cannot hold
        raise InputError(f"cannot read a cell of manifest {path}: {error}") from error
    if not records:
        raise InputError(f"manifest {path} has no rows")
    return records


def _is_filled(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return bool(value.strip())
    if isinstance(value, float):
        return not math.isnan(value)
    return value is not None


def _tidy(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():  # pandas' whole numbers with gaps
        return int(value)
    if isinstance(value, bytes):  # some Parquet writers do not mark text as text
        value = value.decode()
    return value.strip() if isinstance(value, str) else value


def _row_settings(cells: Cells, overrides: Mapping[str, Any]) -> Settings:
    columns = {name: cells[name] for name in SETTING_COLUMNS if name in cells}
    return resolve_settings(_mapping_cell(cells, "settings"), columns, overrides)


def _mapping_cell(cells: Cells, column: str) -> dict[str, Any]:
    cell = cells.get(column, {})
    try:
        if isinstance(cell, str):
            cell = parse_json(cell)
        elif isinstance(cell, list):  # Arrow gives a map as pairs
            cell = dict(cell)
    except (ValueError, TypeError) as error:
        raise InputError(f"{column} is not a JSON object: {error}") from None
    if not isinstance(cell, dict):
        raise InputError(f"{column} is not a JSON object")
    # A struct column gives every row every key.
    return {key: value for key, value in cell.items() if value is not None}


def _row(cells: Cells, settings: Settings, folder: UPath) -> Row:
    paths = {name: listed_path(str(cells[name]), folder) for name in PATH_COLUMNS if name in cells}
    if "textured" in paths:
        settings = settings.for_tool(str(cells.get("tool", "other")))
    look = _mapping_cell(cells, LOOK_PICTURES)
    return Row(
        str(cells["id"]),
        paths["scene"],
        paths.get("references"),
        settings,
        textured=paths.get("textured"),
        room=str(cells["room"]) if "room" in cells else None,
        assets=paths.get("assets"),
        look={name: listed_path(str(picture), folder) for name, picture in look.items()},
    )
