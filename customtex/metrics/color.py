"""`color_error`: how far an instance's mean colour is from that of its reference's foreground."""

import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab


def color_error(first: np.ndarray, second: np.ndarray) -> float:
    """CIEDE2000 between two sRGB colours in [0, 1]."""
    return float(deltaE_ciede2000(rgb2lab(first), rgb2lab(second)))
