"""Simple statistics of a patch of albedo, and the kinds of material that they suggest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.color import rgb2lab

LEAST_SIDE = 16
"""A smaller patch tells only its colour."""
PLAIN = 0.4
"""The contrast below which a patch has no pattern."""


@dataclass(frozen=True)
class Appearance:
    """A patch's colour and pattern. Lightness and colour are CIELAB's."""

    color: np.ndarray
    """The mean L, a and b."""
    contrast: float = 0
    """The standard deviation of lightness."""
    color_spread: float = 0
    """That of a and b."""
    grain: float = 0
    """From 0 to 1: how much its edges run one way."""
    squareness: float = 0
    """From 0 to 1: how much they run along two directions at right angles."""
    busyness: float = 1
    """The median gradient over the root mean square: near 0 for a few lines on a flat ground."""
    fineness: float = 0
    """From 0 to 1: the share of its contrast that is only a few pixels wide."""
    has_pale_lines: bool = False
    """Whether its thin features are lighter than their ground."""

    @classmethod
    def of(cls, patch: np.ndarray) -> Self:
        """`patch` is uint8 (H, W, 3) sRGB."""
        if (patch == patch[0]).all() and (patch[0] == patch[0, 0]).all():
            return cls(rgb2lab(patch[0, 0]))
        # Single precision, and a plane for each channel, make this twice as quick.
        lab = np.moveaxis(rgb2lab(patch / np.float32(255)), -1, 0).copy()
        color = lab.mean((1, 2), dtype=float)
        lightness = lab[0]
        if min(lightness.shape) < LEAST_SIDE or lightness.std() < PLAIN:
            return cls(color)
        down, across = np.gradient(lightness)
        gradient = across + 1j * down  # a power of it multiplies its angle
        energy = np.abs(gradient) ** 2 + 1e-12
        detail = lightness - gaussian_filter(lightness, 3)
        return cls(
            color=color,
            contrast=lightness.std(),
            color_spread=np.sqrt(lab[1:].var((1, 2)).sum()),
            grain=np.abs((gradient**2).mean()) / energy.mean(),
            squareness=np.abs((gradient**4 / energy).mean()) / energy.mean(),
            busyness=np.sqrt(np.median(energy) / energy.mean()),
            fineness=detail.std() / lightness.std(),
            has_pale_lines=bool((detail * detail**2).mean() > 0),
        )

    @property
    def lightness(self) -> float:
        return self.color[0]

    @property
    def chroma(self) -> float:
        return np.hypot(self.color[1], self.color[2])

    @property
    def hue(self) -> float:
        """Degrees: red is near 30 and yellow near 95."""
        return np.degrees(np.arctan2(self.color[2], self.color[1]))

    @property
    def is_warm(self) -> bool:
        """Whether it has the colour of wood, brass or copper."""
        return self.chroma > 14 and 35 < self.hue < 95


def _is_wood(look: Appearance) -> bool:
    has_grain = look.grain > 0.2 or look.squareness > 0.25
    return look.is_warm and has_grain and look.color_spread < 10 and look.contrast < 9


def _is_tile(look: Appearance) -> bool:
    has_joints = look.busyness < 0.3 or look.squareness > 0.4
    return has_joints and look.contrast > 2 and look.grain < 0.3 and look.color_spread < 3


def _is_brick(look: Appearance) -> bool:
    return look.squareness > 0.35 and 0.2 < look.grain < 0.65 and look.contrast > 7


def _is_stone(look: Appearance) -> bool:
    is_mottled = look.contrast > 2.5 and look.fineness < 0.85 and look.busyness > 0.3
    return is_mottled and look.chroma < 8 and look.color_spread < 5 and look.squareness < 0.3


def _is_marble(look: Appearance) -> bool:
    has_veins = look.grain > 0.15 or look.busyness < 0.62
    return _is_stone(look) and has_veins


def _is_plaster(look: Appearance) -> bool:
    is_cloudy = 0 < look.contrast <= 2.5 and look.fineness < 0.85 and look.squareness < 0.25
    return is_cloudy and not look.is_warm


def _is_cloth(look: Appearance) -> bool:
    return not look.is_warm and (look.fineness > 0.85 or look.color_spread > 10)


LOOKS_LIKE: dict[str, Callable[[Appearance], bool]] = {
    "wood": _is_wood,
    "tile": _is_tile,
    "brick": _is_brick,
    "marble": _is_marble,
    "stone": _is_stone,
    "plaster": _is_plaster,
    "cloth": _is_cloth,
}
"""Tried in this order. Other kinds cannot be told from so little."""
