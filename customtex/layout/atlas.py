"""One UV atlas for the whole scene."""

import subprocess
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from customtex.heartbeat import heartbeat
from customtex.layout.charts import Charts, islands
from customtex.layout.packing import pack
from customtex.layout.projection import projected_charts
from customtex.layout.xatlas_charts import xatlas_charts
from customtex.render.raycast import Raycaster
from customtex.scene.record import Scene, random_barycentric
from customtex.scene.rows import distinct_rows

HIDDEN_SCALE = 0.2
"""Charts that no camera sees are shrunk to this, to leave texels for those that are seen."""
OVERLAP_SAMPLES = 100_000


def unwrap(
    scene: Scene,
    size: int,
    seen: Callable[[], np.ndarray],
    seconds: float = 300,
    notes: list[str] | None = None,
) -> Scene:
    """The same faces in the same order, with vertices split at seams and UVs for a size² atlas.

    `seen` gives the visible area of each face, and is not called until the charts are cut. Faces
    that lie on each other get the same texels.
    """
    # Weld the vertices of each instance, and leave out faces that repeat or have no area.
    vertex_instance = np.zeros(len(scene.vertices), int)
    vertex_instance[scene.faces] = scene.instance[:, None]
    first_vertex, weld = distinct_rows(np.column_stack([vertex_instance, scene.vertices]))
    welded_faces = weld[scene.faces]
    originals, copy_of = distinct_rows(np.sort(welded_faces))
    kept = np.sort(originals[scene.areas[originals] > 1e-13 * scene.areas.sum()])
    surface = replace(
        scene,
        vertices=scene.vertices[first_vertex],
        faces=welded_faces[kept],
        instance=scene.instance[kept],
        part=scene.part[kept],
    )
    heartbeat()

    charts = _cut_charts(surface, seconds, notes)
    seen_areas = np.bincount(copy_of, seen())[copy_of[kept]]
    charts = _scaled_by_visibility(charts, surface.areas, seen_areas)
    has_area = charts.areas() > 0
    drawable = Charts(charts.uv, charts.faces[has_area], islands(charts.faces[has_area]))
    packed = pack(drawable, surface.instance[has_area], size)
    drawn = kept[has_area]

    # What has no area lies on one point of its instance, at a corner that it shares if it can.
    instance_uv = np.zeros((len(scene.names), 2))
    instance_uv[scene.instance[drawn]] = packed.mean(1)
    vertex_uv = instance_uv[vertex_instance[first_vertex]]
    vertex_uv[welded_faces[drawn]] = packed
    corners = np.empty((len(scene.faces), 3, 2), np.float32)
    corners[:] = vertex_uv[welded_faces[:, :1]]
    corners[drawn] = packed

    # A repeated face takes its original's UVs, corner by corner.
    original = originals[copy_of]
    same_corner = (welded_faces[:, :, None] == welded_faces[original][:, None]).argmax(2)
    return with_corner_uvs(scene, corners[original[:, None], same_corner])


def _cut_charts(surface: Scene, seconds: float, notes: list[str] | None) -> Charts:
    try:
        return xatlas_charts(surface, seconds)
    except subprocess.SubprocessError:
        if notes is not None:
            notes.append(f"xatlas did not finish in {seconds:g} s; charts were cut by projection")
        return projected_charts(surface)


def _scaled_by_visibility(charts: Charts, areas: np.ndarray, seen_areas: np.ndarray) -> Charts:
    """The less of a chart can be seen, the fewer texels it gets."""
    share = np.bincount(charts.chart, seen_areas) / np.bincount(charts.chart, areas)
    scale = np.where(share > 0, (share / 0.6).clip(0.4, 1), HIDDEN_SCALE)
    return charts.scaled(scale[:, None])


def with_corner_uvs(scene: Scene, corners: np.ndarray) -> Scene:
    """Splits each vertex whose faces give it different UVs. `corners` is (F, 3, 2)."""
    uv = corners.reshape(-1, 2)
    first, vertex = distinct_rows(np.column_stack([scene.faces.ravel(), uv]))
    source = scene.faces.ravel()[first]
    return replace(
        scene,
        vertices=scene.vertices[source],
        normals=scene.normals[source],
        faces=vertex.reshape(-1, 3).astype(np.int32),
        uv=uv[first],
    )


def overlap(scene: Scene) -> float:
    """The share of the surface that has no place of its own in the unit square."""
    rng = np.random.default_rng(0)
    flat = flatten(scene)
    face = rng.choice(len(scene.faces), OVERLAP_SAMPLES, p=scene.areas / scene.areas.sum())
    barycentric = random_barycentric(OVERLAP_SAMPLES, rng)
    uv = scene.interpolate(flat.vertices, face, barycentric)
    hits = Raycaster(flat.vertices, flat.faces).cast(uv + (0, 0, 1), np.array([0.0, 0, -1]))
    here = scene.interpolate(scene.vertices, face, barycentric)
    there = scene.interpolate(scene.vertices, hits.face, np.nan_to_num(hits.barycentric))
    apart = np.linalg.norm(here - there, axis=1) > 1e-3 * np.ptp(scene.vertices, axis=0).max()
    return float(((hits.face < 0) | ((hits.face != face) & apart)).mean())


def has_valid_atlas(scene: Scene) -> bool:
    """In the unit square, filling a fair part of it, with a place of its own for every instance."""
    if scene.uv.min() < -1e-4 or scene.uv.max() > 1 + 1e-4:
        return False
    uv_areas = scene.uv_areas
    has_texels = np.bincount(scene.instance, uv_areas) > 0
    has_surface = np.bincount(scene.instance, scene.areas) > 0
    if not (0.05 < uv_areas.sum() < 2.01 and has_texels[has_surface].all()):
        return False
    return overlap(scene) < 5e-4


def flatten(scene: Scene) -> Scene:
    """The scene laid out on its atlas, in the plane z = 0."""
    return replace(scene, vertices=np.pad(scene.uv.astype(np.float64), ((0, 0), (0, 1))))


def affine_maps(scene: Scene, corners: np.ndarray) -> np.ndarray:
    """(F, 3, C): each face's map from (u, v, 1) to values given at its corners, (F, 3, C)."""
    uv = scene.uv.take(scene.faces, axis=0).astype(np.float64)
    (a, b), (c, d) = (uv[:, 1:] - uv[:, :1]).transpose(1, 2, 0)
    determinant = a * d - b * c
    # A face with no area in the atlas gets the constant map.
    inverse = np.array([[d, -b], [-c, a]]) / np.where(abs(determinant) > 1e-14, determinant, np.inf)
    linear = inverse.transpose(2, 0, 1) @ (corners[:, 1:] - corners[:, :1])
    constant = corners[:, :1] - uv[:, :1] @ linear
    return np.concatenate([linear, constant], 1)
