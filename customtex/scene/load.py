"""Read a scene of any supported kind."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from upath import UPath

from customtex.errors import InputError
from customtex.heartbeat import heartbeat
from customtex.memo import Memo, no_memo
from customtex.scene.frame import detect_up
from customtex.scene.front.room import read_room, room_files
from customtex.scene.gltf.document import Document
from customtex.scene.gltf.reader import read_gltf
from customtex.scene.join import join_meshes
from customtex.scene.labels import Guess, guess_structure, unnamed_instances, with_parents_labels
from customtex.scene.mesh import Mesh
from customtex.scene.names import storable
from customtex.scene.obj import material_files, read_obj
from customtex.scene.parents import adopt_parent_names
from customtex.scene.record import MAX_FACES, MAX_INSTANCES, Scene
from customtex.scene.scenetex import camera_files, find_config, read_scenetex, scenetex_files
from customtex.scene.single import read_single
from customtex.scene.source import Source
from customtex.scene.text import escaped, require_decoded
from customtex.scene.units import UNITS, detect_metres
from customtex.scene.usd import USD_SUFFIXES, read_usd, usd_files

GLTF_SUFFIXES = (".glb", ".gltf")
SUFFIXES = (*GLTF_SUFFIXES, ".obj", *USD_SUFFIXES, ".ply", ".stl")
MAX_BYTES = 2 * 10**9


@dataclass(frozen=True)
class Loaded:
    """A scene, and what else its files said."""

    scene: Scene
    meshes: list[Mesh]
    """What it was joined from, in the order of its faces and in the input's frame."""
    notes: list[str]
    """What was left out or added."""
    cameras: dict[str, UPath]
    """SceneTex's camera files, if the scene came with any."""
    aliases: dict[str, str]
    """By the name of a node that became part of its parent's instance, the key that names it."""
    unnamed: list[str]
    """The instances whose names do not say what they are."""
    guesses: dict[str, Guess]
    """For those of them that are floors, walls or ceilings."""

    def face_origins(self) -> tuple[np.ndarray, np.ndarray]:
        """For each of the scene's faces, which of `meshes` it is from, and which face of that."""
        counts = [len(mesh.faces) for mesh in self.meshes]
        mesh = np.repeat(np.arange(len(counts)), counts)
        return mesh, np.concatenate([np.arange(count) for count in counts])

    def facts(self) -> dict[str, Any]:
        """What matching references and reporting need to know, as plain data."""
        scene = self.scene
        parts: dict[str, list[str]] = {name: [] for name in scene.names}
        for instance, part_name in zip(scene.part_instance, scene.part_names, strict=True):
            parts[scene.names[instance]].append(part_name)
        materials: dict[str, dict[str, None]] = {}
        for mesh in self.meshes:
            for material in filter(None, mesh.materials):
                materials.setdefault(mesh.name, {})[escaped(material)] = None
        return {
            "names": scene.names,
            "labels": scene.labels,
            "parts": parts,
            "ancestors": {mesh.name: mesh.ancestors for mesh in self.meshes if mesh.ancestors},
            "is_gltf": bool(self.meshes[0].origin),
            "finished": list(dict.fromkeys(mesh.name for mesh in self.meshes if mesh.is_finished)),
            "materials": {name: list(used) for name, used in materials.items()},
            "aliases": self.aliases,
            "unnamed": self.unnamed,
            "guesses": self.guesses,
            "up": scene.up,
            "metres": scene.metres,
            "notes": self.notes,
            "models": {mesh.name: mesh.model for mesh in self.meshes if mesh.model},
            "prompts": {mesh.name: mesh.prompt for mesh in self.meshes if mesh.prompt},
        }


@dataclass(frozen=True)
class _Contents:
    """What a reader gives: meshes, and whatever else its format states."""

    meshes: Iterable[Mesh]
    up: str | None = None
    metres: float | None = None
    cameras: dict[str, UPath] = field(default_factory=dict)


def is_gltf(path: UPath) -> bool:
    return path.suffix.lower() in GLTF_SUFFIXES


def is_house(path: UPath) -> bool:
    """Whether the path would be read as a 3D-FRONT house."""
    return path.suffix.lower() == ".json" and not find_config(path)


@contextmanager
def reading(source: Source) -> Iterator[UPath]:
    """Checks the path, and turns any failure of the block into a message about the scene."""
    path = source.path
    if not path.exists():
        raise InputError(f"scene {path} does not exist")
    try:
        if not (path.suffix.lower() in SUFFIXES or is_house(path) or find_config(path)):
            kinds = f"{', '.join(SUFFIXES)}, a 3D-FRONT house's .json and a SceneTex folder"
            raise InputError(f"the formats are {kinds}")
        if source.room and not is_house(path):
            raise InputError(f"only a 3D-FRONT house has rooms, and {source.room!r} was given")
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES / 1e9:.0f} GB")
        yield path
    except MemoryError:  # no fault of the file's, and worth another try
        raise
    except Exception as error:  # the parsers raise whatever a damaged file happens to cause
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"cannot read scene {path}: {cause or type(error).__name__}") from error


