"""The colour of a point on a surface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from customtex.scene.mesh import Wrap

WRAPPED: dict[Wrap, Callable[[np.ndarray], np.ndarray]] = {
    "repeat": lambda values: values,  # `sample_texture` does that
    "clamp": lambda values: values.clip(0, 1),
    "mirror": lambda values: 1 - np.abs(values % 2 - 1),
}


def sample_texture(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Bilinear colours in [0, 1] from a uint8 (H, W, 3) texture, which repeats beyond [0, 1].

    They are not contiguous in memory. scipy's `map_coordinates` is several times slower.
    """
    height, width = texture.shape[:2]
    # With a row for each coordinate and each channel, NumPy is several times as quick.
    points = np.ascontiguousarray(uv.reshape(-1, 2).T)
    u, v = (points - np.floor(points) * (points != 1)).astype(np.float32)
    x = np.clip(u * width - 0.5, 0, width - 1)
    y = np.clip(v * height - 0.5, 0, height - 1)
    left = x.astype(np.int32)
    top = y.astype(np.int32)
    right = np.minimum(left + 1, width - 1)
    bottom = np.minimum(top + 1, height - 1)
    across = x - left.astype(np.float32)
    down = y - top.astype(np.float32)
    texels = texture.reshape(-1, 3)

    def at(row: np.ndarray, column: np.ndarray) -> np.ndarray:
        return texels.take(row * width + column, axis=0).T.astype(np.float32, order="C")

    upper = at(top, left) * (1 - across) + at(top, right) * across
    lower = at(bottom, left) * (1 - across) + at(bottom, right) * across
    colors = (upper + (lower - upper) * down) / 255
    return colors.T.reshape(*uv.shape[:-1], 3)


@dataclass(frozen=True)
class Paint:
    """A scene's textures. Ours have one; another tool's may have one for each material."""

    textures: Sequence[np.ndarray]
    texture_of: np.ndarray | None = None
    """(F,) each face's index into `textures`; not needed if there is only one."""
    wraps: Sequence[tuple[Wrap, Wrap]] | None = None
    """Of each texture, along u and v. Without these, all repeat."""

    def __call__(self, face: np.ndarray, uv: np.ndarray) -> np.ndarray:
        if self.texture_of is None or len(self.textures) == 1:
            return self._sample(0, uv)
        index = self.texture_of[face].ravel().astype(np.min_scalar_type(len(self.textures)))
        by_texture = np.argsort(index, kind="stable")  # of small integers, in linear time
        groups = np.split(by_texture, np.cumsum(np.bincount(index))[:-1])
        colors = np.empty((len(index), 3), np.float32, order="F")
        for texture, points in enumerate(groups):
            if self.textures[texture].shape[:2] == (1, 1):
                colors[points] = self.textures[texture][0, 0] / np.float32(255)
            elif len(points):
                colors[points] = self._sample(texture, uv.reshape(-1, 2).take(points, axis=0))
        return colors.reshape(*face.shape, 3)

    def _sample(self, texture: int, uv: np.ndarray) -> np.ndarray:
        if self.wraps and self.wraps[texture] != ("repeat", "repeat"):
            axes = [WRAPPED[wrap](uv[..., axis]) for axis, wrap in enumerate(self.wraps[texture])]
            uv = np.stack(axes, -1)
        return sample_texture(self.textures[texture], uv)
