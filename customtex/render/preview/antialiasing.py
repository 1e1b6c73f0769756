"""Smooth edges and unbroken thin lines, with most rays spent on the few pixels that need them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.ndimage import grey_closing, grey_opening, maximum_filter, minimum_filter

from customtex.render.preview.frame import Frame
from customtex.render.shade import to_image

SUBPIXELS = np.array([(-1, -3), (3, -1), (-3, 1), (1, 3)], np.float32) / 8
"""A turned grid: no two share a row or a column."""
FINE_SUBPIXELS = (np.outer(np.arange(13), (1, 5)) % 13 - 6).astype(np.float32) / 13
"""A Fibonacci lattice, which covers the pixel evenly from every direction."""
GREY = np.array([0.4, 0.45, 0.15], np.float32)
EDGE_CONTRAST = 0.025
MOST_EDGES = 0.5
"""The share of the pixels that may get all of `SUBPIXELS`."""
LINE_CONTRAST = 0.016
MOST_LINES = 0.25
"""The share of the pixels that may get `FINE_SUBPIXELS` too."""


@dataclass(frozen=True)
class Samples:
    """What is seen at N positions of a picture."""

    color: np.ndarray
    """(N, 3) sRGB in [0, 1]."""
    light: np.ndarray
    """(N,) about the grey that a white surface would have there: shape without texture."""


def antialiased(frame: Frame, sample: Callable[[np.ndarray], Samples]) -> Image.Image:
    """`sample` takes (N, 2) positions in pixels.

    Each pixel gets one of its subpixels, and the rest only if it stands out from its neighbours.
    Neighbours start with different ones, so that a thin line is found all along its length.
    """
    shape = (frame.height, frame.width)
    pixels = frame.grid().reshape(-1, 2)
    first = np.add.outer(np.arange(frame.height), np.arange(frame.width)).ravel()
    seen = sample(pixels + SUBPIXELS[first % len(SUBPIXELS)])
    color = seen.color
    light = seen.light
    rays = np.ones(len(pixels), np.float32)

    def refine(chosen: np.ndarray, offsets: np.ndarray) -> None:
        """Averages in one more sample of each chosen pixel for each row of `offsets`."""
        if not len(chosen):
            return
        middles = pixels[chosen]
        more = [sample(middles + offset) for offset in offsets]
        before = rays[chosen]
        after = before + len(more)
        color_sum = before[:, None] * color[chosen] + sum(each.color for each in more)
        light_sum = before * light[chosen] + sum(each.light for each in more)
        color[chosen] = color_sum / after[:, None]
        light[chosen] = light_sum / after
        rays[chosen] = after

    grey = (color @ GREY).reshape(shape)
    edges = _strongest(_edges(grey), EDGE_CONTRAST, MOST_EDGES)
    others = first[edges] + np.arange(1, len(SUBPIXELS))[:, None]
    refine(edges, SUBPIXELS[others % len(SUBPIXELS)])
    # A bevel or a moulding can be far thinner than a pixel. Four rays meet it only now and then,
    # which draws it in dashes.
    lines = _strongest(_lines(light.reshape(shape), grey), LINE_CONTRAST, MOST_LINES)
    refine(lines, FINE_SUBPIXELS)
    return to_image(color.reshape(*shape, 3))


def _edges(grey: np.ndarray) -> np.ndarray:
    """How far each pixel stands out from its neighbours."""
    contrast = np.maximum(maximum_filter(grey, 3) - grey, grey - minimum_filter(grey, 3))
    return grey_closing(contrast, 3)


def _lines(light: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """The contrast of thin lines, spread over the gaps between their dashes. A step has none."""
    contrast = grey_closing(light, 3) - grey_opening(light, 3)
    contrast *= maximum_filter(grey, 3)  # they hardly show on what is dark
    return grey_closing(maximum_filter(contrast, 3), 5)


def _strongest(contrast: np.ndarray, least: float, share: float) -> np.ndarray:
    """The flat indices of at most that share of the pixels, with more than the least contrast."""
    return np.flatnonzero(contrast > max(least, np.quantile(contrast, 1 - share)))
