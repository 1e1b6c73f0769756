"""Skirting and window frames flatten to wide, empty rings. They are cut into straight lengths."""

import numpy as np

from customtex.layout.charts import Charts, islands
from customtex.scene.rows import distinct_rows

ROUNDS = 4
SPARSE, SMALL = 2.0, 12
"""A chart is cut only if its box has twice its area, and is a dozen paddings across besides."""
SAVING = 0.7
"""A cut is made only if it shrinks the boxes to this, since each one is another seam."""


def without_frames(charts: Charts, padding: float) -> Charts:
    """The same faces, aligned. `padding` is what each chart will need around it."""
    charts = charts.aligned()
    uv, faces = [charts.uv], charts.faces.copy()
    waiting, count = np.arange(len(faces)), len(charts.uv)
    for _ in range(ROUNDS):
        boxes = charts.extents().prod(1)
        sparse = boxes > SPARSE * np.bincount(charts.chart, charts.areas()) + (SMALL * padding) ** 2
        if not (chosen := sparse[charts.chart]).any():
            break
        waiting, corners = waiting[chosen], charts.uv[charts.faces[chosen]]
        joined, chart = (
            charts.faces[chosen],
            np.unique(charts.chart[chosen], return_inverse=True)[1],
        )
        sides = _sides(corners)
        costs = [_cost(_cut(corners, joined, side), chart, padding) for side in sides]
        best = np.argmin([SAVING * costs[0], *costs[1:]], axis=0)
        charts = _cut(corners, joined, sides[best[chart], np.arange(len(chart))])
        faces[waiting] = charts.faces + count
        uv.append(charts.uv)
        count += len(charts.uv)
    return Charts(np.concatenate(uv), faces, islands(faces))


def _sides(corners: np.ndarray) -> np.ndarray:
    """(ways, F): not at all; by the way that each face runs; and across the middle, three ways."""
    edges = (corners - np.roll(corners, 1, 1)) @ (1, 1j)
    heading = np.round(np.angle((edges**2).sum(1)) / (np.pi / 2)).astype(int) % 4
    x, y = corners.mean(1).T
    return np.stack([0 * heading, heading, x > 0, y > 0, 2 * (x + y > 0) + (x > y)])


def _cut(corners: np.ndarray, faces: np.ndarray, side: np.ndarray) -> Charts:
    first, vertex = distinct_rows((4 * faces + side[:, None]).reshape(-1, 1))
    faces = vertex.reshape(-1, 3)
    return Charts(corners.reshape(-1, 2)[first], faces, islands(faces)).aligned()


def _cost(pieces: Charts, chart: np.ndarray, padding: float) -> np.ndarray:
    """For each chart, the padded boxes of its pieces."""
    boxes = (pieces.extents() + padding).prod(1) / np.bincount(pieces.chart)
    return np.bincount(chart, boxes[pieces.chart])
