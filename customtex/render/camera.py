"""A pinhole camera with a square frame."""

from dataclasses import dataclass
from typing import Self

import numpy as np

UP = np.array([0.0, 1.0, 0.0])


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

    def rays(self, size: int) -> np.ndarray:
        """(size², 3) directions through pixel centres, row by row from the top left.

        Each advances one unit along the view axis, so the distance along it is camera-space depth.
        """
        forward = (self.target - self.eye) / np.linalg.norm(self.target - self.eye)
        right = np.cross(forward, UP if abs(forward[1]) < 0.9999 else (0, 0, 1))
        right /= np.linalg.norm(right)
        offsets = ((np.arange(size) + 0.5) * 2 / size - 1)[:, None] * np.tan(
            np.radians(self.fov) / 2
        )
        across = (forward + offsets * right).astype(np.float32)
        down = (offsets * np.cross(forward, right)).astype(np.float32)
        return (down[:, None] + across).reshape(-1, 3)
