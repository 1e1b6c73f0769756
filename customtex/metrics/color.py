"""`color_error`: how far an instance's mean colour is from that of its reference's foreground."""

import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab

from customtex.metrics.subject import Score, Subject


def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """CIEDE2000 between sRGB colours in [0, 1]."""
    return deltaE_ciede2000(rgb2lab(first), rgb2lab(second))


def color_error(subject: Subject) -> Score:
    wanted = [picture.mean_color() for picture in subject.pictures]
    errors = {}
    for instance, slot in enumerate(subject.slots):
        if slot >= 0 and (color := subject.textured.mean_color(instance)) is not None:
            errors[instance] = float(difference(color, wanted[slot]))
    return Score.mean("color_error", errors)
