"""Tell a photograph of a whole wall, with a dado or panels, from a swatch of its covering."""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab

SIZE = 192
RAIL = 3.0
"""The least step across a level line, in Lab."""
BARE = 0.36
"""The least share of the height that lies between two lines. Courses and boards are closer."""


def shows_whole_wall(image: Image.Image) -> bool:
    """Whether level lines cross the picture, and divide it into bands that do not repeat."""
    if min(image.size) < 32:
        return False
    lab = rgb2lab(np.asarray(image.resize((SIZE, SIZE), Image.Resampling.BOX)))
    if (np.median(lab[[0, -1], :, 0], axis=1) > 98).all():  # a wide object on a white backdrop
        return False
    steps = np.linalg.norm(np.median(lab[2:] - lab[:-2], axis=1), axis=-1)
    height = max(RAIL, 0.2 * steps.max(), 5 * np.median(steps))
    # As `scipy.signal.find_peaks`, whose module adds half a second to every start.
    is_peak = (steps == ndimage.maximum_filter1d(steps, 5)) & (steps >= height)
    peaks = np.flatnonzero(is_peak[1:-1] & (steps[1:-1] > steps[:-2])) + 1
    rails = (peaks + 1.5) / SIZE
    # Panels' mouldings stop short, and so do a pictured object's edges. A dado runs right across.
    changes = ndimage.maximum_filter1d(np.linalg.norm(lab[2:] - lab[:-2], axis=-1), 3, axis=0)
    across = np.quantile(changes[peaks], 0.05, axis=1) > 0.4 * steps[peaks]
    inner = rails[across & (rails > 0.12) & (rails < 0.88)]
    gaps = np.diff([0, *rails, 1])
    if not len(inner) or gaps.max() < BARE:
        return False
    # Two rows of tiles also have a line, but the same lies above and below it.
    profile = ndimage.gaussian_filter1d(lab.mean(1), 1, axis=0)
    spread = np.square(profile - profile.mean(0)).mean()
    shifts = range(SIZE // 4, int(0.55 * SIZE))
    unlike = min(np.square(profile[shift:] - profile[:-shift]).mean() for shift in shifts)
    return bool(unlike > 0.15 * spread)
