"""What scoring may take over from the last time that it ran in a folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from customtex.hashing import array_key, content_key
from customtex.metrics.catalog import PROTOCOL
from customtex.metrics.looks import instance_looks
from customtex.recent import Recent
from customtex.render.paint import Paint
from customtex.scene.record import Scene

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Reuse:
    """Gives the keys of a textured scene's recent work. Where none is kept, it hashes nothing."""

    recent: Recent
    scene: Scene
    paint: Paint
    camera_mode: str

    @cached_property
    def key(self) -> str:
        """Of the mesh and the cameras, without the textures."""
        if not self.recent.folder:
            return ""
        return content_key(scene=self.scene.content_key(), cameras=[self.camera_mode, PROTOCOL])

    @cached_property
    def looks(self) -> np.ndarray:
        """By instance, a hash of its texels."""
        if not self.recent.folder:
            return np.full(len(self.scene.names), "")
        return np.array(instance_looks(self.scene, self.paint))

    def of_geometry(self, kind: str, compute: Callable[[], Arrays]) -> Arrays:
        """For what no texture has a say in."""
        return self.recent(kind, self.key, compute)

    def of_instance(
        self, kind: str, instance: int, compute: Callable[[], Arrays], *others: np.ndarray
    ) -> Arrays:
        """For what shows no other instance's texture. `others` are all else that decides it."""
        key = content_key(mesh=self.key, look=self.looks[instance], others=array_key(*others))
        return self.recent(f"{kind} {instance}", key, compute)
