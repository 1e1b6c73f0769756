"""A camera's rectangular picture, and the points of surface that its rays meet.

Arrays of vectors are kept in Fortran's order, on which NumPy's arithmetic is thrice as quick.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from customtex.render.camera import Camera
from customtex.render.raycast import Hits
from customtex.scene.products import dot
from customtex.scene.record import Scene


def rows_of(table: np.ndarray, index: np.ndarray) -> np.ndarray:
    """`table[index]`, in Fortran's order."""
    if table.flags.f_contiguous:
        return table.T.take(index, axis=1).T
    return np.asfortranarray(table.take(index, axis=0))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(dot(vectors, vectors) + np.float32(1e-30))[..., None]


@dataclass(frozen=True)
class Frame:
    """A camera and a size in pixels. The camera's field of view spans the width."""

    camera: Camera
    width: int
    height: int

    def grid(self, step: int = 1) -> np.ndarray:
        """(rows, columns, 2) x and y of the middle of each square of `step` pixels."""
        across = np.arange(0, self.width, step, dtype=np.float32)
        down = np.arange(0, self.height, step, dtype=np.float32)
        return np.stack(np.meshgrid(across, down), -1) + step / 2

    def rays(self, positions: np.ndarray) -> np.ndarray:
        """(N, 3) unit directions through (N, 2) positions in pixels."""
        pixel = 2 * self.camera.intrinsics.half_width / self.width
        forward, right, down = self.camera.pose.axes(pixel)
        corner = forward - self.width / 2 * right - self.height / 2 * down
        offsets = np.column_stack([right, down]).astype(np.float32) @ positions.T
        return unit(offsets.T + corner.astype(np.float32))


@dataclass(frozen=True)
class SurfacePoints:
    """Where some of a batch of rays meet a scene. Every array has a row for each that does."""

    ray: np.ndarray
    """Its index in the batch."""
    direction: np.ndarray
    face: np.ndarray
    barycentric: np.ndarray
    position: np.ndarray
    """From the camera's eye, which keeps single precision enough in a scene far from the origin."""
    normal: np.ndarray
    """The face's, on the side that the ray meets."""

    @classmethod
    def of(cls, scene: Scene, hits: Hits, starts: np.ndarray | None, rays: np.ndarray) -> Self:
        """`starts` are from the eye too; None for rays that start there."""
        ray = np.flatnonzero(hits.face >= 0)
        face = hits.face[ray]
        direction = rows_of(rays, ray)
        position = direction * hits.distance[ray, None]
        if starts is not None:
            position += rows_of(starts, ray)
        normal = rows_of(scene.face_normals, face)
        normal *= -np.sign(dot(normal, direction))[:, None]
        return cls(ray, direction, face, rows_of(hits.barycentric, ray), position, normal)
