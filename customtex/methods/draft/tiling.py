"""Make a picture larger, by quilting or as noise, and make it repeat without a seam."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from customtex.methods.draft.lighting import LUMA

BLOCKS = 5
"""Along each side of a quilt."""
CANDIDATES = 12
"""Along each side of the patch."""
GRAIN_OCTAVES = {1: 1, 2.5: 1, 6: 1.0}
"""Enlargements at which a patch is drawn, and how strongly. A small one shows only the finest."""
MOTTLE_OCTAVES = {1: 1, 3.5: 0.6}
GRAIN_SIZE = 512
MOTTLE_SIZE = 256
GRAIN_LENGTH = 4
"""How much streaks are drawn out, as a patch cuts them short."""
GRAIN_CONTRAST = 0.05


def _join(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Of two overlapping strips, `old` on the left of their cheapest seam and `new` on its right.

    The seam ends in the column where it starts, so that a strip which wraps round still does.
    """
    cost = np.square(old - new).sum(-1)
    width = old.shape[1]
    feather = max(1.0, width / 16)
    cost += 1e3 * (np.abs(np.arange(width) - (width - 1) / 2) > width / 2 - feather)
    start = (cost[0] + cost[-1]).argmin()
    total = np.full((len(cost), width + 2), np.inf)
    total[0, start + 1] = 0
    for row in range(1, len(cost)):
        above = total[row - 1]
        total[row, 1:-1] = cost[row] + np.minimum(np.minimum(above[:-2], above[2:]), above[1:-1])
    seam = np.full(len(cost), start)
    for row in range(len(cost) - 2, -1, -1):
        seam[row] = seam[row + 1] - 1 + total[row, seam[row + 1] : seam[row + 1] + 3].argmin()
    share = (0.5 + (np.arange(width) - seam[:, None]) / (2 * feather)).clip(0, 1)
    return old + (new - old) * share[..., None].astype(np.float32)


def wrap_across(pixels: np.ndarray) -> np.ndarray:
    """The picture, cut so that its right edge runs into its left."""
    width = pixels.shape[1]
    if width < 8:
        return pixels
    columns = pixels[:: 1 + len(pixels) // 256].swapaxes(0, 1).reshape(width, -1).astype(float)
    power = np.square(columns).sum(1)
    unlike = np.maximum(power[:, None] + power - 2 * columns @ columns.T, 0)
    overlaps = np.arange(max(2, width // 12), width // 2 + 1)
    costs = np.array([unlike.diagonal(width - overlap).mean() for overlap in overlaps])
    # A regular pattern is cut at a whole number of periods, even if its edges happen to meet.
    regular = costs.min() < 0.1 * unlike.mean()
    if not regular and unlike[0, -1] <= 1.5 * np.quantile(unlike.diagonal(1), 0.98):
        return pixels
    if regular:  # a short overlap may also match by lying within one stripe
        overlap = overlaps[costs <= costs.min() + 1e-3 * unlike.mean()][-1]
    else:
        overlap = overlaps[(costs * (1 + overlaps / width)).argmin()]
    return np.hstack(
        [_join(pixels[:, -overlap:], pixels[:, :overlap]), pixels[:, overlap:-overlap]]
    )


def tileable(pixels: np.ndarray) -> np.ndarray:
    """The picture as it is if it already tiles; else with its opposite edges overlapped."""
    return wrap_across(wrap_across(pixels).swapaxes(0, 1)).swapaxes(0, 1)


def quilt(patch: np.ndarray) -> np.ndarray:
    """Efros and Freeman's: three times as wide and high, from blocks that agree where they meet."""
    block = int(0.6 * min(patch.shape[:2]))
    if block < 6:
        return patch
    overlap = block // 3
    step = block - overlap
    rng = np.random.default_rng(0)
    stride = 1 + (len(patch) - block) // CANDIDATES
    windows = sliding_window_view(patch, (block, block, 3))[::stride, ::stride]
    blocks = windows.reshape(-1, block, block, 3)
    lefts = blocks[:, :, :overlap].reshape(len(blocks), -1)
    tops = blocks[:, :overlap].reshape(len(blocks), -1)
    canvas = np.zeros((BLOCKS * step + overlap,) * 2 + (3,), np.float32)
    for row, column in np.ndindex(BLOCKS, BLOCKS):
        old = canvas[row * step : row * step + block, column * step : column * step + block]
        misfit = np.zeros(len(blocks))
        if column:
            misfit += np.square(lefts - old[:, :overlap].ravel()).sum(1)
        if row:
            misfit += np.square(tops - old[:overlap].ravel()).sum(1)
        new = blocks[rng.choice(np.flatnonzero(misfit <= 1.2 * misfit.min()))].copy()
        if column:
            new[:, :overlap] = _join(old[:, :overlap], new[:, :overlap])
        if row:
            new[:overlap] = _join(*(s[:overlap].swapaxes(0, 1) for s in (old, new))).swapaxes(0, 1)
        old[:] = new
    return canvas


def grain(patch: np.ndarray) -> np.ndarray:
    """From level streaks. Quilted from a few of them, wood would look like corduroy."""
    side = min(GRAIN_SIZE, 16 * len(patch))
    return _noise_like(patch, side, GRAIN_OCTAVES, GRAIN_LENGTH)


def mottle(patch: np.ndarray) -> np.ndarray:
    """From a quiet patch with no direction. In a quilt, its few specks would recur as a lattice."""
    side = min(MOTTLE_SIZE, 8 * len(patch))
    return _noise_like(patch, side, MOTTLE_OCTAVES, length=1)


def _noise_like(
    patch: np.ndarray, side: int, octaves: dict[float, float], length: float
) -> np.ndarray:
    """Noise with the patch's spectrum (Galerne's random phases), drawn out across. It tiles."""
    rng = np.random.default_rng(0)
    mean = patch.mean((0, 1))
    side = fft.next_fast_len(max(2 * len(patch), side), real=True)
    usual = 2 * np.median(np.abs(patch - mean))  # a moulding is a few strong lines, and no grain
    detail = (patch - mean).clip(-usual, usual)
    # Colour that does not go with lightness is mostly JPEG's noise, and would become blotches.
    grey = detail @ LUMA
    tint = grey.ravel() @ detail.reshape(-1, 3) / (np.square(grey).sum() + 1e-12)
    spectrum = np.zeros((side, side // 2 + 1), np.complex64)
    for zoom, strength in octaves.items():
        if zoom * len(patch) >= side:
            break
        longer = min(length * zoom, side / patch.shape[1])
        sample = ndimage.zoom(grey, (zoom, longer), order=1)
        window = np.outer(*(np.hanning(n + 2)[1:-1] for n in sample.shape))
        sample = (sample * window * strength / np.linalg.norm(window)).astype(np.float32)
        phases = fft.rfft2(rng.standard_normal((side, side), np.float32))
        spectrum += fft.rfft2(sample, (side, side)) * phases
    noise = fft.irfft2(spectrum, (side, side))[..., None] * tint
    return (mean + noise / max(1, noise.std() / GRAIN_CONTRAST)).clip(0, 1).astype(np.float32)
