"""Read a scene file of any supported format."""

from upath import UPath

from customtex.scene.gltf import external_buffers, read_gltf
from customtex.scene.obj import read_obj
from customtex.scene.record import Scene
from customtex.settings import InputError

READERS = {".glb": read_gltf, ".gltf": read_gltf, ".obj": read_obj}


def scene_files(path: UPath) -> list[UPath]:
    """Every file that loading `path` reads."""
    if path.suffix.lower() not in READERS:
        raise InputError(f"cannot read scene {path}: the formats are {', '.join(READERS)}")
    if not path.is_file():
        raise InputError(f"scene {path} does not exist")
    try:
        return [path, *external_buffers(path).values()]
    except (ValueError, KeyError, AttributeError) as error:
        raise InputError(f"cannot read scene {path}: {error}") from error


def load_scene(path: UPath) -> Scene:
    scene_files(path)
    try:
        scene = Scene.join(READERS[path.suffix.lower()](path))
    except Exception as error:  # the parsers raise whatever a damaged file happens to cause
        raise InputError(f"cannot read scene {path}: {error or type(error).__name__}") from error
    if not scene.areas.any():
        raise InputError(f"cannot read scene {path}: no triangle has an area (is it compressed?)")
    return scene
