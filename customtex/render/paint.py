"""The colour of a point on a surface."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


def sample_texture(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Bilinear colours in [0, 1] from a uint8 (H, W, 3) texture, which repeats beyond [0, 1]."""
    height, width = texture.shape[:2]
    uv = np.where((uv < 0) | (uv > 1), uv % 1, uv).astype(np.float32)
    x, y = (
        np.clip(uv[..., axis] * side - 0.5, 0, side - 1)
        for axis, side in enumerate((width, height))
    )
    left, top = x.astype(np.int32), y.astype(np.int32)
    right, bottom = np.minimum(left + 1, width - 1), np.minimum(top + 1, height - 1)
    across, down = (
        (exact - whole.astype(np.float32))[..., None] for exact, whole in ((x, left), (y, top))
    )
    texels = texture.reshape(-1, 3)
    upper, lower = (
        texels.take(row * width + left, axis=0) * (1 - across)
        + texels.take(row * width + right, axis=0) * across
        for row in (top, bottom)
    )
    return (upper + (lower - upper) * down) / 255


@dataclass(frozen=True)
class Paint:
    """A scene's textures. Ours have one; another tool's may have one for each material."""

    textures: Sequence[np.ndarray]
    texture_of: np.ndarray | None = None
    """(F,) each face's index into `textures`; not needed if there is only one."""

    def __call__(self, face: np.ndarray, uv: np.ndarray) -> np.ndarray:
        if self.texture_of is None or len(self.textures) == 1:
            return sample_texture(self.textures[0], uv)
        index, colors = self.texture_of[face], np.empty((*face.shape, 3), np.float32)
        for used in np.unique(index):
            colors[index == used] = sample_texture(self.textures[used], uv[index == used])
        return colors
