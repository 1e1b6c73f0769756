"""Read a scene file of any supported format."""

from collections.abc import Iterator
from contextlib import contextmanager

from upath import UPath

from customtex.scene.gltf import external_files, read_gltf
from customtex.scene.obj import material_files, read_obj
from customtex.scene.record import Part, Scene
from customtex.settings import InputError

READERS = {".glb": read_gltf, ".gltf": read_gltf, ".obj": read_obj}


@contextmanager
def _reading(path: UPath) -> Iterator[None]:
    if not path.exists():
        raise InputError(f"scene {path} does not exist")
    try:
        if path.suffix.lower() not in READERS:
            raise InputError(f"the formats are {', '.join(READERS)}")
        yield
    except Exception as error:  # the parsers raise whatever a damaged file happens to cause
        raise InputError(
            f"cannot read scene {path}: {str(error) or type(error).__name__}"
        ) from error


def scene_files(path: UPath, materials: bool = False) -> list[UPath]:
    """Every file that loading `path` reads."""
    with _reading(path):
        if path.suffix.lower() == ".obj":
            return [path, *(material_files(path) if materials else ())]
        return [path, *external_files(path, materials).values()]


def load_parts(path: UPath, materials: bool = False) -> tuple[Scene, list[Part]]:
    """The scene, and the parts that it was joined from, in the order of its faces."""
    with _reading(path):
        parts = [part for part in READERS[path.suffix.lower()](path, materials) if len(part.faces)]
        scene = Scene.join(parts)
        if not scene.areas.any():
            raise InputError("no triangle has an area (is it compressed?)")
    rank = {name: index for index, name in enumerate(scene.names)}
    return scene, sorted(parts, key=lambda part: rank[part.name])


def load_scene(path: UPath) -> Scene:
    return load_parts(path)[0]
