"""Pack charts into a square, with instances far enough apart for mip level 2.

That much room around every chart would fill the atlas, so each instance's small charts are first
packed closely into a block. Blocks and large charts are then packed with the wide gap.
"""

from dataclasses import replace

import numpy as np
import xatlas

from customtex.errors import InputError
from customtex.layout.charts import Charts, bounds
from customtex.layout.frames import without_frames
from customtex.layout.rectangles import find_holes, place, quarter_turn
from customtex.scene.rows import distinct_rows

GAP = 16
"""Texels between instances. Filtering at level 2 reaches 6 along each axis."""
PADDING = 3
"""Texels between the charts of one instance."""
LARGE = 0.002
"""A chart with more than this share of the area is packed on its own."""
HOLE = 0.0005
"""The least share of the atlas that makes a hole in such a chart worth filling."""
NO_HOLES = np.empty((0, 2, 2))


def pack(charts: Charts, instance: np.ndarray, size: int) -> np.ndarray:
    """(F, 3, 2) corners in [0, 1]."""
    gap, scale = min(GAP, max(4, size // 64)), size * np.sqrt(0.7 / charts.areas().sum())
    charts = without_frames(charts, PADDING / scale)
    block, stacked = _blocks(charts, instance)
    order = np.argsort(block, kind="stable")
    blocks = np.split(order, np.flatnonzero(np.diff(block[order])) + 1)
    # Blocks are packed for a guessed scale, and again if that would shrink their padding much.
    for _ in range(8):
        scaled, corners = replace(charts, uv=charts.uv * scale), np.empty((len(block), 3, 2))
        for faces in blocks:
            corners[faces] = (_stack if stacked[faces[0]] else _nest)(scaled.part(faces))
        low, high = bounds(corners, block)
        corners -= low[block, None]
        slack, least = (high - low).prod(1) - np.bincount(block, scaled.areas()), HOLE * size**2
        holes = [
            find_holes(corners[faces], least) if stacked[faces[0]] and spare > least else NO_HOLES
            for faces, spare in zip(blocks, slack, strict=True)
        ]
        factor, origins, turned = _fit(high - low, holes, size, gap)
        if factor > 0.85:
            quarter = quarter_turn(corners, (high - low)[block, None, 1])
            corners = np.where(turned[block, None, None], quarter, corners) * factor
            return (corners + origins[block, None] + gap / 2) / size
        scale *= max(factor, 0.5) ** 1.3
    count = charts.chart.max() + 1
    raise InputError(f"the scene's {count} charts do not fit atlas_size={size}; raise it")


def _fit(
    extents: np.ndarray, holes: list[np.ndarray], size: int, gap: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """The largest factor at which they fit, and their places; 0 if there is none."""
    spare = sum(np.diff(inner, axis=1).prod(2).sum() for inner in holes)
    factor = min(size / np.sqrt(extents.prod(1).sum() - spare), size / extents.max())
    # Whether they fit is partly luck, so small steps down find more than halving would.
    for step in np.linspace(0.005, 0.04, 60):
        padded = extents * factor + gap
        if padded.prod(1).sum() - spare * factor**2 < size**2:
            narrowed = [inner * factor + [[gap], [0]] for inner in holes]
            narrowed = [inner[(inner[:, 1] > inner[:, 0]).all(1)] for inner in narrowed]
            if found := place(padded, narrowed, size):
                return factor, *found
        factor *= 1 - step
    return 0, extents, extents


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
    options.padding, options.texels_per_unit = PADDING - 2, 1  # it adds 2 for filtering
    # Given as materials, or xatlas would join any two charts that have a UV in common.
    atlas.add_uv_mesh(charts.uv[used], local.reshape(-1, 3), charts.chart[:, None])
    atlas.generate(pack_options=options)
    _, faces, uv = atlas[0]
    return (uv * (atlas.width, atlas.height))[faces]


def _stack(charts: Charts) -> np.ndarray:
    corners, strip = charts.uv[charts.faces], np.unique(charts.chart, return_inverse=True)[1]
    low, high = bounds(corners, strip)
    rows = np.ceil(high - low)[:, 1] + PADDING
    low[:, 1] -= rows.cumsum() - rows
    return corners - low[strip, None]
