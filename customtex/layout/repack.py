"""Give some instances more of the atlas and others less, with no new unwrapping.

Charts that were packed closely stay together, so only a few hundred rectangles have to move.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from skimage.measure import label

from customtex.heartbeat import heartbeat
from customtex.layout.atlas import affine_maps
from customtex.layout.charts import bounds, islands
from customtex.layout.packing import PADDING, arrange_blocks
from customtex.layout.record import Layout
from customtex.layout.texels import texel_faces
from customtex.render.paint import sample_texture
from customtex.scene.record import Scene
from customtex.scene.rows import distinct_rows

CELLS = 2048
"""At most, along each side of the grid on which neighbouring charts are found."""
FEW_FACES = 5000
"""Holes are sought only in a block that has no more, such as a wall."""
ROWS_AT_ONCE = 64


def repack(layout: Layout, weights: Sequence[float], low_memory: bool = False) -> Layout:
    """Each instance's texel density is multiplied by its weight, and by one factor for them all.

    An instance of weight 0 gets no texel. If that leaves nothing, the layout stays as it is.
    """
    scene = layout.scene
    size = len(layout.texel_faces)
    weight = np.asarray(weights, float)[scene.instance]
    areas = scene.uv_areas * (weight * size) ** 2
    if not areas.any():
        return layout
    faces = scene.faces[weight > 0]
    corners = scene.uv[faces].astype(float) * size
    block = _blocks(scene, weight > 0, size)
    corners *= weight[weight > 0, None, None]
    may_have_holes = np.bincount(block) <= FEW_FACES
    factor, placed = arrange_blocks(corners, block, areas[weight > 0], may_have_holes, size)
    if not factor:
        return layout
    uv = np.zeros_like(scene.uv)
    uv[faces] = placed
    scene = replace(scene, uv=uv)
    texels = texel_faces(scene, size, low_memory)
    return replace(layout, scene=scene, texel_faces=texels, sides=layout.seen_sides())


def _blocks(scene: Scene, chosen: np.ndarray, size: int) -> np.ndarray:
    """For each chosen face, a number that it shares with the charts of its instance around it."""
    faces = scene.faces[chosen]
    instance = scene.instance[chosen]
    vertex_instance = np.zeros(len(scene.uv), np.float32)
    vertex_instance[faces] = instance[:, None]
    _, welded = distinct_rows(np.column_stack([vertex_instance, scene.uv]))
    chart = islands(welded[faces])
    _, first_face = np.unique(chart, return_index=True)

    cells = min(size, CELLS)
    low, high = bounds(scene.uv[faces], chart)
    reach = PADDING / 2 / size
    boxes = (np.hstack([low - reach, high + reach]) * cells).round().clip(0, cells).astype(int)
    owner = np.zeros((cells, cells), np.int32)
    # The largest first, since others may lie in its holes.
    for number in np.argsort(-(high - low).prod(1), kind="stable"):
        left, top, right, bottom = boxes[number]
        owner[top:bottom, left:right] = instance[first_face[number]] + 1
    heartbeat()
    x, y = (scene.uv[faces[first_face, 0]] * cells).clip(0, cells - 1).astype(int).T
    _, block = distinct_rows(np.column_stack([instance[first_face], label(owner)[y, x]]))
    return block[chart]


def carry_over(old: Scene, new: Layout, pixels: np.ndarray) -> np.ndarray:
    """A map over the atlas of `old`, resampled for `new`, which has the same faces."""
    size = len(pixels)
    to_old = affine_maps(new.scene, old.uv[old.faces]).astype(np.float32)
    centres = (np.arange(size, dtype=np.float32) + 0.5) / size
    colors = pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
    carried = np.empty_like(colors)
    for top in range(0, size, ROWS_AT_ONCE):
        rows = slice(top, top + ROWS_AT_ONCE)
        per_u, per_v, constant = np.moveaxis(to_old[new.faces_at(size, rows)], 2, 0)
        uv = per_u * centres[:, None] + per_v * centres[rows, None, None] + constant
        carried[rows] = (255 * sample_texture(colors, uv.clip(0, 1))).round()
        heartbeat()
    return carried if pixels.ndim == 3 else carried[..., 0]
