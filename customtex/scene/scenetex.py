"""SceneTex's preprocessed rooms: `meshes/scene_config.json`, an OBJ an instance, and `cameras/`."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

import yaml
from upath import UPath

from customtex.scene.obj import read_obj
from customtex.scene.record import Part

CONFIG = "scene_config.json"


def find_config(path: UPath) -> UPath | None:
    """`path` may be the room's folder, its `meshes` folder, or the file."""
    if path.name == CONFIG:
        return path
    candidates = (path / "meshes" / CONFIG, path / CONFIG) if path.is_dir() else ()
    return next((file for file in candidates if file.exists()), None)


def _instances(config: UPath) -> Iterator[tuple[dict[str, Any], UPath]]:
    for entry in json.loads(config.read_bytes()).values():
        # The path that is written is relative to wherever its author ran SceneTex.
        written = PureWindowsPath(entry["path"])
        folders = (config.parent / written.parent.name, config.parent / entry["type"])
        files = [folder / written.name for folder in (*folders, config.parent)]
        yield entry, next((file for file in files if file.exists()), files[1])


def _sphere_file(config: UPath) -> UPath:
    return config.parent.parent / "cameras/sphere.yaml"


def scenetex_files(config: UPath) -> list[UPath]:
    cameras = [_sphere_file(config)] if _sphere_file(config).exists() else []
    return [config, *cameras, *(file for _, file in _instances(config))]


def read_scenetex(config: UPath) -> Iterator[Part]:
    instances = list(_instances(config))
    totals, seen = Counter(entry["name"] for entry, _ in instances), Counter[str]()
    for entry, file in instances:
        name = entry["name"]
        seen[name] += 1
        for part in read_obj(file):
            yield replace(
                part,
                name=f"{name}_{seen[name]}" if totals[name] > 1 else name,
                prompt=entry.get("prompt") or "",
            )


def read_sphere(config: UPath) -> dict[str, Any] | None:
    file = _sphere_file(config)
    return yaml.safe_load(file.read_bytes()) if file.exists() else None
