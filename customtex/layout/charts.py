"""Charts: the flat pieces that a surface is cut into. None spans two instances."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from customtex.scene.rows import distinct_indices


@dataclass(frozen=True)
class Charts:
    """A surface's faces laid flat in groups, which may still lie on top of each other."""

    uv: np.ndarray
    """(V, 2)."""
    faces: np.ndarray
    """(F, 3), in the order of the surface's faces."""
    chart: np.ndarray
    """(F,) numbered from 0."""

    def subset(self, faces: np.ndarray) -> Self:
        return replace(self, faces=self.faces[faces], chart=self.chart[faces])

    def areas(self) -> np.ndarray:
        """(F,) in the plane."""
        edges = self.uv[self.faces[:, 1:]] - self.uv[self.faces[:, :1]]
        (ax, ay), (bx, by) = edges.transpose(1, 2, 0)
        return np.abs(ax * by - ay * bx) / 2

    def extents(self) -> np.ndarray:
        """(charts, 2) widths and heights."""
        low, high = bounds(self.uv[self.faces], self.chart)
        return high - low

    def scaled(self, scales: np.ndarray) -> Self:
        """Each chart by its row of (charts, 1 or 2) `scales`, and centred on the origin."""
        vertex_chart, offsets = self._centred()
        return replace(self, uv=offsets * scales[vertex_chart])

    def aligned(self) -> Charts:
        """Each chart long along u: as it lies or on its principal axis, whichever fits closer."""
        vertex_chart, offsets = self._centred()
        points = offsets @ (1, 1j)  # as complex numbers, so that a product is a rotation

        def rotated(rotations: np.ndarray) -> Charts:
            moved = points * rotations[vertex_chart]
            return replace(self, uv=np.column_stack([moved.real, moved.imag]))

        squares = points**2
        moment = np.bincount(vertex_chart, squares.real)
        moment = moment + 1j * np.bincount(vertex_chart, squares.imag)
        to_principal_axis = np.exp(-0.5j * np.angle(moment))
        width, height = self.extents().T
        fits_closer = rotated(to_principal_axis).extents().prod(1) < 0.95 * width * height
        to_landscape = np.where(height > width, 1j, 1)
        return rotated(np.where(fits_closer, to_principal_axis, to_landscape))

    def _centred(self) -> tuple[np.ndarray, np.ndarray]:
        """Each vertex's chart, and its offset from that chart's middle; 0 for an unused vertex."""
        vertex_chart = np.full(len(self.uv), -1)
        vertex_chart[self.faces] = self.chart[:, None]
        bins = vertex_chart + 1
        sums = np.stack([np.bincount(bins, axis) for axis in self.uv.T], 1)
        middles = sums / np.maximum(np.bincount(bins), 1)[:, None]
        is_used = vertex_chart >= 0
        return vertex_chart.clip(0), np.where(is_used[:, None], self.uv - middles[bins], 0)


def bounds(corners: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest coordinates in each group of faces, from (F, 3, C) `corners`."""
    shape = (corners.shape[2], group.max() + 1)
    low = np.full(shape, np.inf)
    high = np.full(shape, -np.inf)
    # `at` is many times slower if it has to convert.
    for axis, values in enumerate(corners.reshape(3 * len(group), -1).T.astype(float)):
        np.minimum.at(low[axis], group.repeat(3), values)
        np.maximum.at(high[axis], group.repeat(3), values)
    return low.T, high.T


def islands(members: np.ndarray) -> np.ndarray:
    """(F,) from (F, 3): rows that share a number, however indirectly, get the same label."""
    starts = members[:, [0, 0]].ravel()
    ends = members[:, [1, 2]].ravel()
    count = members.max() + 1
    links = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(count, count))
    _, component = connected_components(links, directed=False)
    return distinct_indices(component[members[:, 0]])[1]
