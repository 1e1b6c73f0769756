"""USD. An instance is a mesh or a simple shape, and its parts are its material subsets."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from upath import UPath

from customtex.errors import InputError
from customtex.scene.mesh import Mesh
from customtex.scene.mtl import MtlMaterial
from customtex.scene.names import is_generic, numbered_apart
from customtex.scene.parents import naming_parent
from customtex.scene.record import MAX_INSTANCES
from customtex.scene.transform import transformed

USD_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")


def usd_files(path: UPath) -> list[UPath]:
    """The file, and the layers that it refers to."""
    with _stage(path) as stage:
        layers = [layer.realPath.partition("[")[0] for layer in stage.GetUsedLayers()]
        others = set(layers) - {"", stage.GetRootLayer().realPath.partition("[")[0]}
    return [path, *map(UPath, sorted(others))]


def usd_materials(path: UPath) -> dict[str, MtlMaterial]:
    """By name, as its meshes give them."""
    with _stage(path) as stage:
        from customtex.scene.usd_materials import preview_surfaces

        return preview_surfaces(stage, path)


def read_usd(path: UPath, notes: list[str]) -> tuple[list[Mesh], str | None, float | None]:
    """Its meshes, and the up axis and the metres in a unit if it states them."""
    with _stage(path) as stage:
        from pxr import Usd, UsdGeom

        from customtex.scene.usd_materials import material_names

        time = Usd.TimeCode.EarliestTime()
        left_out: list[str] = []
        things = list(_subtree(stage.GetPseudoRoot(), time, left_out, (), np.eye(4)))
        name_of = {str(path): name for path, name in material_names(stage).items()}
        things = [(lineage, _with_materials(mesh, name_of)) for lineage, mesh in things]
        if left_out:
            notes.append(f"not textured (hidden, or no surface): {', '.join(left_out)}")
        up = None
        if stage.HasAuthoredMetadata("upAxis"):
            up = UsdGeom.GetStageUpAxis(stage).lower()
        metres = None
        if UsdGeom.StageHasAuthoredMetersPerUnit(stage):
            metres = UsdGeom.GetStageMetersPerUnit(stage)
    return _named(things), up, metres


@contextmanager
def _stage(path: UPath) -> Iterator[Any]:
    """USD opens only local files, so one from a bucket is copied, and must be whole in itself."""
    if not find_spec("pxr"):
        raise InputError("USD needs the usd extra: pip install '.[usd]'")
    from pxr import Usd

    with tempfile.TemporaryDirectory() as folder:
        local = Path(path.path)
        if path.protocol not in ("", "file", "local"):
            local = Path(folder) / path.name
            local.write_bytes(path.read_bytes())
        stage = Usd.Stage.Open(str(local))
        if errors := stage.GetCompositionErrors():
            raise InputError(f"part of it cannot be found: {errors[0]}")
        yield stage


Lineage = tuple[tuple[str, str], ...]
"""The path and the name of a prim, and of each one above it, the nearest first."""


def _subtree(
    prim: Any, time: Any, left_out: list[str], above: Lineage, matrix: np.ndarray
) -> Iterator[tuple[Lineage, Mesh]]:
    """What is seen of `prim` and below it. `matrix` is its parent's transform."""
    from pxr import Usd, UsdGeom

    from customtex.scene.usd_geometry import local_mesh

    name = prim.GetDisplayName() or prim.GetName()
    lineage = ((f"{above[0][0] if above else ''}/{prim.GetName()}", name), *above)
    if imageable := UsdGeom.Imageable(prim):
        if imageable.GetPurposeAttr().Get() in ("guide", "proxy"):
            return
        if imageable.GetVisibilityAttr().Get(time) == "invisible":
            left_out.append(name)
            return
    if placed := UsdGeom.Xformable(prim):
        local = np.array(placed.GetLocalTransformation(time)).T
        matrix = local if placed.GetResetXformStack() else matrix @ local
    if instancer := UsdGeom.PointInstancer(prim):
        for number, (prototype, placing) in enumerate(_copies(instancer, time)):
            copy = ((f"{lineage[0][0]}/{number}", ""), *lineage)
            yield from _subtree(prototype, time, left_out, copy, matrix @ placing)
        return
    if prim.IsA(UsdGeom.Gprim):
        mesh = local_mesh(prim, time)
        if mesh is None:
            left_out.append(name)
        else:
            yield lineage, transformed(mesh, matrix)
    for child in prim.GetFilteredChildren(Usd.TraverseInstanceProxies()):
        yield from _subtree(child, time, left_out, () if prim.IsPseudoRoot() else lineage, matrix)


def _copies(instancer: Any, time: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """Each shown copy's prototype, and its transform apart from the prototype's own."""
    stage = instancer.GetPrim().GetStage()
    prototypes = [stage.GetPrimAtPath(path) for path in instancer.GetPrototypesRel().GetTargets()]
    indices = instancer.GetProtoIndicesAttr().Get(time) or []
    if len(indices) > MAX_INSTANCES:
        raise InputError(f"it has more than the limit of {MAX_INSTANCES:,} instances")
    matrices = instancer.ComputeInstanceTransformsAtTime(
        time, time, instancer.ExcludeProtoXform, instancer.IgnoreMask
    )
    shown = instancer.ComputeMaskAtTime(time) or [True] * len(indices)
    for index, matrix, is_shown in zip(indices, matrices, shown, strict=True):
        if is_shown:
            yield prototypes[index], np.array(matrix).T


def _with_materials(mesh: Mesh, name_of: dict[str, str]) -> Mesh:
    """With its materials' names in place of their paths."""
    return replace(mesh, materials=tuple(name_of.get(path, "") for path in mesh.materials))


def _named(things: list[tuple[Lineage, Mesh]]) -> list[Mesh]:
    """Programs write an object as a transform over one mesh. It takes the transform's name."""
    meshes_below = Counter(path for lineage, _ in things for path, _ in lineage)
    lineages = []
    for lineage, _ in things:
        (path, name), *above = lineage
        if above and above[0][1] and meshes_below[above[0][0]] == 1:
            parent = above[0][1]
            # A stage's root, or `Furniture`, says less than a mesh that has a real name.
            if is_generic(name) or (len(above) > 1 and naming_parent([parent])):
                name = parent
                del above[0]
        lineages.append([(path, name), *(node for node in above if node[1])])
    wanted = dict(lineage[0] for lineage in lineages)
    for nodes in lineages:
        wanted |= {path: name for path, name in nodes[1:] if path not in wanted}
    name_of = dict(zip(wanted, numbered_apart(list(wanted.values())), strict=True))
    meshes = []
    for nodes, (_, mesh) in zip(lineages, things, strict=True):
        name, *ancestors = (name_of[path] for path, _ in nodes)
        meshes.append(replace(mesh, name=name, ancestors=tuple(ancestors)))
    return meshes
