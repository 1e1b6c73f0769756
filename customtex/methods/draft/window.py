"""Choose the square of a picture that shows its material best."""

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab

BOLD = 5.0
"""The contrast, in Lab units, from which a surface counts as patterned."""
HUE_FIRST = np.array([0.4, 1, 1], np.float32)
"""Scales Lab, since shading changes lightness much more than it does hue."""
WINDOWS = 24
"""Tried at each size."""

Window = tuple[slice, slice]


def _windows(inset: np.ndarray, *halves: int) -> list[Window]:
    """Squares of these half sides, or as large as fit, spread over the mask."""
    windows = []
    for half in sorted({min(half, int(0.8 * inset.max()) - 1) for half in halves}):
        centres = np.argwhere(inset > half + 1)
        for y, x in centres[:: 1 + len(centres) // WINDOWS]:
            windows.append((slice(y - half, y + half + 1), slice(x - half, x + half + 1)))
    return windows


def choose_window(pixels: np.ndarray, inset: np.ndarray, color: np.ndarray) -> tuple[Window, bool]:
    """Also says whether the pattern is bold. `inset` is each pixel's depth within the mask."""
    # Legs, rails and the outline's halo are thinner than the body.
    reach = max(2, inset.max() // 4)
    body = ndimage.maximum_filter(inset > reach, 2 * reach - 1)
    lab = rgb2lab(pixels) * HUE_FIRST

    # Stripes and checks give every large window two colours. Shading and creases do not.
    sums = ndimage.uniform_filter(np.dstack([lab, body]) * body[..., None], 41, axes=(0, 1))
    relief = np.linalg.norm(lab - sums[..., :3] / np.maximum(sums[..., 3:], 1e-6), axis=-1)
    contrasts = [np.median(relief[window]) for window in _windows(inset, 20)]
    if np.quantile(contrasts, 0.2) > BOLD:
        surface = _Surface(pixels, lab, lab[body].mean(0), body)
        best = min(_windows(inset, 32), key=surface.cost)
        # A window can also lie within one panel of a surface in two tones, and hold no pattern.
        return best, bool(np.linalg.norm(lab[best].std((0, 1))) > BOLD / 2)

    # The mask may hold other materials too, such as the mattress of a wooden bed.
    wanted = rgb2lab(color) * HUE_FIRST
    unlike = np.linalg.norm(lab - wanted, axis=-1)
    surface = _Surface(pixels, lab, wanted, body & (unlike <= np.median(unlike[body])))
    return min(_windows(inset, 30, 22, 16, 12, 9), key=surface.quiet_cost), False


class _Surface:
    """Judges how badly a window would stand for the `typical` pixels of a picture."""

    def __init__(
        self, pixels: np.ndarray, lab: np.ndarray, color: np.ndarray, typical: np.ndarray
    ) -> None:
        self._offsets = lab - color
        level = np.log(pixels + 0.1)
        thirds = np.full(3, 1 / 3, np.float32)  # quicker than a mean along a short axis
        self._detail = np.abs(level - ndimage.uniform_filter(level, 5, axes=(0, 1))) @ thirds
        down, across = np.gradient(ndimage.gaussian_filter(level, 0.85, axes=(0, 1)), axis=(0, 1))
        self._edges = np.sqrt(down * down + across * across) @ thirds
        self._usual_detail = np.median(self._detail[typical])
        self._usual_edges = np.median(self._edges[typical])

    def cost(self, window: Window) -> float:
        """Least for a large window of the right colour, with no crease or handle."""
        measures = [
            (self._detail[window], self._usual_detail),
            (self._edges[window], self._usual_edges),
        ]
        peaks = sum(
            np.log((values.max() + 0.02) / (min(values.mean(), usual) + 0.02))
            for values, usual in measures
        )
        return peaks + self._oddness(window) / 10 - 0.5 * np.log(self._edges[window].size)

    def quiet_cost(self, window: Window) -> float:
        """For a grain or a nap, which the smoothest window would miss."""
        blankness = np.log((self._usual_detail + 0.002) / (self._detail[window].mean() + 0.002))
        # A few strong lines are piping or mouldings, and would be drawn out into a false grain.
        edges = self._edges[window]
        lines = 0.2 + np.log((edges.std() + 0.004) / (np.median(edges) + 0.004))
        faults = self._oddness(window) / 7 + 1.5 * max(0, blankness) + 2 * max(0, lines)
        return self.cost(window) + faults

    def _oddness(self, window: Window) -> float:
        mean = self._offsets[window].sum(0).sum(0) / self._edges[window].size
        return float(np.linalg.norm(mean))