def scene_files(source: Source, materials: bool = False) -> list[UPath]:
    """Every file that loading it reads."""
    with reading(source) as path:
        if config := find_config(path):
            return scenetex_files(config)
        if is_house(path):
            return room_files(source)
        if path.suffix.lower() == ".obj" and materials:
            return [path, *material_files(path)]
        if is_gltf(path):
            return [path, *Document.read_outline(path).side_files(materials)]
        if path.suffix.lower() in USD_SUFFIXES:
            return usd_files(path)
        return [path]


def load(
    source: Source, materials: bool = False, order: Sequence[str] = (), memo: Memo = no_memo
) -> Loaded:
    """With `materials`, each mesh comes with its colour texture. Names in `order` come first."""
    notes: list[str] = []
    with reading(source) as path:
        contents = _read(source, notes, materials, memo)
        meshes, aliases = _by_instance(contents.meshes, path, order)
        scene = join_meshes(meshes)
        if not scene.areas.any():
            raise InputError("no triangle has an area")
    if is_house(path):
        source = replace(source, up="y", unit="m")
    scene = scene.upright((contents.up or detect_up(scene)) if source.up == "auto" else source.up)
    scene = _with_unit(scene, source.unit, contents.metres)
    unnamed = unnamed_instances(scene)
    knows_unit = source.unit != "auto" or scene.metres == contents.metres
    guesses = guess_structure(scene, unnamed, knows_unit)
    if guesses:
        scene = scene.with_labels({instance: guess.label for instance, guess in guesses.items()})
        scene = _with_unit(scene, source.unit, contents.metres)
    if source.unit == "auto" and contents.metres not in (None, scene.metres):
        notes.append(
            f"the file's unit of {contents.metres:g} m makes it absurdly large or small, so "
            f"{scene.metres:g} m is used; --set unit=UNIT corrects that"
        )
    heartbeat()
    return Loaded(
        scene,
        meshes,
        notes,
        contents.cameras,
        aliases,
        unnamed=[scene.names[instance] for instance in unnamed],
        guesses={scene.names[instance]: guess for instance, guess in guesses.items()},
    )


def load_meshes(source: Source, materials: bool = False, memo: Memo = no_memo) -> list[Mesh]:
    """Only `Loaded.meshes`, which takes a fraction of the time."""
    with reading(source) as path:
        return _by_instance(_read(source, [], materials, memo).meshes, path)[0]


def _by_instance(
    found: Iterable[Mesh], path: UPath, order: Sequence[str] = ()
) -> tuple[list[Mesh], dict[str, str]]:
    """Named after their instances, and in the order of those. Also gives the aliases."""
    meshes = [_with_storable_names(mesh, path.stem) for mesh in _within_limits(found)]
    meshes, aliases = adopt_parent_names(meshes)
    meshes = with_parents_labels(meshes)
    names = dict.fromkeys([*order, *(mesh.name for mesh in meshes)])
    rank = {name: number for number, name in enumerate(names)}
    return sorted(meshes, key=lambda mesh: rank[mesh.name]), aliases


def _read(source: Source, notes: list[str], materials: bool, memo: Memo) -> _Contents:
    path = source.path
    suffix = path.suffix.lower()
    if config := find_config(path):
        return _Contents(read_scenetex(config), cameras=camera_files(config))
    if is_house(path):
        return _Contents(read_room(source, notes, artists_uvs=materials, memo=memo))
    if suffix in GLTF_SUFFIXES:
        return _Contents(read_gltf(path, notes, materials, source.is_result), metres=1.0)
    if suffix in USD_SUFFIXES:
        if materials:
            raise InputError("USD is not scored; export it as a GLB")
        return _Contents(*read_usd(path, notes))
    if suffix == ".obj":
        return _Contents(read_obj(path, materials))
    return _Contents(read_single(path))


def _with_unit(scene: Scene, unit: str | float, stated: float | None) -> Scene:
    if unit == "auto":
        unit = detect_metres(scene, stated)
    return replace(scene, metres=UNITS[unit] if isinstance(unit, str) else unit)


def _within_limits(meshes: Iterable[Mesh]) -> Iterator[Mesh]:
    """Counts them as they come, since a small file can place one mesh a million times."""
    faces = 0
    names = set()
    for mesh in meshes:
        heartbeat()
        if not len(mesh.faces):
            continue
        faces += len(mesh.faces)
        names.add(mesh.name)
        if faces > MAX_FACES:
            raise InputError(f"it has more than the limit of {MAX_FACES:,} faces")
        if len(names) > MAX_INSTANCES:
            raise InputError(f"it has more than the limit of {MAX_INSTANCES:,} instances")
        yield mesh


def _with_storable_names(mesh: Mesh, stem: str) -> Mesh:
    if mesh.name != stem:
        require_decoded(mesh.name)
    return replace(
        mesh,
        name=storable(mesh.name),
        part_names=tuple(map(storable, mesh.part_names)),
        ancestors=tuple(map(storable, mesh.ancestors)),
    )
