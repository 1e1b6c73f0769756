"""Reference pictures as users have them: swatches, and unevenly lit objects on a backdrop."""

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from customtex.demo.materials import Material, noise
from training.materials import random_color

SIZE = 64
_DRAWN = 96


def _surface(material: Material, rng: np.random.Generator, skew: float) -> np.ndarray:
    y, x = np.mgrid[:_DRAWN, :_DRAWN] / _DRAWN
    periods = np.exp(rng.uniform(np.log(2.5), np.log(22)))
    u = (x + rng.normal(0, skew) * y) * periods * rng.uniform(0.8, 1.25) + rng.uniform(0, 50)
    v = (y + rng.normal(0, skew) * x) * periods + rng.uniform(0, 50)
    grain = noise(x * rng.uniform(5, 90) + 64 * rng.random(), y * rng.uniform(5, 90)) - 0.5
    return material.color(u, v) * (1 + rng.uniform(0, 0.2) * grain[..., None])


def _light(rng: np.random.Generator, strength: float, patches: float = 1.5) -> np.ndarray:
    y, x = np.mgrid[:_DRAWN, :_DRAWN] / _DRAWN
    return 1 + strength * (
        2 * noise(patches * x + 64 * rng.random(), patches * y + 64 * rng.random())[..., None] - 1
    )


def _backdrop(rng: np.random.Generator) -> np.ndarray:
    kind = rng.random()
    if kind < 0.7:
        return np.full((_DRAWN, _DRAWN, 3), 1 if kind < 0.6 else rng.uniform(0.9, 1))
    if kind < 0.85:
        return np.full(3, rng.uniform(0.3, 0.9)) * _light(rng, 0.5)
    room = 0.8 * rng.uniform(0.8, 1) + 0.2 * random_color(rng) * np.ones((_DRAWN, _DRAWN, 1))
    room[rng.integers(55, 80) :] = 0.4 + 0.4 * random_color(rng)
    for top, left in rng.integers(_DRAWN, size=(rng.integers(4), 2)):  # other things in the room
        room[top : top + rng.integers(5, 22), left : left + rng.integers(5, 16)] = random_color(rng)
    return room * _light(rng, 0.15)


def _object(material: Material, rng: np.random.Generator) -> np.ndarray:
    """A few overlapping panels on legs, from a wardrobe to a table top, each in its own light."""
    panels = Image.new("L", (_DRAWN, _DRAWN))
    draw = ImageDraw.Draw(panels)
    half = rng.uniform((0.18, 0.07), (0.5, 0.48)) * _DRAWN
    centre = _DRAWN / 2 + rng.normal(0, 0.2, 2) * (_DRAWN / 2 - half)
    count = rng.integers(1, 7)
    legs = int(count + 1 if rng.random() < 0.6 else 1)
    for x in rng.uniform(-0.9, 0.9, rng.choice([0, 3, 4])) * half[0] + centre[0]:
        foot = (x + rng.normal(0, 3), centre[1] + half[1] + rng.uniform(4, 28))
        draw.line([(x, centre[1]), foot], legs, int(rng.integers(1, 5)))
    for panel in range(1, count + 1):
        extent = half * rng.uniform(0.3 if panel > 1 else 0.8, 1, 2)
        middle = centre + (half - extent) * rng.uniform(-1, 1, 2)
        if rng.random() < 0.4:
            draw.rounded_rectangle(
                [*(middle - extent), *(middle + extent)], rng.uniform(2, 14), panel
            )
        else:
            corners = middle + extent * (
                np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) + rng.normal(0, 0.18, (4, 2))
            )
            draw.polygon([tuple(corner) for corner in corners], panel)
    index = np.asarray(panels)
    body = (index > 0) & (index <= count)
    light = (
        rng.uniform(0.65, 1.35, count + 2)[index][..., None]
        * _light(rng, 0.35)
        * _light(rng, rng.uniform(0, 0.25), 7)
    )
    light[np.hypot(*np.gradient(index.astype(float))) > 0] *= rng.uniform(0.55, 1.1)  # seams
    picture = _surface(material, rng, 0.12) * light / light[body].mean()
    picture += np.maximum(0, _light(rng, 1, 5) - 1.6) * max(0, rng.uniform(-1.5, 1.5))  # highlights
    picture[index > count] = random_color(rng) * 0.4
    return np.where(index[..., None] > 0, picture, _backdrop(rng))


def reference_picture(material: Material, rng: np.random.Generator) -> np.ndarray:
    """(SIZE, SIZE, 3) uint8."""
    if rng.random() < 0.6:
        picture = _object(material, rng)
    else:
        picture = _surface(material, rng, 0.02) * _light(rng, rng.uniform(0, 0.15))
    picture = gaussian_filter(picture, (rng.uniform(0, 0.8),) * 2 + (0,))
    image = Image.fromarray((picture.clip(0, 1) * 255).round().astype(np.uint8))
    return np.asarray(image.resize((SIZE, SIZE), Image.Resampling.BICUBIC))
