"""The triangles of one USD prim, in its own space."""

from typing import Any

import numpy as np
import trimesh
from pxr import UsdGeom, UsdShade

from customtex.errors import InputError
from customtex.scene.mesh import Mesh
from customtex.scene.polygons import triangulate
from customtex.scene.rows import distinct_rows
from customtex.scene.smoothing import group_normals
from customtex.scene.uv import flip_v

FROM_Z = {"X": [2, 0, 1], "Y": [1, 2, 0], "Z": [0, 1, 2]}
"""The order of coordinates that turns a shape along Z into one along this axis."""


def local_mesh(prim: Any, time: Any) -> Mesh | None:
    """Without a name, and with the paths of its materials. None for curves, points and the like."""
    if prim.IsA(UsdGeom.Mesh):
        return _polygons(UsdGeom.Mesh(prim), time)
    shape = _shape(prim, time)
    if shape is None:
        return None
    axis = prim.GetAttribute("axis").Get(time) if prim.HasAttribute("axis") else "Z"
    vertices = np.asarray(shape.vertices)[:, FROM_Z[axis]]
    material = _material(prim)
    part_names = (material.rpartition("/")[2],)
    return Mesh("", vertices, np.asarray(shape.faces), part_names=part_names, materials=(material,))


def _shape(prim: Any, time: Any) -> trimesh.Trimesh | None:
    def value(name: str) -> float:
        return prim.GetAttribute(name).Get(time)

    match prim.GetTypeName():
        case "Cube":
            return trimesh.creation.box([value("size")] * 3)
        case "Sphere":
            return trimesh.creation.icosphere(radius=value("radius"))
        case "Cylinder":
            return trimesh.creation.cylinder(value("radius"), value("height"))
        case "Capsule":
            return trimesh.creation.capsule(value("height"), value("radius"))
        case "Cone":
            cone = trimesh.creation.cone(value("radius"), value("height"))
            return cone.apply_translation((0, 0, -value("height") / 2))
        case "Plane":
            sides = (value("width"), value("length"))
            # `FROM_Z` would swap them: the width is along X, or along Z if the axis is X.
            sides = sides if prim.GetAttribute("axis").Get(time) == "Z" else sides[::-1]
            corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * (*sides, 0) / 2
            return trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]])
    return None


def _polygons(mesh: Any, time: Any) -> Mesh | None:
    points = np.array(mesh.GetPointsAttr().Get(time) or [], float).reshape(-1, 3)
    counts = np.array(mesh.GetFaceVertexCountsAttr().Get(time) or [], int)
    indices = np.array(mesh.GetFaceVertexIndicesAttr().Get(time) or [], int)
    if counts.sum() != len(indices) or ((indices < 0) | (indices >= len(points))).any():
        raise InputError(f"a face of {mesh.GetPath()} names a vertex that does not exist")
    corners, polygon = triangulate(points[indices], counts)
    is_solid = ~np.isin(polygon, mesh.GetHoleIndicesAttr().Get(time) or [])
    corners = corners[is_solid]
    polygon = polygon[is_solid]
    if not len(corners):
        return None
    if mesh.GetOrientationAttr().Get(time) == "leftHanded":
        corners = corners[:, ::-1]
    vertex = indices[corners]
    rows = {
        "constant": np.zeros_like(corners),
        "uniform": polygon[:, None].repeat(3, 1),
        "vertex": vertex,
        "varying": vertex,
        "faceVarying": corners,
    }
    normals = _normals(mesh, time, rows)
    if normals is None and mesh.GetSubdivisionSchemeAttr().IsAuthored():
        normals = _subdivision_normals(mesh, points, vertex)
    uv = _uv(mesh, time, rows)
    columns = [values for values in (vertex.reshape(-1, 1), normals, uv) if values is not None]
    first, faces = distinct_rows(np.hstack(columns))
    part_names, materials, part = _subsets(mesh, time, len(counts))
    return Mesh(
        name="",
        vertices=points[vertex.ravel()[first]],
        faces=faces.reshape(-1, 3),
        normals=None if normals is None else normals[first],
        uv=None if uv is None else flip_v(uv[first]),
        part_names=part_names,
        part=part[polygon],
        materials=materials,
    )


def _at_corners(values: Any, rows: np.ndarray) -> np.ndarray | None:
    """None if there are too few values, which viewers overlook too."""
    if values is None or len(values) <= rows.max():
        return None
    return np.nan_to_num(np.array(values, float))[rows.ravel()]


def _normals(mesh: Any, time: Any, rows: dict[str, np.ndarray]) -> np.ndarray | None:
    primvar = UsdGeom.PrimvarsAPI(mesh).GetPrimvar("normals")
    if primvar and primvar.HasAuthoredValue():
        return _at_corners(primvar.ComputeFlattened(time), rows[primvar.GetInterpolation()])
    return _at_corners(mesh.GetNormalsAttr().Get(time), rows[mesh.GetNormalsInterpolation()])


def _subdivision_normals(mesh: Any, points: np.ndarray, faces: np.ndarray) -> np.ndarray | None:
    """A subdivision surface is read as its cage, and shaded smooth."""
    if mesh.GetSubdivisionSchemeAttr().Get() not in ("catmullClark", "loop"):
        return None
    normals, indices = group_normals(points, faces, np.zeros(len(faces), int))
    return normals[indices.ravel()]


def _uv(mesh: Any, time: Any, rows: dict[str, np.ndarray]) -> np.ndarray | None:
    """`st`, or else the first set of texture coordinates."""
    sets = [
        primvar
        for primvar in UsdGeom.PrimvarsAPI(mesh).GetPrimvarsWithAuthoredValues()
        if str(primvar.GetTypeName()).startswith(("texCoord2", "float2[]"))
    ]
    if not sets:
        return None
    primvar = min(sets, key=lambda primvar: primvar.GetPrimvarName() != "st")
    return _at_corners(primvar.ComputeFlattened(time), rows[primvar.GetInterpolation()])


def _subsets(
    mesh: Any, time: Any, polygons: int
) -> tuple[tuple[str, ...], tuple[str, ...], np.ndarray]:
    """Its parts' names and materials, and each polygon's part."""
    materials = [_material(mesh.GetPrim())]
    names = [materials[0].rpartition("/")[2]]
    part = np.zeros(polygons, int)
    for subset in UsdShade.MaterialBindingAPI(mesh).GetMaterialBindSubsets():
        part[np.array(subset.GetIndicesAttr().Get(time) or [], int)] = len(names)
        materials.append(_material(subset.GetPrim()))
        names.append(materials[-1].rpartition("/")[2] or subset.GetPrim().GetName())
    return tuple(names), tuple(materials), part


def _material(prim: Any) -> str:
    """The path of the one that is bound to it; empty if none is."""
    material, _ = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial("preview")
    return str(material.GetPath()) if material else ""
