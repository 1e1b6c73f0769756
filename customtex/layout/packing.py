"""Pack charts into a square, with instances far enough apart for mip level 2.

That much room around every chart would fill the atlas, so each instance's small charts are first
packed closely into a block. Blocks and large charts are then packed with the wide gap.
"""

from dataclasses import replace

import numpy as np
import xatlas

from customtex.errors import InputError
from customtex.layout.charts import Charts, bounds, islands
from customtex.layout.rectangles import place
from customtex.scene.rows import distinct_rows

GAP = 16
"""Texels between instances. Filtering at level 2 reaches 6 along each axis."""
LARGE = 0.002
"""A chart with more than this share of the area is packed on its own."""


def pack(charts: Charts, instance: np.ndarray, size: int) -> np.ndarray:
    """(F, 3, 2) corners in [0, 1]."""
    charts = _without_frames(charts.aligned()).aligned()
    block, stacked = _blocks(charts, instance)
    order = np.argsort(block, kind="stable")
    blocks = np.split(order, np.flatnonzero(np.diff(block[order])) + 1)
    gap, scale = min(GAP, max(4, size // 64)), size * np.sqrt(0.7 / charts.areas().sum())
    # Blocks are packed for a guessed scale, and again if that would shrink their padding much.
    for _ in range(8):
        scaled, corners = replace(charts, uv=charts.uv * scale), np.empty((len(block), 3, 2))
        for faces in blocks:
            corners[faces] = (_stack if stacked[faces[0]] else _nest)(scaled.part(faces))
        low, high = bounds(corners, block)
        factor, origins, turned = _fit(high - low, size, gap)
        if factor > 0.85:
            corners = (corners - low[block, None]) * factor
            # A quarter turn; swapping the axes alone would mirror the chart.
            height = (high - low)[block, None, 1] * factor
            quarter = np.stack([height - corners[..., 1], corners[..., 0]], -1)
            corners = np.where(turned[block, None, None], quarter, corners)
            return (corners + origins[block, None] + gap / 2) / size
        scale *= max(factor, 0.5) ** 1.3
    count = charts.chart.max() + 1
    raise InputError(f"the scene's {count} charts do not fit atlas_size={size}; raise it")


def _fit(extents: np.ndarray, size: int, gap: int) -> tuple[float, np.ndarray, np.ndarray]:
    """The largest factor at which they fit, and their places; 0 if there is none."""
    factor = min(size / np.sqrt(extents.prod(1).sum()), size / extents.max())
    # Whether they fit is partly luck, so small steps down find more than halving would.
    for step in np.linspace(0.005, 0.04, 60):
        padded = extents * factor + gap
        if padded.prod(1).sum() < size**2 and (found := place(padded, size)):
            return factor, *found
        factor *= 1 - step
    return 0, extents, extents


def _without_frames(charts: Charts) -> Charts:
    """Skirting and window frames flatten to wide, empty rings. They are cut into lengths."""
    areas, corners = charts.areas(), charts.uv[charts.faces]
    box = charts.extents().prod(1)
    sparse = (box > LARGE * areas.sum()) & (box > 4 * np.bincount(charts.chart, areas))
    cell = np.floor(corners.mean(1) / np.sqrt(LARGE * areas.sum())) * sparse[charts.chart, None]
    piece = distinct_rows(np.column_stack([charts.chart, cell]))[1]
    first, vertex = distinct_rows(np.column_stack([piece.repeat(3), charts.faces.ravel()]))
    faces = vertex.reshape(-1, 3)
    return Charts(corners.reshape(-1, 2)[first], faces, islands(faces))


def _blocks(charts: Charts, instance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(F,) each face's block, and whether that is stacked. A large chart is a stack of one."""
    areas, (length, width) = charts.areas(), charts.extents()[charts.chart].T
    small = length * width < LARGE * areas.sum()
    # A square block would be mostly empty around these, so those of a length are stacked instead.
    is_strip = length**2 > 1.5 * np.bincount(instance, areas * small)[instance]
    is_strip &= length**2 > LARGE * areas.sum()
    kind = np.where(is_strip & small, np.round(3 * np.log2(length)), np.inf)
    block = distinct_rows(np.column_stack([instance, kind, np.where(small, -1, charts.chart)]))[1]
    return block, is_strip | ~small


def _nest(charts: Charts) -> np.ndarray:
    """(F, 3, 2) corners in texels."""
    used, local = np.unique(charts.faces, return_inverse=True)
    atlas, options = xatlas.Atlas(), xatlas.PackOptions()
    options.padding, options.texels_per_unit = 1, 1
    # Given as materials, or xatlas would join any two charts that have a UV in common.
    atlas.add_uv_mesh(charts.uv[used], local.reshape(-1, 3), charts.chart[:, None])
    atlas.generate(pack_options=options)
    _, faces, uv = atlas[0]
    return (uv * (atlas.width, atlas.height))[faces]


def _stack(charts: Charts) -> np.ndarray:
    corners, strip = charts.uv[charts.faces], np.unique(charts.chart, return_inverse=True)[1]
    low, high = bounds(corners, strip)
    rows = np.ceil(high - low)[:, 1] + 3
    low[:, 1] -= rows.cumsum() - rows
    return corners - low[strip, None]
