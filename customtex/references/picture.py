"""A reference picture, and the part of it that shows the object."""

import io
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from PIL import Image, ImageCms, ImageOps
from scipy import ndimage
from upath import UPath

from customtex.settings import InputError

MAX_PIXELS = 170_000_000
LONGEST_SIDE = 1024
"""No model reads more, and a camera's full size would only cost time."""


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    """RGB. What was transparent, or outside a given mask, is white."""
    foreground: np.ndarray
    """(height, width) bool."""

    def mean_color(self) -> np.ndarray:
        """sRGB in [0, 1]."""
        return np.asarray(self.image)[self.foreground].mean(0) / 255

    def object_on_white(self) -> Image.Image:
        """The foreground alone, cropped."""
        mask = Image.fromarray(self.foreground)
        return Image.composite(self.image, Image.new("RGB", mask.size, "white"), mask).crop(
            mask.getbbox()
        )


def _open(path: UPath) -> Image.Image:
    """RGBA in sRGB, the right way up."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image: Image.Image = Image.open(io.BytesIO(path.read_bytes()))
        if image.width * image.height > MAX_PIXELS:
            raise InputError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels")
        image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))
        ImageOps.exif_transpose(image, in_place=True)
    except Image.UnidentifiedImageError:
        raise InputError(f"{path} is not a picture") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read picture {path}: {error}") from error
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # convert() would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode != "CMYK":
        image = image.convert("RGBA")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if profile:
        # As viewers do, go without a profile that is damaged or is for another kind of picture.
        with suppress(ImageCms.PyCMSError):
            mode, srgb = image.mode.replace("CMYK", "RGB"), ImageCms.createProfile("sRGB")
            source = cast(Any, io.BytesIO(profile))
            image = ImageCms.profileToProfile(image, source, srgb, outputMode=mode) or image
    return image.convert("RGBA")


def read_picture(path: UPath, mask: UPath | None = None) -> Picture:
    """The foreground is the mask if there is one, else the opaque part, else `find_foreground`."""
    image = _open(path)
    if mask is not None:
        drawn = _open(mask).resize(image.size)
        alpha = drawn.getchannel("A")
        image.putalpha(alpha if np.asarray(alpha).min() < 128 else drawn.convert("L"))
    opaque = np.asarray(image.getchannel("A")) >= 128
    if not opaque.any():
        raise InputError(f"nothing of {path} is left by {mask or 'its transparency'}")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return Picture(flat, find_foreground(flat) if mask is None and opaque.all() else opaque)


def find_foreground(image: Image.Image) -> np.ndarray:
    """One object on a plain or graded grey or white backdrop; anything else is all foreground."""
    pixels = np.asarray(ImageOps.contain(image, (256, 256))) / 255
    everything = np.ones(image.size[::-1], bool)
    if min(pixels.shape[:2]) < 8:
        return everything
    border = np.pad(np.zeros(np.subtract(pixels.shape[:2], 2), bool), 1, constant_values=True)
    like_border = np.abs(pixels - np.median(pixels[border], 0)).max(-1) < 0.035
    plain = like_border[border].mean() > 0.6
    slope = ndimage.gaussian_gradient_magnitude(pixels, 1, axes=(0, 1)).max(-1)
    smooth = slope < (0.006 if plain else 0.012)
    candidate = (like_border if plain else smooth) & (np.ptp(pixels, axis=-1) < 0.08)
    backdrop = ndimage.binary_propagation(candidate & border, mask=candidate)
    if backdrop[border].mean() < 0.6:
        return everything
    blobs, _ = ndimage.label(~backdrop)
    sizes = np.bincount(blobs[blobs > 0], minlength=1)
    # A pattern on a plain ground leaves many blobs, or one of thin lines and more of the ground.
    if sizes.max() < max(0.8 * sizes.sum(), 0.01 * blobs.size):
        return everything
    body = ndimage.binary_erosion(blobs == sizes.argmax(), iterations=1 if plain else 3)
    if (body & ~(like_border & smooth)).sum() < 0.4 * sizes.max():
        return everything
    # Backdrop also shows between legs and rails. Small gaps are more likely the object's pattern.
    gaps, _ = ndimage.label(body & like_border & smooth & plain)
    rest = body & ~((gaps > 0) & (np.bincount(gaps.ravel())[gaps] > 0.01 * body.sum()))
    if rest.sum() > 0.8 * body.sum():
        body = rest
    return np.asarray(Image.fromarray(body).resize(image.size, Image.Resampling.NEAREST))
