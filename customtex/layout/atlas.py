"""One UV atlas for the whole scene, and which face each of its texels belongs to."""

from dataclasses import replace

import numpy as np
import xatlas
from scipy.ndimage import distance_transform_edt
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from customtex.render.raycast import Raycaster
from customtex.scene.record import Part, Scene
from customtex.settings import InputError

HIDDEN_SCALE = 0.25
"""Charts that no camera sees are shrunk to this, to leave texels for those that are seen."""


def unwrap(scene: Scene, size: int, seen: np.ndarray) -> Scene:
    """The same faces in the same order, with vertices split at seams and UVs for a size² atlas."""
    charted = _cut_charts(scene, size)
    edges = charted.faces[:, [0, 0]].ravel(), charted.faces[:, [1, 2]].ravel()
    links = coo_array((np.ones(len(edges[0]), bool), edges), shape=(len(charted.vertices),) * 2)
    count, chart = connected_components(links, directed=False)
    chart_seen = np.bincount(chart[charted.faces[:, 0]], seen, count) > 0
    uv = charted.uv * np.where(chart_seen, 1, HIDDEN_SCALE)[chart, None]
    return _pack(replace(charted, uv=uv.astype(np.float32)), size)


def _cut_charts(scene: Scene, size: int) -> Scene:
    """Flat charts that never span two instances, with UVs in texels."""
    parts = list(scene.parts())
    atlas = xatlas.Atlas()
    # xatlas drops faces below an absolute area, so it is given every scene at one size.
    scale = 1000 / np.ptp(scene.vertices, axis=0).max()
    for part in parts:
        atlas.add_mesh((part.vertices - part.vertices.mean(0)) * scale, part.faces)
    options = xatlas.PackOptions()
    options.resolution, options.blockAlign = min(size, 2048), True
    atlas.generate(pack_options=options)

    def charted(index: int, part: Part) -> Part:
        source, faces, uv = atlas[index]
        normals = None if part.normals is None else part.normals[source]
        return Part(
            part.name, part.vertices[source], faces, normals, uv * (atlas.width, atlas.height)
        )

    return Scene.join(charted(index, part) for index, part in enumerate(parts))


def _pack(scene: Scene, size: int) -> Scene:
    """Pack at falling densities until the charts fit; left alone, xatlas overshoots the size."""
    options = xatlas.PackOptions()
    options.padding, options.blockAlign = 1 + size // 2048, size > 1024
    options.texels_per_unit = size * np.sqrt(0.7 / flatten(scene).areas.sum())
    for _ in range(8):
        atlas = xatlas.Atlas()
        atlas.add_uv_mesh(scene.uv, scene.faces, scene.instance[:, None])
        atlas.generate(pack_options=options)
        if (side := max(atlas.width, atlas.height)) <= size:
            source, faces, uv = atlas[0]
            uv = (uv * (atlas.width / size, atlas.height / size)).astype(np.float32)
            return replace(
                scene,
                vertices=scene.vertices[source],
                normals=scene.normals[source],
                faces=faces.astype(np.int32),
                uv=uv,
            )
        options.texels_per_unit *= 0.99 * (size / side) ** 1.3
    raise InputError(
        f"the scene's {atlas.chart_count} charts do not fit atlas_size={size}; raise it"
    )


def flatten(scene: Scene) -> Scene:
    """The scene laid out on its atlas, in the plane z = 0."""
    return replace(scene, vertices=np.pad(scene.uv.astype(np.float64), ((0, 0), (0, 1))))


def texel_faces(scene: Scene, size: int) -> np.ndarray:
    """(size, size): the face under each texel's centre or, between charts, the nearest one."""
    flat = flatten(scene)
    raycaster = Raycaster(flat.vertices, flat.faces)
    centres = (np.arange(size) + 0.5) / size
    faces = np.empty((size, size), np.int32)
    for rows in np.array_split(np.arange(size), max(1, size * size >> 18)):
        origins = np.stack(np.broadcast_arrays(centres, centres[rows, None], 1.0), -1)
        faces[rows] = raycaster.cast(origins, np.array([0.0, 0, -1])).face.reshape(-1, size)
    # A chart thinner than a texel may cover no centre, and must still own the texels it lies on.
    drawn = np.flatnonzero(flat.areas)
    for points in (scene.uv[scene.faces[drawn]].mean(1), *scene.uv[scene.faces[drawn].T]):
        x, y = np.minimum(points * size, size - 1).astype(int).T
        empty = faces[y, x] < 0
        faces[y[empty], x[empty]] = drawn[empty]
    return faces[
        tuple(distance_transform_edt(faces < 0, return_distances=False, return_indices=True))
    ]
