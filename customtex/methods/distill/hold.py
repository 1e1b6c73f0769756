"""`hold_colors`: the priors add detail, and hues and broad colours stay the base texture's.

A patch is what one connected piece of one region has in a cube of the room. The cubes lie
elsewhere for each camera, so that their sides leave no mark.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from customtex.layout.charts import islands
from customtex.render.camera import Camera
from customtex.render.raycast import View
from customtex.scene.record import Scene
from customtex.scene.rows import distinct_rows

CUBE_METRES = 1.0
"""Smaller cubes, or a tighter tolerance, would hold a bold pattern in place too."""
SLOTS = 2**15
"""Patches are hashed to so many numbers. A view has far fewer, so they seldom collide."""
PRIMES = np.array([73_856_093, 19_349_663, 83_492_791])
TOLERANCE = 0.1
"""A patch whose colour is so far off is pulled back as hard as the priors push a pixel."""
HUE_TOLERANCE = 0.05
"""The same for one pixel's hue. A VAE's gradient says little of hue, which drifts into blotches."""
NEARLY_BLACK = 0.02
"""Added to a colour, so that black counts as a grey."""


class Patches:
    """Divides the views of a scene into patches."""

    def __init__(self, scene: Scene) -> None:
        self._metres = scene.metres
        _, welded = distinct_rows(scene.vertices)
        self._piece = islands(welded[scene.faces]) * len(scene.part_names) + scene.part

    def in_view(self, camera: Camera, view: View, pixels: np.ndarray, seed: int) -> Tensor:
        """(P,) the patch of each of these pixels, all of which show a surface."""
        offsets = camera.rays(len(view.face))[pixels] * view.depth.reshape(-1, 1)[pixels]
        shift = np.random.default_rng(seed).random(3, np.float32)
        cubes = np.floor(offsets * np.float32(self._metres / CUBE_METRES) + shift).astype(np.int64)
        piece = self._piece[view.face.ravel()[pixels]].astype(np.int64)
        return torch.from_numpy((cubes @ PRIMES + piece) % SLOTS)


def held_gradient(gradient: Tensor, colors: Tensor, base: Tensor, patches: Tensor) -> Tensor:
    """The (P, 3) gradient on `colors`, with pulls back to those of `base`.

    Each patch's mean gradient is replaced by its pull, and each pixel's hue is pulled too. Pulls
    are in units of the gradient's own size, which differs from model to model and step to step.
    """
    size = gradient.square().mean().sqrt()
    drift = colors - base
    gradient = gradient + _change_of_hue(drift, base) * (size / HUE_TOLERANCE)
    counted = F.pad(drift * (size / TOLERANCE) - gradient, (0, 1), value=1)
    sums = counted.new_zeros(SLOTS, 4).index_add_(0, patches, counted)[patches]
    return gradient + sums[:, :3] / sums[:, 3:]


def _change_of_hue(drift: Tensor, base: Tensor) -> Tensor:
    """The part of `drift` that is not the same colour, lighter or darker."""
    lighter = F.normalize(base + NEARLY_BLACK, dim=1)
    return drift - lighter * (drift * lighter).sum(1, keepdim=True)
