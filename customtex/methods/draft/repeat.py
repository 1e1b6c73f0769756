"""Find the repeat of a regular pattern, such as a chevron or a check, and tile that.

Quilting cannot keep such a pattern in step, and leaves ragged lines across it.
"""

import numpy as np
from scipy import fft, ndimage

from customtex.methods.draft.lighting import LUMA

REGULAR = 0.7
"""The least correlation of a pattern with itself one repeat further on."""
CLEAR = 0.3
"""How far it must fall on the way there. Along a stripe it does not."""
SLANT = np.tan(np.radians(25))
"""Perspective may slant a repeat by so much."""
REACH = 0.6
"""The longest repeat, as a share of the patch."""
LEAST_SIDE = 96


def regular_tile(patch: np.ndarray) -> np.ndarray | None:
    """Whole repeats, set square; None unless the patch repeats both across and down."""
    correlation = _autocorrelation(ndimage.gaussian_filter(patch @ LUMA, 1))  # without its weave
    down = _repeat_down(correlation)
    across = _repeat_down(correlation.T)
    if down is None or across is None:
        return None
    # A repeat across may have slipped down by whole repeats, or the other way round.
    across = across[::-1] - down * round(across[1] / down[0])
    down = down - across * round(down[1] / across[1])
    if not (_falls_on_the_way(correlation, across) and _falls_on_the_way(correlation, down)):
        return None
    cell = _cell(patch, np.column_stack([down, across]))
    rows, columns = -(-LEAST_SIDE // np.array(cell.shape[:2]))
    return np.tile(cell, (rows, columns, 1))


def _autocorrelation(grey: np.ndarray) -> np.ndarray:
    """For each shift, from the middle, the correlation of what then overlaps."""
    grey = grey - grey.mean()
    energy = _correlation(grey**2, np.ones_like(grey)).clip(1e-9)
    whole = _correlation(grey, grey) / np.sqrt(energy * energy[::-1, ::-1])
    top, left = (int((1 - REACH) * side) for side in grey.shape)
    return whole[top : len(whole) - top, left : whole.shape[1] - left]


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """As `scipy.signal.correlate`, whose module adds half a second to every start."""
    height, width = (2 * side - 1 for side in first.shape)
    padded = [fft.next_fast_len(side, real=True) for side in (height, width)]
    spectrum = fft.rfft2(first, padded) * fft.rfft2(second[::-1, ::-1], padded)
    return fft.irfft2(spectrum, padded)[:height, :width]


def _repeat_down(correlation: np.ndarray) -> np.ndarray | None:
    """The shortest shift, in rows and columns, that runs about downwards and changes little."""
    middle = np.array(correlation.shape) // 2
    is_peak = (correlation == ndimage.maximum_filter(correlation, 3)) & (correlation > REGULAR)
    shifts = np.argwhere(np.pad(is_peak[1:-1, 1:-1], 1)) - middle
    shifts = shifts[np.abs(shifts[:, 1]) < SLANT * shifts[:, 0]]
    for shift in sorted(shifts, key=np.linalg.norm):
        if _falls_on_the_way(correlation, shift):
            y, x = middle + shift
            column = correlation[y - 1 : y + 2, x]
            row = correlation[y, x - 1 : x + 2]
            return shift + np.array([_vertex(column), _vertex(row)])
    return None


def _falls_on_the_way(correlation: np.ndarray, shift: np.ndarray) -> bool:
    way = np.array(correlation.shape) // 2 + np.linspace((0, 0), shift, 16)
    values = ndimage.map_coordinates(correlation, way.T, order=1)
    return values.min() < values[-1] - CLEAR


def _vertex(values: np.ndarray) -> float:
    """Where the parabola through three values peaks, from the middle one."""
    before, peak, after = values
    return (after - before) / max(2 * (2 * peak - before - after), 1e-9)


def _cell(patch: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The repeat at the patch's middle, faded into its neighbours. `steps` are its two sides."""
    size = np.linalg.norm(steps, axis=0).round().astype(int)
    middle = (np.array(patch.shape[:2]) - 1) / 2
    # In repeats, from one before the middle to one after it.
    places = np.stack(np.meshgrid(*(np.arange(-n, n) / n for n in size), indexing="ij"), -1)
    points = np.moveaxis(middle + places @ steps.T, -1, 0)
    weight = np.interp(np.abs(places), (0.3, 0.7), (1, 1e-3)).prod(-1)
    weight *= 1e-6 + ndimage.map_coordinates(np.ones(patch.shape[:2]), points, order=0)
    bands = [
        ndimage.map_coordinates(band, points, mode="nearest") for band in np.moveaxis(patch, -1, 0)
    ]
    sums = np.dstack([*bands, np.ones_like(weight)]) * weight[..., None]
    sums = sums.reshape(2, size[0], 2, size[1], 4).sum((0, 2))
    return (sums[..., :3] / sums[..., 3:]).clip(0, 1).astype(np.float32)
