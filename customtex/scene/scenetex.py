"""SceneTex's preprocessed rooms: `meshes/scene_config.json`, an OBJ an instance, and `cameras/`."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from upath import UPath

from customtex.scene.mesh import Mesh
from customtex.scene.obj import read_obj

CONFIG = "scene_config.json"
CAMERAS = ("sphere.yaml", "blender.json", "blenderproc.json")


def find_config(path: UPath) -> UPath | None:
    """`path` may be the room's folder, its `meshes` folder, or the file."""
    if path.name == CONFIG:
        return path
    candidates = (path / "meshes" / CONFIG, path / CONFIG) if path.is_dir() else ()
    return next((file for file in candidates if file.exists()), None)


def _instances(config: UPath) -> Iterator[tuple[dict[str, Any], UPath]]:
    """Each entry of the config, with its OBJ."""
    for entry in json.loads(config.read_bytes()).values():
        # The path that is written is relative to wherever its author ran SceneTex.
        written = PureWindowsPath(entry["path"])
        folders = (config.parent / written.parent.name, config.parent / entry["type"])
        files = [folder / written.name for folder in (*folders, config.parent)]
        yield entry, next((file for file in files if file.exists()), files[1])


def camera_files(config: UPath) -> dict[str, UPath]:
    """Those that the room has, by their value of the `cameras` setting."""
    files = (config.parent.parent / "cameras" / name for name in CAMERAS)
    return {file.stem: file for file in files if file.exists()}


def scenetex_files(config: UPath) -> list[UPath]:
    return [config, *camera_files(config).values(), *(file for _, file in _instances(config))]


def read_scenetex(config: UPath) -> Iterator[Mesh]:
    """Instances that share a name are numbered."""
    instances = list(_instances(config))
    totals = Counter(entry["name"] for entry, _ in instances)
    seen: Counter[str] = Counter()
    for entry, file in instances:
        name = entry["name"]
        seen[name] += 1
        if totals[name] > 1:
            name = f"{name}_{seen[name]}"
        for mesh in read_obj(file):
            yield replace(mesh, name=name, prompt=entry.get("prompt") or "")
