"""Cut a surface into flat charts, none of which spans two instances."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from customtex.render.raycast import Raycaster
from customtex.scene.record import Scene
from customtex.scene.rows import distinct_rows

PIECE = 10_000
"""xatlas's time grows faster than a mesh's size, so it is given at most so many faces as one."""
LAYERS = 4


@dataclass(frozen=True)
class Charts:
    uv: np.ndarray
    """(V, 2)."""
    faces: np.ndarray
    """(F, 3), in the order of the surface's faces."""
    chart: np.ndarray
    """(F,) numbered from 0."""

    def part(self, faces: np.ndarray) -> Self:
        return replace(self, faces=self.faces[faces], chart=self.chart[faces])

    def areas(self) -> np.ndarray:
        """(F,) in the plane."""
        edges = self.uv[self.faces[:, 1:]] - self.uv[self.faces[:, :1]]
        (ax, ay), (bx, by) = edges.transpose(1, 2, 0)
        return np.abs(ax * by - ay * bx) / 2

    def extents(self) -> np.ndarray:
        """(charts, 2)."""
        low, high = bounds(self.uv[self.faces], self.chart)
        return high - low

    def scaled(self, scales: np.ndarray) -> Self:
        """Each chart by its row of (charts, 1 or 2) `scales`, and centred on the origin."""
        owner, offsets = self._centred()
        return replace(self, uv=offsets * scales[owner])

    def aligned(self) -> "Charts":
        """Each chart long along u: as it lies or on its principal axis, whichever fits closer."""
        owner, offsets = self._centred()
        points = offsets @ (1, 1j)

        def turned(turns: np.ndarray) -> "Charts":
            moved = points * turns[owner]
            return replace(self, uv=np.column_stack([moved.real, moved.imag]))

        moment = np.bincount(owner, (points**2).real) + 1j * np.bincount(owner, (points**2).imag)
        principal, (width, height) = np.exp(-0.5j * np.angle(moment)), self.extents().T
        closer = turned(principal).extents().prod(1) < 0.95 * width * height
        return turned(np.where(closer, principal, np.where(height > width, 1j, 1)))

    def _centred(self) -> tuple[np.ndarray, np.ndarray]:
        """Each vertex's chart, and its offset from that chart's middle."""
        owner = np.full(len(self.uv), -1)
        owner[self.faces] = self.chart[:, None]
        sums = np.stack([np.bincount(owner + 1, axis) for axis in self.uv.T], 1)
        middles = sums / np.maximum(np.bincount(owner + 1), 1)[:, None]
        return owner.clip(0), (self.uv - middles[owner + 1]) * (owner >= 0)[:, None]


def bounds(corners: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest coordinates in each group of faces."""
    low, high = np.full((2, corners.shape[2], group.max() + 1), [[[np.inf]], [[-np.inf]]])
    for axis, values in enumerate(corners.reshape(3 * len(group), -1).T):
        np.minimum.at(low[axis], group.repeat(3), values)
        np.maximum.at(high[axis], group.repeat(3), values)
    return low.T, high.T


def islands(members: np.ndarray) -> np.ndarray:
    """(F,) from (F, 3): rows that share a number, however indirectly, get the same label."""
    ends = members[:, [0, 0]].ravel(), members[:, [1, 2]].ravel()
    links = coo_array((np.ones(len(ends[0]), bool), ends), shape=(members.max() + 1,) * 2)
    labels = connected_components(links, directed=False)[1][members[:, 0]]
    return np.unique(labels, return_inverse=True)[1]


def _pieces(faces: np.ndarray, island: np.ndarray, centres: np.ndarray) -> Iterator[np.ndarray]:
    """Halve between islands while there are several, and then across the longest side."""
    if len(faces) <= PIECE:
        yield faces
        return
    key = island[faces] if np.ptp(island[faces]) else np.empty(0)
    if len(key):
        first = key <= min(np.median(key), key.max() - 1)
    else:
        first = np.zeros(len(faces), bool)
        along = centres[faces, np.ptp(centres[faces], axis=0).argmax()]
        first[np.argsort(along)[: len(faces) // 2]] = True
    for half in (first, ~first):
        yield from _pieces(faces[half], island, centres)


def xatlas_charts(surface: Scene, seconds: float) -> Charts:
    """At the surface's own scale. Raises SubprocessError if xatlas runs out of time, or crashes."""
    everything, centres = np.arange(len(surface.faces)), surface.vertices[surface.faces].mean(1)
    island, meshes = islands(surface.faces), {}
    ranges = (everything[faces] for faces in surface.face_ranges if faces.stop > faces.start)
    pieces = [piece for faces in ranges for piece in _pieces(faces, island, centres)]
    # xatlas drops faces below an absolute area, so it is given every scene at one size.
    scale = 1000 / np.ptp(centres, axis=0).max(initial=np.sqrt(surface.areas.max()))
    for number, piece in enumerate(pieces):
        used, local = np.unique(surface.faces[piece], return_inverse=True)
        vertices = surface.vertices[used]
        meshes[f"vertices{number}"] = (vertices - vertices.mean(0)) * scale
        meshes[f"faces{number}"] = local.reshape(-1, 3)
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "meshes.npz"), Path(folder, "charts.npz")
        np.savez(files[0], allow_pickle=False, **meshes)
        job = Path(__file__).with_name("xatlas_job.py")
        subprocess.run([sys.executable, "-P", job, *files], timeout=seconds, check=True)
        with np.load(files[1]) as result:
            uvs, faces, start = [], np.empty_like(surface.faces), 0
            for number, piece in enumerate(pieces):
                uvs.append(result[f"uv{number}"])
                faces[piece] = result[f"faces{number}"] + start
                start += len(uvs[-1])
    return _true_to_scale(Charts(np.concatenate(uvs, dtype=float), faces, islands(faces)), surface)


