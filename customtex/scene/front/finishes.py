"""A room's own finishes: the pictures in 3D-FRONT-texture that its house names."""

from collections import defaultdict

import numpy as np
from upath import UPath

from customtex.scene.front.future import is_folder_name
from customtex.scene.front.house import House, Json, Room
from customtex.scene.front.shell import mesh_triangles

RELEASE = "3D-FRONT-texture"
PICTURES = ("texture.png", "texture.jpg")
SURFACES = {"Floor": "floor", "WallInner": "wall", "Ceiling": "ceiling"}
"""By the type of a mesh, the instance that it becomes."""


def find_finishes(house: UPath, assets: UPath | None) -> UPath | None:
    """The release, if it was unpacked beside the folder of houses or beside the models."""
    places = [*list(house.parents)[:3], *([assets, assets.parent] if assets else [])]
    for place in dict.fromkeys(places):
        if (place / RELEASE).is_dir():
            doubled = place / RELEASE / RELEASE
            return doubled if doubled.is_dir() else place / RELEASE
    return None


def own_finishes(house: House, room: Room, release: UPath) -> dict[str, UPath]:
    """By instance, the picture of the material that covers most of it, if the release has one."""
    areas: dict[str, dict[tuple[str, ...], float]] = defaultdict(lambda: defaultdict(float))
    for mesh in room.meshes:
        if name := SURFACES.get(mesh.get("type", "")):
            a, b, c = mesh_triangles(mesh).swapaxes(0, 1)
            material = house.materials.get(mesh.get("material", ""), {})
            area = np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2
            areas[name][_folders(material)] += area
    finishes = {}
    for name, by_material in areas.items():
        largest = max(by_material, key=by_material.__getitem__)
        files = (release / folder / file for folder in largest for file in PICTURES)
        if found := next((file for file in files if file.exists()), None):
            finishes[name] = found
    return finishes


def _folders(material: Json) -> tuple[str, ...]:
    """Where in the release its picture may be. A material that is a plain colour has none.

    3D-FRONT's own tools go by the `jid`, and BlenderProc by the last folder of the `texture` URL,
    which only some versions of the houses have. The URL itself is never fetched.
    """
    mode = material.get("colorMode") or ("color" if material.get("useColor") else "texture")
    if mode == "color":
        return ()
    url = material.get("texture")
    if isinstance(url, dict):
        url = url.get("value")
    in_url = str(url).split("/")[-2:-1]
    return tuple(filter(is_folder_name, [str(material.get("jid", "")), *in_url]))
