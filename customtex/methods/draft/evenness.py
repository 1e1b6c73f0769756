"""Even out stripes and checks, so that a patterned cloth counts as one material and not as two."""

import numpy as np
from scipy import ndimage

WORKING_SIZE = 160
WINDOW = 27
"""Pixels at that size: a few periods of a pattern."""
STEP = 0.1
"""The change in any band, from 0 to 1 and across two pixels, that is an edge."""
BUSY = 0.55
"""The share of edge pixels in a window that no border between two materials reaches."""
MOST = 0.6
"""The share of an object that an all-over pattern covers."""


def evened(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(H, W, 3) sRGB in [0, 1], with the local mean in place of each bold pattern within `mask`."""
    step = _step(mask)
    small = pixels[::step, ::step].astype(np.float32)
    inside = mask[::step, ::step]
    broad = _patterned(_edge_density(small.mean(-1, keepdims=True), inside), BUSY)
    # A change of hue alone is as often a border, unless the whole object is full of them.
    if broad.sum() < MOST * inside.sum():
        in_color = _edge_density(small, inside)
        if _is_all_over(in_color, inside):
            broad = _patterned(in_color, BUSY / 2)  # its quieter stretches too
    if not broad.any():
        return pixels

    def enlarged(values: np.ndarray) -> np.ndarray:
        return values.repeat(step, 0).repeat(step, 1)[: mask.shape[0], : mask.shape[1]]

    patterned = enlarged(ndimage.maximum_filter(broad, 5))
    return np.where(patterned[..., None], enlarged(_local_mean(small, broad)), pixels)


def is_patterned_all_over(pixels: np.ndarray, mask: np.ndarray) -> bool:
    step = _step(mask)
    mask = mask[::step, ::step]
    return _is_all_over(_edge_density(pixels[::step, ::step], mask), mask)


def _is_all_over(density: np.ndarray, mask: np.ndarray) -> bool:
    return bool(_patterned(density, BUSY).sum() > MOST * mask.sum())


def _step(mask: np.ndarray) -> int:
    return 1 + (max(mask.shape) - 1) // WORKING_SIZE


def _edge_density(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The share of edge pixels round each pixel; 0 outside the mask."""
    inside = ndimage.minimum_filter(mask, 3)
    edges = inside & (ndimage.morphological_gradient(pixels, (3, 3, 1)).max(-1) > STEP)
    return _local_mean(edges[..., None], inside)[..., 0] * inside


def _patterned(density: np.ndarray, busy: float) -> np.ndarray:
    # Rails and legs are all edge, and too thin to have a pattern.
    return ndimage.grey_opening(density > busy, WINDOW // 2)


def _local_mean(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    weighted = np.dstack([values * mask[..., None], mask]).astype(np.float32)
    sums = ndimage.uniform_filter(weighted, WINDOW, axes=(0, 1))
    return sums[..., :-1] / np.maximum(sums[..., -1:], 1e-4)
