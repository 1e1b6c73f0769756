"""Visibility by Embree. Geometry is fixed, so nothing here needs a gradient."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore import EmbreeDevice
from embreex.rtcore_scene import EmbreeScene

from customtex.heartbeat import heartbeat
from customtex.render.camera import Camera
from customtex.scene.record import Scene


@dataclass(frozen=True)
class Hits:
    """Where each of N rays first meets a mesh."""

    face: np.ndarray
    """(N,); -1 for a miss."""
    barycentric: np.ndarray
    """(N, 2) weights of the face's last two corners."""
    distance: np.ndarray
    """(N,) in lengths of the ray's direction; infinite for a miss."""


@cache
def _device() -> EmbreeDevice:
    """One for the process: making it takes longer than building most objects' trees."""
    return EmbreeDevice()


class Raycaster:
    """Casts rays at a triangle mesh."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        # Embree computes in float32, which would crumble a scene far from the origin.
        self._centre = vertices.mean(0)
        self._embree = EmbreeScene(_device(), robust=True)
        centred = (vertices - self._centre).astype(np.float32)
        TriangleMesh(self._embree, centred, faces.astype(np.int32))

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        """Origins and directions broadcast against each other, and are then flattened."""
        centred = (origins - self._centre).astype(np.float32)
        origins, directions = np.broadcast_arrays(centred, directions)
        hits = self._embree.run(_flat(origins), _flat(directions), output=1)
        heartbeat()
        face = hits["primID"]
        return Hits(
            face=face,
            barycentric=np.stack([hits["u"], hits["v"]], 1),
            distance=np.where(face < 0, np.inf, hits["tfar"]),
        )

    def sees(self, eyes: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Whether nothing lies between each eye and its point, which is on a surface."""
        return self.cast(eyes, points - eyes).distance > 1 - 1e-4


def _flat(vectors: np.ndarray) -> np.ndarray:
    return np.array(vectors, np.float32, order="C").reshape(-1, 3)


@dataclass(frozen=True)
class View:
    """What each pixel of a camera sees. Every array starts with (size, size)."""

    face: np.ndarray
    """-1 where nothing is hit."""
    instance: np.ndarray
    """-1 where nothing is hit."""
    part: np.ndarray
    """-1 where nothing is hit."""
    barycentric: np.ndarray
    """The weights of its face's last two corners."""
    uv: np.ndarray
    depth: np.ndarray
    """Along the view axis; infinite where nothing is hit."""


class Renderer:
    """Renders a scene's geometry: which face, instance, part and texel each pixel shows."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.raycaster = Raycaster(scene.vertices, scene.faces)

    def hits(self, camera: Camera, size: int) -> Hits:
        return self.raycaster.cast(camera.eye, camera.rays(size))

    def view(self, camera: Camera, size: int) -> View:
        return self._seen(self.hits(camera, size), (size, size))

    def along(self, eye: np.ndarray, rays: np.ndarray) -> View:
        """For any (rows, columns, 3) rays."""
        return self._seen(self.raycaster.cast(eye, rays), rays.shape[:2])

    def _seen(self, hits: Hits, shape: tuple[int, ...]) -> View:
        missed = hits.face < 0
        barycentric = np.where(missed[:, None], 0, hits.barycentric)
        uv = self.scene.interpolate(self.scene.uv, hits.face, barycentric)
        return View(
            face=hits.face.reshape(shape),
            instance=np.where(missed, -1, self.scene.instance[hits.face]).reshape(shape),
            part=np.where(missed, -1, self.scene.part[hits.face]).reshape(shape),
            barycentric=barycentric.reshape(*shape, 2),
            uv=uv.reshape(*shape, 2),
            depth=hits.distance.reshape(shape),
        )
