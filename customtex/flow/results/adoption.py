"""Which files are customtex's own in a folder from version 0.1, which kept no hashes of them.

What cannot be shown to be unchanged is left out, and so is set aside rather than replaced.
"""

import io
from typing import Any

from customtex.files import AnyPath, read_bytes, read_json, sizes
from customtex.flow.cache.store import KEY_NAME, Marker
from customtex.flow.format import FORMAT
from customtex.flow.results.records import FORMAT_METADATA
from customtex.hashing import file_digest

PROVENANCE = "provenance.json"
SCORES = "scores.json"
DETAILS = "views/details.js"


def read_marker(path: AnyPath) -> dict[str, Any] | None:
    """`provenance.json` or `scores.json`, if customtex wrote it."""
    record = read_json(path)
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        return None
    is_ours = KEY_NAME.fullmatch(str(record.get("key"))) and isinstance(record.get("files"), list)
    return record if is_ours else None


def adopt_scene_files(folder: AnyPath, cache: AnyPath) -> dict[str, str]:
    """The hashes of the cached files from which a scene's folder was copied."""
    provenance = read_marker(folder / PROVENANCE)
    if provenance is None:
        return {}
    hashes = {PROVENANCE: file_digest(folder / PROVENANCE)}
    homes = [cache / "bake" / provenance["key"]]
    if baked := Marker.read(homes[0]):
        homes.append(cache / "distill" / baked.inputs["texture"])
    names = set(provenance["files"])
    if scores := read_marker(folder / SCORES):
        names.update(scores["files"])
        homes.append(cache / "evaluate" / scores["key"])
        for name in (SCORES, DETAILS):
            if (folder / name).exists():
                hashes[name] = file_digest(folder / name)
    for home in homes:
        if marker := Marker.read(home):
            for name in names & sizes(home / marker.folder).keys():
                hashes[name] = file_digest(home / marker.folder / name)
    for name in sizes(folder / "generated"):
        digest = file_digest(folder / "generated" / name)
        if digest in provenance.get("sha256", {}).values():
            hashes[f"generated/{name}"] = digest
    return hashes


def adopt_tables(out: AnyPath) -> dict[str, str]:
    """A table that another program has saved again no longer has customtex's metadata alone."""
    import pyarrow as pa  # slow to import, and `texture` has no tables
    import pyarrow.parquet as pq

    hashes = {}
    for name in ("results.parquet", "instances.parquet", "trace.parquet"):
        try:
            metadata = pq.read_schema(io.BytesIO(read_bytes(out / name))).metadata
        except OSError, pa.ArrowInvalid:
            continue
        if metadata == FORMAT_METADATA:
            hashes[name] = file_digest(out / name)
    return hashes
