"""Put a picture once on each canvas of a painting, or across a rug."""

from dataclasses import dataclass

import numpy as np

from customtex.methods.draft.shape import Shape
from customtex.methods.draft.unfold import upright_axes
from customtex.methods.draft.vectors import UP, means_by, normals_and_areas, unit

GRID = 48
"""Rays along each side of a surface that may be a canvas."""
CANDIDATES = 64
NARROWEST = 5
"""Anything longer for its width is a rail of the frame."""
MOST_STRETCH = 1.5


@dataclass(frozen=True)
class Canvas:
    """A flat region of a `Shape`, as it is seen from one side."""

    region: int
    axes: np.ndarray
    """Rows: right, down, and out of the canvas."""
    opening: np.ndarray
    """(2, 2) the top left and bottom right of what its frame leaves visible."""

    def position(self, points: np.ndarray) -> np.ndarray:
        """In [0, 1]² within the opening."""
        return (points @ self.axes[:2].T - self.opening[0]) / np.ptp(self.opening, axis=0)

    def share_shown(self, aspect: float) -> np.ndarray:
        """Of a picture's width and height. One of quite another shape is cropped."""
        width, height = np.ptp(self.opening, axis=0)
        widening = width / height / aspect
        return np.minimum(1, MOST_STRETCH * np.array([widening, 1 / widening]))


def _picture_axes(facing: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Right, down and out. `level` is right for a picture that lies on its back."""
    right = unit(np.cross(UP, facing)) if abs(facing[1]) < 0.9 else level
    return np.stack([right, np.cross(right, facing), facing])


def find_canvases(shape: Shape) -> list[Canvas]:
    """The large flat regions that are seen as a filled rectangle or oval, and not as a ring."""
    areas = np.bincount(shape.region, shape.areas)
    normals = means_by(shape.region, shape.normals, shape.areas)
    areas *= np.linalg.norm(normals, axis=1) > 0.9
    canvases = []
    for region in np.argsort(-areas, kind="stable")[:CANDIDATES]:
        if areas[region] <= 0.03 * areas.max():
            break
        for facing in (unit(normals[region]), -unit(normals[region])):
            axes = _picture_axes(facing, np.array([1.0, 0, 0]))
            opening = _opening(shape, region, axes)
            if opening is not None:
                canvases.append(Canvas(int(region), axes, opening))
    return canvases


def _opening(shape: Shape, region: int, axes: np.ndarray) -> np.ndarray | None:
    points = shape.corners[shape.region == region].reshape(-1, 3) @ axes.T
    low, high = points.min(0), points.max(0)
    edges = np.linspace(low[:2], high[:2], GRID + 1)
    x, y = np.meshgrid(*((edges[1:] + edges[:-1]) / 2).T)
    origins = np.stack([x, y, np.full_like(x, high[2] + 0.3)], -1) @ axes
    face = shape.raycaster.cast(origins, -axes[2]).face.reshape(GRID, GRID)
    seen = (face >= 0) & (shape.region[face] == region)
    if seen.mean() < 0.3:
        return None
    rows, columns = np.nonzero(seen)
    inside = seen[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    opening = np.column_stack(
        [edges[[columns.min(), columns.max() + 1], 0], edges[[rows.min(), rows.max() + 1], 1]]
    )
    sides = np.ptp(opening, axis=0)
    filled = inside.mean() > 0.7 and inside[len(inside) // 2, inside.shape[1] // 2]
    return opening if filled and sides.max() < NARROWEST * sides.min() else None


def hang(
    shape: Shape, corners: np.ndarray, viewer: np.ndarray, aspect: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which faces show the picture, and their (F, 3, 2) places in it. The others are frame.

    `corners` are the object's in its room, where `viewer` is. `aspect` is the picture's width over
    its height.
    """
    normals = normals_and_areas(corners)[0]
    towards = np.einsum("fc,fc->f", normals, viewer - corners[:, 0])
    own_normals = shape.normals * shape.side[:, None]
    shown = np.zeros(len(corners), bool)
    positions = np.zeros((len(corners), 3, 2))
    for canvas in find_canvases(shape):
        own = shape.region == canvas.region
        if (towards * (own_normals @ canvas.axes[2])) @ (own * shape.areas) < 0:
            continue
        place = canvas.position(shape.corners)
        # An unframed canvas is wrapped round its stretcher.
        component = shape.component[shape.region] == shape.component[canvas.region]
        wrapped = np.abs(place[component] - 0.5).max() < 0.52
        faces = component if wrapped else own
        shown |= faces
        positions[faces] = 0.5 + (place[faces] - 0.5) * canvas.share_shown(aspect)
    if not shown.any():
        return ~shown, fit_once(corners, viewer, wide=True)
    return shown, positions


def fit_once(corners: np.ndarray, viewer: np.ndarray, wide: bool) -> np.ndarray:
    """(F, 3, 2) in [0, 1]², across the instance's broad side. On a floor, `wide` runs along it."""
    normals, areas = normals_and_areas(corners)
    areas += 1e-30
    facing = np.linalg.eigh(normals.T @ (normals * areas[:, None]))[1][:, -1]
    if np.ptp(corners[..., 1]) < 0.1 * np.ptp(corners, axis=(0, 1)).max():  # a pile faces any way
        facing = UP
    if (viewer - corners.mean((0, 1))) @ facing < 0:
        facing = -facing
    along, _, across = upright_axes(corners, normals, areas)
    flat = corners @ _picture_axes(facing, along if wide else across)[:2].T
    return (flat - flat.min((0, 1))) / np.maximum(np.ptp(flat, axis=(0, 1)), 1e-30)
