"""A pinhole camera with a square frame."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Camera:
    eye: np.ndarray
    target: np.ndarray
    fov: float
    """Degrees across the frame."""

    @classmethod
    def from_row(cls, row: np.ndarray) -> Self:
        """Cameras are stored as rows of eye, target and field of view."""
        return cls(row[:3], row[3:6], float(row[6]))

    def _axes(self) -> np.ndarray:
        """Forward, and then right and down to the frame's edges one unit ahead."""
        forward = (self.target - self.eye) / np.linalg.norm(self.target - self.eye)
        x, y, z = forward
        right = np.array([-z, 0, x] if abs(y) < 0.9999 else [y, -x, 0])
        right *= np.tan(np.radians(self.fov) / 2) / np.linalg.norm(right)
        return np.array([forward, right, right @ [[0, z, -y], [-z, 0, x], [y, -x, 0]]])

    def rays(self, size: int) -> np.ndarray:
        """(size², 3) directions through pixel centres, row by row from the top left.

        Each advances one unit along the view axis, so the distance along it is camera-space depth.
        """
        forward, right, down = self._axes()
        offsets = ((np.arange(size) + 0.5) * 2 / size - 1)[:, None]
        across = (forward + offsets * right).astype(np.float32)
        return ((offsets * down).astype(np.float32)[:, None] + across).reshape(-1, 3)

    def to_frame(self) -> np.ndarray:
        """From an offset from the eye to ahead, right and down; at the edges these equal ahead."""
        axes = self._axes()
        return axes / np.square(axes).sum(1, keepdims=True)

    def frames(self, points: np.ndarray) -> np.ndarray:
        """(P,) whether each point is within the frame, hidden or not."""
        ahead, right, down = self.to_frame() @ (points - self.eye).T
        return np.maximum(np.abs(right), np.abs(down)) < ahead
