"""Paint a placement into the atlas, a band of rows at a time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from PIL import Image

from customtex.heartbeat import heartbeat
from customtex.layout.atlas import affine_maps
from customtex.layout.record import Layout
from customtex.methods.draft.placement import Placement, Tile
from customtex.scene.record import Scene

BAND = 2**17
"""Texels at once: few enough to stay in the processor's cache."""
THREADS = 2
LEVELS_PER_OCTAVE = 2
LEVELS = 21


def padded(pixels: np.ndarray, by: int, repeats: tuple[bool, bool]) -> np.ndarray:
    across, down = repeats
    pixels = np.pad(pixels, ((0, 0), (by, by), (0, 0)), "wrap" if across else "edge")
    return np.pad(pixels, ((by, by), (0, 0), (0, 0)), "wrap" if down else "edge")


def _mipmap(tile: Tile, level: int) -> np.ndarray:
    """RGBX, filtered down, and with one more texel all round for interpolation to read."""
    height, width = tile.pixels.shape[:2]
    factor = 2 ** (level / LEVELS_PER_OCTAVE)
    margin = min(int(3 * factor) + 1, max(height, width))
    size = max(1, round(width / factor)), max(1, round(height / factor))
    box = margin, margin, margin + width, margin + height
    image = Image.fromarray(padded(tile.pixels, margin, tile.repeats))
    reduced = image.resize(size, Image.Resampling.BICUBIC, box)
    return padded(np.asarray(reduced.convert("RGBX")), 1, tile.repeats)


class Painter:
    """The colour of a placement at any point of an atlas of some size.

    Every tile, at every mipmap level that some face needs, lies in one array of packed texels.
    """

    def __init__(self, scene: Scene, placement: Placement, size: int) -> None:
        is_painted = placement.tile_of >= 0
        self._row_of = is_painted.cumsum() - 1
        painted = replace(scene, faces=scene.faces[is_painted])
        maps = affine_maps(painted, placement.corners[is_painted])
        tile = placement.tile_of[is_painted]
        shapes = np.array([each.pixels.shape[1::-1] for each in placement.tiles])
        repeats = np.array([each.repeats for each in placement.tiles])
        footprint = np.linalg.norm(maps[:, :2] * shapes[tile, None], axis=2).max(1) / size
        level = np.ceil(LEVELS_PER_OCTAVE * np.log2(footprint.clip(1))).clip(0, LEVELS - 1)
        needed, image_of = np.unique(tile * LEVELS + level.astype(int), return_inverse=True)
        images = [_mipmap(placement.tiles[n // LEVELS], n % LEVELS) for n in needed.tolist()]
        sides = np.array([image.shape[1::-1] for image in images]) - 2
        self._texels = np.concatenate([image.view(np.uint32).ravel() for image in images])
        self._starts = np.cumsum([0] + [image.size // 4 for image in images])[image_of]
        columns = [maps.reshape(-1, 6), sides[image_of], repeats[tile]]
        self._table = np.column_stack(columns).astype(np.float32)

    def __call__(
        self, face: np.ndarray, v: np.ndarray, length: np.ndarray, u: np.ndarray
    ) -> np.ndarray:
        """(P, 4) uint8 RGBX, bilinear. All but `u` are by run of texels on one painted face."""
        rows = self._row_of.take(face)
        su, tu, sv, tv, s0, t0, width, height, across, down = self._table.take(rows, axis=0).T

        def each(values: np.ndarray) -> np.ndarray:
            return values.repeat(length)

        x = _wrapped(each(su) * u + each(sv * v + s0), each(across)) * each(width) + 0.5
        y = _wrapped(each(tu) * u + each(tv * v + t0), each(down)) * each(height) + 0.5
        left, rightwards = _whole_and_fraction(x)
        top, downwards = _whole_and_fraction(y)
        stride = each(width.astype(np.int32) + 2)
        index = each(self._starts.take(rows)) + (top * stride + left)
        upper, lower = (
            _mix(self._texels.take(row), self._texels[1:].take(row), rightwards)
            for row in (index, index + stride)
        )
        return _mix(upper, lower, downwards).view(np.uint8).reshape(-1, 4)


def _wrapped(position: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Into [0, 1]. `repeats` is 1 or 0."""
    return (position - np.floor(position) * repeats).clip(0, 1)


def _whole_and_fraction(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fraction is in 256ths."""
    whole = np.floor(position)
    return whole.astype(np.int32), ((position - whole) * 256).astype(np.int32).view(np.uint32)


def _mix(first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Blends packed colours, two channels to a multiplication. `weight` is the second's."""
    lanes = 0x00FF00FF
    rest = 256 - weight
    even = (first & lanes) * rest + (second & lanes) * weight + 0x800080
    green = (first & 0xFF00) * rest + (second & 0xFF00) * weight + 0x8000
    return (even & 0xFF00FF00 | green & 0xFF0000) >> 8


def _runs(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The face, the row and the length of each run of one face along the rows of a band."""
    begins = np.ones(faces.shape, bool)
    begins[:, 1:] = faces[:, 1:] != faces[:, :-1]
    first = np.flatnonzero(begins)
    return faces.ravel()[first], first // faces.shape[1], np.diff(first, append=faces.size)


def paint(
    layout: Layout, placement: Placement, texture: np.ndarray, low_memory: bool = False
) -> np.ndarray:
    """Paints over the texels of `texture` whose faces the placement covers."""
    painted = placement.tile_of >= 0
    if not painted.any():
        return texture
    size = len(texture)
    painter = Painter(layout.scene, placement, size)
    centres = (np.arange(size, dtype=np.float32) + 0.5) / size
    height = max(1, BAND // size)
    u = np.tile(centres, height)

    def paint_band(rows: slice) -> None:
        face, row, length = _runs(layout.faces_at(size, rows))
        chosen = painted.take(face)
        if chosen.any():
            # Most bands are painted whole, and picking texels out takes as long as painting.
            texels = slice(None) if chosen.all() else np.flatnonzero(chosen.repeat(length))
            v = centres[rows][row[chosen]]
            colors = painter(face[chosen], v, length[chosen], u[: length.sum()][texels])
            for band in range(3):  # several times as quick as all at once
                texture[rows, :, band].reshape(-1, copy=False)[texels] = colors[:, band]
        heartbeat()

    with ThreadPoolExecutor(1 if low_memory else THREADS) as pool:
        list(pool.map(paint_band, (slice(top, top + height) for top in range(0, size, height))))
    return texture
