"""Smooth edges and unbroken thin lines, with most rays spent on the few pixels that need them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.ndimage import grey_closing, grey_opening, maximum_filter, minimum_filter

from customtex.render.preview.frame import Frame, rows_of
from customtex.render.shade import to_image

SUBPIXELS = np.array([(-1, -3), (3, -1), (-3, 1), (1, 3)], np.float32) / 8
"""A turned grid: no two share a row or a column."""
FINE_SUBPIXELS = np.float32(1 / 24) * np.array(
    [(-11, -7), (-7, 11), (-5, -1), (-1, 5), (1, -5), (5, 1), (7, -11), (11, 7)], np.float32
)
"""With `SUBPIXELS`, one in each of twelve rows and columns, and as far apart as can be."""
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


def antialiased(
    frame: Frame, sample: Callable[[np.ndarray], Samples], thin_lines: bool = True
) -> Image.Image:
    """`sample` takes (N, 2) positions in pixels.

    Each pixel gets one of its subpixels, and the rest only if it stands out from its neighbours.
    Neighbours start with different ones, so that a thin line is found all along its length.
    The still finer samples for `thin_lines` take nearly as long as all the rest.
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
        middles = rows_of(pixels, chosen)
        more = [sample(middles + offset) for offset in offsets]
        before = rays[chosen]
        after = before + len(more)
        color_sum = before[:, None] * color[chosen] + sum(each.color for each in more)
        light_sum = before * light[chosen] + sum(each.light for each in more)
        color[chosen] = color_sum / after[:, None]
        light[chosen] = light_sum / after
        rays[chosen] = after

    def complete(chosen: np.ndarray) -> None:
        others = first[chosen] + np.arange(1, len(SUBPIXELS))[:, None]
        refine(chosen, SUBPIXELS[others % len(SUBPIXELS)])

    grey = (color @ GREY).reshape(shape)
    complete(_strongest(_edges(grey), EDGE_CONTRAST, MOST_EDGES))
    if thin_lines:
        # A bevel or a moulding can be far thinner than a pixel. Four rays meet it only now and
        # then, which draws it in dashes.
        lines = _strongest(_lines(light.reshape(shape), grey), LINE_CONTRAST, MOST_LINES)
        complete(lines[rays[lines] == 1])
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
