"""One room of a house as meshes, with notes on what had to be left out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np
from upath import UPath

from customtex import __version__
from customtex.errors import InputError
from customtex.hashing import content_key, file_digest
from customtex.memo import Memo, no_memo
from customtex.scene.front.finishes import find_finishes, own_finishes
from customtex.scene.front.future import MESH, PICTURE, open_assets
from customtex.scene.front.house import House, Json
from customtex.scene.front.openings import doors_and_windows, without_bay_panes
from customtex.scene.front.shell import distinct_faces, over_floor, room_shell
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh
from customtex.scene.obj import read_obj
from customtex.scene.source import Source


def room_files(source: Source) -> list[UPath]:
    """Every file that `read_room` reads."""
    room = House.read(source.path).room(source.room)
    assets = open_assets(source.assets, source.path)
    models = dict.fromkeys(file for *_, file in room.on_disk(assets))
    return [source.path, *assets.indexes, *models]


def furniture_names(source: Source) -> list[str]:
    """Of all the furniture that the house places in the room, whether or not it can be read."""
    room = House.read(source.path).room(source.room)
    return room.names(open_assets(source.assets, source.path))


def finish_pictures(source: Source) -> dict[str, UPath]:
    """The room's own finishes by instance, if the user has 3D-FRONT-texture."""
    release = find_finishes(source.path, source.assets)
    if not release:
        return {}
    house = House.read(source.path)
    return own_finishes(house, house.room(source.room), release)


def model_pictures(source: Source, models: Mapping[str, str]) -> dict[str, UPath]:
    """The catalogue picture of each instance that has one, given each instance's model."""
    if not models:
        return {}
    assets = open_assets(source.assets, source.path)
    pictures = {model: assets.file(model, PICTURE) for model in set(models.values())}
    return {name: picture for name, model in models.items() if (picture := pictures[model])}


def read_room(
    source: Source, notes: list[str], artists_uvs: bool = False, memo: Memo = no_memo
) -> Iterator[Mesh]:
    """The room's structure and then its furniture, in metres. Adds to `notes`.

    With `artists_uvs`, furniture keeps the UVs of its model's own texture.
    """
    house = House.read(source.path)
    assets = open_assets(source.assets, source.path)
    room = house.room(source.room)
    if room.furniture and not room.on_disk(assets):
        raise InputError(f"{assets.folder} holds none of the models of {room.id}")
    shell = room_shell(house, without_bay_panes(room) if source.openings else room, notes)
    for name, triangles in shell.items():
        vertices, faces = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)
        yield Mesh(name, vertices, faces.reshape(-1, 3))
    if source.openings:
        yield from doors_and_windows(house, room, shell["floor"])
    bounds = np.concatenate([shell["floor"], shell["ceiling"]])
    read_once = cache(partial(read_model, memo=memo))
    for name, (entry, placement) in zip(room.names(assets), room.furniture, strict=True):
        model = entry["jid"]
        try:
            file = assets.file(model, MESH)
            if not file:
                raise InputError("its model is not among the assets")
            mesh = replace(_place(read_once(file, artists_uvs), placement), name=name, model=model)
            _require_fit(mesh, bounds)
        except (InputError, ValueError, KeyError) as error:
            notes.append(f"{name} ({model}) is left out: {error}")
            continue
        if not over_floor(mesh.vertices.mean(0)[None], shell["floor"])[0]:
            notes.append(f"{name} stands off the room's floor")
        yield mesh
    notes += [f"{count} placed items are {why}" for why, count in room.absent.items()]


def read_model(file: UPath, keep_uvs: bool = False, memo: Memo = no_memo) -> Mesh:
    """A 3D-FUTURE model as one nameless mesh. Its parts are the OBJ's groups."""
    key = content_key(model=file_digest(file), version=__version__)
    arrays = memo("model", key, lambda: _parse_model(file))
    return Mesh(
        name="",
        vertices=arrays["vertices"],
        faces=arrays["faces"],
        normals=arrays.get("normals"),
        uv=arrays["uv"] if keep_uvs else None,
        part_names=tuple(arrays["part_names"].tolist()),
        part=arrays["part"],
    )


def _parse_model(file: UPath) -> dict[str, np.ndarray]:
    groups = (replace(mesh, name="") for mesh in read_obj(file, groups_only=True))
    [mesh] = join_meshes(groups).meshes()
    assert mesh.part is not None
    kept = distinct_faces(mesh.vertices[mesh.faces])
    arrays = {
        "vertices": mesh.vertices,
        "faces": mesh.faces[kept],
        "normals": mesh.normals,
        "uv": mesh.uv,
        "part_names": np.array(mesh.part_names),
        "part": mesh.part[kept],
    }
    return {name: array for name, array in arrays.items() if array is not None}


def _place(model: Mesh, placement: Json) -> Mesh:
    from scipy.spatial.transform import Rotation  # slow to import, and a driver only lists files

    position = np.array(placement["pos"], float)
    quaternion = np.array(placement["rot"], float)
    scale = np.array(placement["scale"], float)
    if not (np.isfinite([*position, *quaternion, *scale]).all() and scale.all()):
        raise InputError("its placement is not a valid transform")
    rotation = Rotation.from_quat(quaternion)  # x, y, z, w; normalised here
    is_mirrored = scale.prod() < 0
    transform = np.eye(4)
    transform[:3, :3] = rotation.as_matrix() * scale
    transform[:3, 3] = position
    return replace(
        model,
        vertices=rotation.apply(model.vertices * scale) + position,
        faces=model.faces[:, ::-1] if is_mirrored else model.faces,
        normals=None if model.normals is None else rotation.apply(model.normals / scale),
        transform=transform,
    )


def _require_fit(mesh: Mesh, shell: np.ndarray) -> None:
    """Scale factors say little, as some models are drawn at the wrong size. The result counts."""
    low = shell.min((0, 1))
    high = shell.max((0, 1))
    extent = np.ptp(mesh.vertices, axis=0)
    too_tall = extent[1] > 2 * (high - low)[1]
    too_long = extent.max() > 1.5 * np.linalg.norm(high - low)
    if too_tall or too_long or extent.max() < 0.01:
        raise InputError(f"it is {extent.max():.3g} m across")
    if (mesh.vertices.min(0) > high).any() or (mesh.vertices.max(0) < low).any():
        raise InputError("it is outside the room")
