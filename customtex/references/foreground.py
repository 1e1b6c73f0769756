"""Which part of a picture is the object: cut from a studio's backdrop, or found in a room."""

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage
from skimage.color import rgb2lab


def find_foreground(image: Image.Image) -> np.ndarray:
    """(height, width) bool. A swatch, and anything not understood, is all foreground."""
    pixels = np.asarray(ImageOps.contain(image, (256, 256))) / 255
    body = None
    if min(pixels.shape[:2]) >= 8:
        body = _on_backdrop(pixels)
        body = _in_room(pixels) if body is None else body
    if body is None or body.mean() > 0.9:
        return np.ones(image.size[::-1], bool)
    return np.asarray(Image.fromarray(body).resize(image.size, Image.Resampling.NEAREST))


def _border(pixels: np.ndarray, width: int = 1) -> np.ndarray:
    inner = np.zeros(np.subtract(pixels.shape[:2], 2 * width), bool)
    return np.pad(inner, width, constant_values=True)


def _largest(mask: np.ndarray, share: float) -> np.ndarray | None:
    """The largest blob, if it has that share of them all. A pattern has many."""
    blobs, _ = ndimage.label(mask)
    sizes = np.bincount(blobs[blobs > 0], minlength=1)
    if sizes.max() < max(share * sizes.sum(), 0.01 * blobs.size):
        return None
    return blobs == sizes.argmax()


def _on_backdrop(pixels: np.ndarray) -> np.ndarray | None:
    """One object on a plain or graded grey or white."""
    border = _border(pixels)
    like_border = np.abs(pixels - np.median(pixels[border], 0)).max(-1) < 0.035
    plain = like_border[border].mean() > 0.6
    slope = ndimage.gaussian_gradient_magnitude(pixels, 1, axes=(0, 1)).max(-1)
    smooth, chroma = slope < (0.006 if plain else 0.012), np.ptp(pixels, axis=-1)
    candidate = (like_border if plain else smooth) & (chroma < 0.08)
    backdrop = ndimage.binary_propagation(candidate & border, mask=candidate)
    if backdrop[border].mean() < 0.6 or (blob := _largest(~backdrop, 0.8)) is None:
        return None
    body = ndimage.binary_erosion(blob, iterations=1 if plain else 3)
    if (body & ~(like_border & smooth)).sum() < 0.4 * blob.sum():  # thin lines on a plain ground
        return None
    # Backdrop also shows between legs and rails. Small gaps are more likely the object's pattern.
    gaps, _ = ndimage.label(body & like_border & plain)
    wide = (gaps > 0) & (np.bincount(gaps.ravel())[gaps] > 0.01 * body.sum())
    if (body & ~wide).sum() > 0.8 * body.sum():
        body &= ~wide
    # A soft, pale grey that runs into the backdrop is a shadow, unless the object is like that.
    pale = (chroma < 0.04) & (pixels.min(-1) > 0.55)
    shadow = ndimage.binary_propagation(~body, mask=~body | (pale & (slope < 0.015)))
    rest = body & ~(pale & ndimage.binary_dilation(shadow, iterations=3))
    return rest if rest.sum() > 0.5 * body.sum() and pale[rest].mean() < 0.25 else body


def _in_room(pixels: np.ndarray) -> np.ndarray | None:
    """One colourful thing amid light, neutral walls and floors."""
    lab, border = rgb2lab(pixels), _border(pixels, max(1, min(pixels.shape[:2]) // 12))
    lightness, chroma = lab[..., 0], np.hypot(lab[..., 1], lab[..., 2])
    if np.median(lightness[border]) < 55 or np.median(chroma[border]) > 14:
        return None
    apart = np.linalg.norm(lab[..., 1:] - np.median(lab[border][:, 1:], 0), axis=-1) > 11
    apart &= (lab[..., 2] < 0) | (chroma > 24)  # beige is a floor, or a wall in the sun
    # Closing joins the stripes of a pattern; opening drops leaves and picture frames.
    reach = max(pixels.shape[:2]) // 6
    closed = ndimage.grey_closing(ndimage.grey_opening(apart, 3), reach, mode="constant")
    joined = ndimage.grey_opening(closed | apart, reach // 4 + 1)
    blob = _largest(joined, 0.6)
    if blob is None or not 0.05 < blob.mean() < 0.6:
        return None
    rows, columns = np.nonzero(blob)
    # A stripe of a swatch crosses the picture; a thing stands about its middle.
    crosses = max(np.ptp(rows) / blob.shape[0], np.ptp(columns) / blob.shape[1]) > 0.95
    central = abs(columns.mean() / blob.shape[1] - 0.5) < 0.2 and rows.mean() > 0.3 * len(blob)
    return blob if central and not crosses else None
