"""A material's grain or pattern, found in a picture and made into a tile."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage

from customtex.methods.draft.lighting import LUMA, without_lighting
from customtex.methods.draft.repeat import regular_tile
from customtex.methods.draft.tiling import grain, mottle, quilt, tileable
from customtex.methods.draft.window import choose_window

WORKING_SIZE = 256
FAINT = 0.008
"""The contrast, as a share of the brightness, below which a surface is plain."""
STREAKY = 0.6
GRAINY = 0.5
"""How well slopes must agree in direction to be streaks: in a swatch, and on an object."""


@dataclass(frozen=True)
class Pattern:
    """A tile that repeats without a seam. Its pixels are as large as those of its picture."""

    tile: np.ndarray
    """uint8 (H, W, 3)."""
    streaks: complex = 0
    """1 for a grain that runs level, 1j for one that runs upright, else 0."""
    bold: bool = False
    """Whether it has colours of its own, as stripes do, and not only a grain."""

    @classmethod
    def plain(cls, color: np.ndarray) -> Self:
        return cls(_with_mean(np.ones((1, 1, 3)), color))

    @classmethod
    def from_swatch(cls, pixels: np.ndarray) -> Self:
        """From (H, W, 3) sRGB in [0, 1] that shows nothing else."""
        tile = _with_mean(tileable(without_lighting(pixels)), pixels.mean((0, 1)))
        direction = _direction(pixels[:512, :512]) if min(pixels.shape[:2]) > 8 else 0
        # Stripes keep the way that they have in the swatch. Only a quiet grain may be turned.
        if abs(direction) <= STREAKY or (pixels @ LUMA).std() > 0.1:
            return cls(tile)
        return cls(tile, streaks=1j if direction.real > 0 else 1)

    @classmethod
    def from_surface(cls, pixels: np.ndarray, mask: np.ndarray, color: np.ndarray) -> Self:
        """From a typical patch within `mask`. Unless the pattern is bold, it gets `color`."""
        found = _best_patch(pixels, mask, color)
        if found is None:
            return cls.plain(color)
        patch, bold = found
        if bold:
            tile = regular_tile(patch)
            if tile is None:
                tile = tileable(quilt(patch))
            return cls(_with_mean(tile, pixels[mask].mean(0)), bold=True)
        patch = _without_folds(patch)
        direction = _direction(patch)
        if patch.std((0, 1)).max() < FAINT * (patch.mean() + 0.1):
            return cls.plain(color)
        if abs(direction) <= GRAINY:
            return cls(_with_mean(mottle(patch), color))
        if direction.real > 0:
            return cls(_with_mean(np.rot90(grain(np.rot90(patch)), -1), color), streaks=1j)
        return cls(_with_mean(grain(patch), color), streaks=1)


def _with_mean(tile: np.ndarray, color: np.ndarray) -> np.ndarray:
    """As uint8."""
    for _ in range(2):  # twice, because clipping takes some of it back
        gain = color / np.maximum(tile.mean((0, 1), dtype=float), 1e-6)
        tile = (tile * gain.astype(np.float32)).clip(0, 1)
    return (tile * 255).round().astype(np.uint8)


def _direction(patch: np.ndarray) -> complex:
    """Twice the angle of its slopes; of length 1 if they all agree."""
    down, across = np.gradient(ndimage.gaussian_filter(patch @ LUMA, 1))
    doubled = np.square(across + 1j * down)
    return doubled.sum() / (np.abs(doubled).sum() + 1e-12)


def _straightened(patch: np.ndarray) -> np.ndarray:
    """Perspective slants stripes and grain. Turn them level or upright, whichever is nearer."""
    direction = _direction(patch)
    turn = np.angle(direction**2) / 4
    if abs(direction) <= GRAINY or abs(turn) < 0.02:
        return patch
    margin = 1 + int(len(patch) / 2 * (1 - 1 / (np.cos(turn) + abs(np.sin(turn)))))
    turned = ndimage.rotate(patch, np.degrees(turn), reshape=False, mode="nearest")
    return turned[margin:-margin, margin:-margin].clip(0, 1)


def _without_folds(patch: np.ndarray) -> np.ndarray:
    """In a quiet patch, what is broad and faint is shading, and would repeat as ripples."""
    broad = ndimage.gaussian_filter(patch @ LUMA + 0.02, len(patch) / 9)
    return (patch * (broad.mean() / broad)[..., None]).astype(np.float32)


def _best_patch(
    pixels: np.ndarray, mask: np.ndarray, color: np.ndarray
) -> tuple[np.ndarray, bool] | None:
    """A large, typical square with no crease or handle, and whether its pattern is bold.

    None if the mask has no room for one, as on wirework.
    """
    left, top, right, bottom = Image.fromarray(mask).getbbox() or (0, 0, 1, 1)
    pixels = pixels[top:bottom, left:right]
    step = 1 + (max(pixels.shape[:2]) - 1) // WORKING_SIZE
    mask = ndimage.minimum_filter(mask[top:bottom, left:right], step)[::step, ::step]
    inset = ndimage.distance_transform_cdt(np.pad(mask, 1))[1:-1, 1:-1]
    if inset.max() < 6:
        return None
    small = Image.fromarray((pixels * 255).round().astype(np.uint8)).reduce(step)
    (rows, columns), bold = choose_window(np.asarray(small, np.float32) / 255, inset, color)
    patch = pixels[rows.start * step : rows.stop * step, columns.start * step : columns.stop * step]
    return _straightened(without_lighting(patch)), bold