def _true_to_scale(charts: Charts, surface: Scene) -> Charts:
    """xatlas stretches each chart along u and v to whole texels. Fit its edges' lengths again."""

    def squared_edges(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        return np.square(points[faces] - points[np.roll(faces, 1, 1)]).reshape(faces.size, -1)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(charts.chart.repeat(3), values)

    u, v = squared_edges(charts.uv, charts.faces).T
    length = squared_edges(surface.vertices, surface.faces).sum(1)
    flat, true = (np.bincount(charts.chart, areas) for areas in (charts.areas(), surface.areas))
    with np.errstate(all="ignore"):
        # The longer side is fitted, and the area then gives the shorter, which may be a sliver.
        uu, uv, vv, ul, vl = map(total, (u * u, u * v, v * v, u * length, v * length))
        scales = np.sqrt(np.stack([ul * vv - vl * uv, vl * uu - ul * uv]) / (uu * vv - uv * uv)).T
        scales = np.nan_to_num(scales, posinf=0)
        longer = np.where(scales.any(1), scales.max(1), np.sqrt(true / flat))[:, None]
        scales = np.where(
            np.arange(2) == scales.argmax(1)[:, None], longer, (true / flat)[:, None] / longer
        )
    return charts.scaled(np.nan_to_num(scales, posinf=0))


def projected_charts(surface: Scene) -> Charts:
    """Each face is seen along the axis that it faces most. More seams than xatlas's, in no time."""
    normals, faces = surface.face_normals, surface.faces
    axis = np.abs(normals).argmax(1)
    order = (axis[:, None, None] + (1, 2, 0)) % 3
    corners = np.take_along_axis(surface.vertices[faces], order, 2)  # u, v and depth
    group = 2 * axis + (normals[np.arange(len(axis)), axis] < 0)
    edges = np.sort(np.stack([faces, np.roll(faces, 1, 1)], -1)).reshape(-1, 2)
    for layer in range(1, LAYERS + 2):
        chart = islands(distinct_rows(np.column_stack([edges, group.repeat(3)]))[1].reshape(-1, 3))
        # A spiral folds over itself. What is covered moves to a chart of its own.
        if layer > LAYERS or not (covered := np.flatnonzero(_covered(corners, chart))).size:
            break
        group[covered] += 6 if layer < LAYERS else 6 * (LAYERS + covered)
    first, vertex = distinct_rows(np.column_stack([chart.repeat(3), faces.ravel()]))
    charts = Charts(corners.reshape(-1, 3)[first, :2], vertex.reshape(-1, 3), chart)
    return charts.scaled(np.ones((chart.max() + 1, 1)))


def _covered(corners: np.ndarray, chart: np.ndarray) -> np.ndarray:
    """(F,) whether another face of its chart lies over it. Each chart gets a cell of a grid."""
    low, high = bounds(corners, chart)
    cells = np.column_stack([*np.divmod(chart, 1 + int(np.sqrt(len(low)))), 0 * chart])
    scaled = (corners - low[chart, None]) / (1.1 * (high - low)[chart, None] + 1e-30)
    placed = scaled + cells[:, None]
    raycaster = Raycaster(placed.reshape(-1, 3), np.arange(3 * len(chart)).reshape(-1, 3))
    probes = np.vstack([0.1 + 0.7 * np.eye(3), np.full(3, 1 / 3)]) @ placed
    hit = raycaster.cast(probes * (1, 1, 0) + (0, 0, 2), np.array([0.0, 0, -1])).face.reshape(-1, 4)
    return ((hit >= 0) & (hit != np.arange(len(chart))[:, None])).any(1)
