"""Soft shadows and ambient occlusion in one frame, from a few rays on a coarse grid.

Neighbouring points of the grid cast different rays of one pattern, and a blur that stops at edges
adds them up (Keller and Heidrich's interleaved sampling).
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from customtex.render.preview.frame import Frame, SurfacePoints, rows_of, unit
from customtex.render.raycast import Raycaster
from customtex.scene.products import dot

STEP = 4
"""Pixels between the points of the grid."""
TILE = 4
"""The side of the pattern, in points."""
TAPS = {-2: 0.5, -1: 1, 0: 1, 1: 1, 2: 0.5}
"""By offset, a weight. Together they count each point of the pattern once."""
OCCLUSION_RAYS = 3
SHADOW_RAYS = 2
FLATNESS = 10
"""Points count as one surface if they are within about so many pixels of each other's planes."""


@dataclass(frozen=True)
class Lamp:
    """The round light that casts the shadows. Lengths are in the scene's unit."""

    position: np.ndarray
    radius: float
    throw: float
    """The distance at which it has its usual strength."""
    reach: float
    """Ambient occlusion comes from what is nearer than this."""


class Shadows:
    """How much of the lamp, and of the light from all round, reaches what a frame shows."""

    def __init__(
        self, raycaster: Raycaster, frame: Frame, lamp: Lamp, points: SurfacePoints
    ) -> None:
        """`points` are those of the rays through `frame.grid(STEP)`."""
        self._shape = frame.grid(STEP).shape[:2]
        self._pixel_angle = np.float32(2 * frame.camera.intrinsics.half_width / frame.width)
        self._position = self._on_grid(points, points.position)
        self._normal = self._on_grid(points, points.normal)
        row, column = np.divmod(points.ray, self._shape[1])
        slot = row % TILE * TILE + column % TILE
        starts = frame.camera.eye + points.position + 2e-3 * lamp.reach * points.normal
        openness = _openness(raycaster, starts, points.normal, slot, lamp.reach)
        # What faces away from the lamp is dark anyway, and would only smudge its lit neighbours.
        faces_lamp = dot(lamp.position - starts, points.normal) > 0
        lamp_share = faces_lamp * _lamp_share(raycaster, starts, slot, lamp)
        # Each sum has its count beside it, so that blurring and then dividing gives a mean.
        sums = [openness, np.ones(len(slot)), lamp_share, faces_lamp]
        self._sums = self._on_grid(points, np.column_stack(sums))
        for axis in (0, 1):
            self._blur(axis)
        self._taps = np.asfortranarray(np.dstack([self._position, self._sums]).reshape(-1, 7))

    def at(self, pixels: np.ndarray, points: SurfacePoints) -> tuple[np.ndarray, np.ndarray]:
        """The openness and the share of the lamp, both from 0 to 1, at points of those pixels."""
        rows, columns = self._shape
        x = (pixels[:, 0] / STEP - 0.5).clip(0, columns - 1)
        y = (pixels[:, 1] / STEP - 0.5).clip(0, rows - 1)
        sharpness = self._sharpness(points.position)
        sums = np.full((len(x), 4), 1e-9, np.float32, order="F")
        for (row, row_weight), (column, weight) in product(_nearest(y, rows), _nearest(x, columns)):
            tap = rows_of(self._taps, row * columns + column)
            offset = tap[:, :3] - points.position
            likeness = _nearness(dot(offset, points.normal) * sharpness)
            sums += (row_weight * weight * likeness)[:, None] * tap[:, 3:]
        return sums[:, 0] / sums[:, 1], sums[:, 2] / sums[:, 3]

    def _on_grid(self, points: SurfacePoints, values: np.ndarray) -> np.ndarray:
        grid = np.zeros((*self._shape, values.shape[1]), np.float32)
        grid.reshape(-1, values.shape[1])[points.ray] = values
        return grid

    def _sharpness(self, position: np.ndarray) -> np.ndarray:
        return 1 / (FLATNESS * self._pixel_angle * np.sqrt(dot(position, position)) + 1e-12)

    def _blur(self, axis: int) -> None:
        size = self._shape[axis]
        sharpness = self._sharpness(self._position)
        blurred = np.zeros_like(self._sums)
        for shift, weight in TAPS.items():
            index = np.arange(size) + shift
            # Beyond the border, the nearest point with the same rays stands in.
            index = (index + TILE * (index < 0) - TILE * (index >= size)).clip(0, size - 1)
            offset = self._position.take(index, axis) - self._position
            likeness = _nearness(dot(offset, self._normal) * sharpness)
            blurred += (weight * likeness)[..., None] * self._sums.take(index, axis)
        self._sums = blurred


def _nearest(position: np.ndarray, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The point of the grid before each position and the one after, with their weights."""
    whole = np.floor(position)
    before = whole.astype(np.intp)
    fraction = position - whole
    return [(before, 1 - fraction), (np.minimum(before + 1, count - 1), fraction)]


def _nearness(distance: np.ndarray) -> np.ndarray:
    """1 at 0. It never reaches 0, so that a point with no like neighbour takes the others' mean."""
    return 1 / (1 + np.minimum(np.square(distance * distance), 300))


def _pattern(rays: int) -> np.ndarray:
    """(TILE², rays, 3) unit vectors: a Fibonacci spiral over the sphere, dealt out to the tile."""
    count = TILE**2 * rays
    number = np.arange(count)
    y = 1 - (2 * number + 1) / count
    around = np.sqrt(1 - y**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * number)
    spiral = np.column_stack([around.real, y, around.imag]).astype(np.float32)
    bayer = [0, 8, 2, 10, 12, 4, 14, 6, 3, 11, 1, 9, 15, 7, 13, 5]
    return spiral.reshape(rays, TILE**2, 3).swapaxes(0, 1)[bayer]


def _openness(
    raycaster: Raycaster, starts: np.ndarray, normal: np.ndarray, slot: np.ndarray, reach: float
) -> np.ndarray:
    cosine_weighted = unit(1.01 * normal[:, None] + _pattern(OCCLUSION_RAYS)[slot])
    distance = raycaster.cast(starts[:, None], cosine_weighted).distance
    return np.minimum(distance / reach, 1).reshape(-1, OCCLUSION_RAYS).mean(1)


def _lamp_share(
    raycaster: Raycaster, starts: np.ndarray, slot: np.ndarray, lamp: Lamp
) -> np.ndarray:
    bulb = lamp.position + lamp.radius * _pattern(SHADOW_RAYS)[slot]
    is_lit = raycaster.cast(starts[:, None], bulb - starts[:, None]).distance > 1
    return is_lit.reshape(-1, SHADOW_RAYS).mean(1)
