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
"""The same for a foreign hue. A VAE's gradient says little of hue, which drifts into blotches."""
HUE_SPREAD = 0.02
"""In radians. Hues of a patch that are nearer together than this count as one."""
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

    Each patch's mean gradient is replaced by its pull, and each pixel is pulled back from hues that
    its patch lacks. Pulls are in units of the gradient's own size, which differs from model to
    model and step to step.
    """
    size = gradient.square().mean().sqrt()
    drift = colors - base
    gradient = gradient + _foreign_hue(drift, base, patches) * (size / HUE_TOLERANCE)
    return gradient + _patch_means(drift * (size / TOLERANCE) - gradient, patches)[patches]


def _foreign_hue(drift: Tensor, base: Tensor, patches: Tensor) -> Tensor:
    """The part of `drift` that is no mixture of its patch's colours.

    So a plain colour can only get lighter or darker, and two stripes can change places.
    """
    hues = F.normalize(base + NEARLY_BLACK, dim=1)
    products = hues[:, :, None] * hues[:, None]
    moments = _patch_means(products.flatten(1), patches).view(SLOTS, 3, 3)
    # Near 1 in a direction in which the patch's colours hardly extend, and near 0 in the others.
    identity = torch.eye(3, device=drift.device)
    lacking = _inverses(identity + moments / HUE_SPREAD**2)
    return (lacking[patches] * drift[:, None]).sum(2)


def _inverses(matrices: Tensor) -> Tensor:
    """Of symmetric (N, 3, 3). On a GPU, torch's own solvers may wait for the device."""
    rows = matrices.double()
    cofactors = torch.linalg.cross(rows.roll(-1, 1), rows.roll(-2, 1))
    return (cofactors / (rows * cofactors).sum(2, keepdim=True)).float()


def _patch_means(values: Tensor, patches: Tensor) -> Tensor:
    """(SLOTS, C) from (P, C)."""
    counted = F.pad(values, (0, 1), value=1)
    sums = counted.new_zeros(SLOTS, counted.shape[1]).index_add_(0, patches, counted)
    return sums[:, :-1] / sums[:, -1:].clamp(min=1)
