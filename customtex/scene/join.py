"""Check the meshes that a loader has read, and make one scene of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from customtex.errors import InputError
from customtex.scene.mesh import Mesh
from customtex.scene.names import category
from customtex.scene.record import Scene


def join_meshes(meshes: Iterable[Mesh]) -> Scene:
    """Meshes with the same name become one instance, in the order of their first mention."""
    meshes = [mesh for mesh in meshes if len(mesh.faces)]
    if not meshes:
        raise InputError("it holds no triangles")
    instance_of: dict[str, int] = {}
    labels: dict[str, str] = {}
    first_meshes: dict[str, Mesh] = {}
    for mesh in meshes:
        _check(mesh)
        instance_of.setdefault(mesh.name, len(instance_of))
        labels.setdefault(mesh.name, mesh.label or category(mesh.name))
        first_meshes.setdefault(mesh.name, mesh)
    meshes.sort(key=lambda mesh: instance_of[mesh.name])
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]
    instance = [np.full(len(mesh.faces), instance_of[mesh.name]) for mesh in meshes]
    part, part_names = _join_parts(meshes)
    scene = Scene(
        names=tuple(instance_of),
        labels=tuple(labels.values()),
        part_names=part_names,
        vertices=np.concatenate([mesh.vertices for mesh in meshes], dtype=np.float64),
        faces=np.concatenate(faces).astype(np.int32),
        instance=np.concatenate(instance).astype(np.int32),
        part=part,
        normals=_join_attribute(meshes, "normals", width=3),
        uv=_join_attribute(meshes, "uv", width=2),
        transforms=np.array([_transform_of(mesh) for mesh in first_meshes.values()]),
        models=tuple(mesh.model for mesh in first_meshes.values()),
    )
    return replace(scene, normals=_complete_normals(scene))


def _transform_of(mesh: Mesh) -> np.ndarray:
    return np.eye(4) if mesh.transform is None else mesh.transform


def _check(mesh: Mesh) -> None:
    if mesh.faces.min() < 0 or mesh.faces.max() >= len(mesh.vertices):
        raise InputError(f"a face of {mesh.name!r} names a vertex that does not exist")
    if not np.isfinite(mesh.vertices).all():
        raise InputError(f"{mesh.name!r} has a vertex that is not a finite number")


def _join_parts(meshes: Sequence[Mesh]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each face's part, numbered through the whole scene, and the names of those that are used."""
    index_of: dict[tuple[str, str], int] = {}
    pieces = []
    for mesh in meshes:
        local = np.zeros(len(mesh.faces), int) if mesh.part is None else mesh.part
        indices = np.zeros(len(mesh.part_names), np.int32)
        for used in np.unique(local):
            key = (mesh.name, mesh.part_names[used])
            indices[used] = index_of.setdefault(key, len(index_of))
        pieces.append(indices[local])
    return np.concatenate(pieces), tuple(part_name for _, part_name in index_of)


def _join_attribute(meshes: Sequence[Mesh], attribute: str, width: int) -> np.ndarray:
    """(V, width) finite float32 values; zero for a mesh that has none."""
    pieces = []
    for mesh in meshes:
        values = getattr(mesh, attribute)
        pieces.append(np.zeros((len(mesh.vertices), width)) if values is None else values)
    return np.nan_to_num(np.concatenate(pieces)).clip(-1e30, 1e30).astype(np.float32)


def _complete_normals(scene: Scene) -> np.ndarray:
    """Unit normals. In an instance that has some, a vertex without one takes its faces' mean."""
    normals = scene.normals.astype(float)
    lacking = ~(np.linalg.norm(normals, axis=1) > 1e-6)
    corner_lacking = lacking[scene.faces]
    has_some = np.bincount(scene.instance, ~corner_lacking.all(1), len(scene.names)) > 0
    face, corner = np.nonzero(corner_lacking & has_some[scene.instance, None])
    normals[lacking] = 0
    if len(face):
        normals[scene.faces[face, corner], 1] = 1e-9  # for a face with no area
        np.add.at(normals, scene.faces[face, corner], scene.face_normals[face])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    return normals.astype(np.float32)
