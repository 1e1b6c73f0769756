"""Copy a row's outputs from the cache into the folder that the user reads."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from upath import UPath

from customtex.flow.store import read_json, replacing, write_json
from customtex.settings import InputError

SCENE_FILES = ("scene.glb", "albedo.png", "scene.obj", "scene.mtl")


def require_apart(folder: Path, *inputs: UPath | None) -> None:
    outputs = [(folder / name).resolve() for name in SCENE_FILES]
    for file in inputs:
        if file and Path(file.path).resolve() in outputs:
            raise InputError(f"the result would overwrite {file}; choose another output folder")


def publish(folder: Path, files: Mapping[str, Path], provenance: dict[str, Any]) -> None:
    """`provenance.json` goes first and comes back last: where it is, the files are those it names.

    Files are copied, not linked, so that painting on a result cannot change the cache. A copy of
    the same result is left alone, for the same reason.
    """
    marker = folder / "provenance.json"
    try:
        earlier = read_json(marker)
        current, stale = earlier["key"] == provenance["key"], earlier["files"]
    except (OSError, ValueError, KeyError, TypeError):
        current, stale = False, []
    if not current:
        marker.unlink(missing_ok=True)
        for path in (
            *(folder / name for name in {*stale, *files}),
            *folder.glob("views/overview-*.png"),
        ):
            if path.resolve().is_relative_to(folder.resolve()):
                path.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    copy_files(
        folder, {name: source for name, source in files.items() if not (folder / name).exists()}
    )
    write_json(marker, {**provenance, "files": list(files)})


def copy_files(folder: Path, files: Mapping[str, Path]) -> None:
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as partial:
            shutil.copyfile(source, partial)
