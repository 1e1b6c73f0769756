"""Which part each face of a baked scene belongs to, for the report's picture of the parts.

The exported files do not say: their faces are in another order, and parts share materials. So a
face is found again by where its middle lies among those of its instance.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from customtex.arrays import save_arrays
from customtex.export.surfaces import Surface
from customtex.scene.record import Scene

STEPS = 2**16 - 1
"""Along an instance's longest side."""


@dataclass(frozen=True)
class PartRecord:
    """The faces of the instances that have several parts."""

    instances: list[str]
    """For each part, the name of its instance."""
    labels: list[str]
    """For each part, its name and its kind of material."""
    part: np.ndarray
    """(F,) indices into those."""
    places: np.ndarray
    """(F, 3) uint16."""

    @classmethod
    def of(
        cls, scene: Scene, surfaces: Sequence[Surface], of_face: np.ndarray, wanted: Collection[int]
    ) -> Self:
        """Of the `wanted` instances. Surfaces of one instance with the same label are one part."""
        keys = [(scene.names[surface.instance], _label(surface)) for surface in surfaces]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        part = np.array([numbers[key] for key in keys], np.int32)[of_face]
        divided = [each for each in wanted if np.ptp(part[scene.face_ranges[each]])]
        return cls(
            instances=[name for name, _ in numbers],
            labels=[label for _, label in numbers],
            part=np.concatenate([part[:0], *(part[scene.face_ranges[each]] for each in divided)]),
            places=np.concatenate([_NO_PLACES, *(_places(scene, each) for each in divided)]),
        )

    def find(self, scene: Scene, instance: int) -> np.ndarray | None:
        """The part of each face of an instance that was read back; None if it has only one."""
        own = (np.array(self.instances) == scene.names[instance])[self.part]
        if not own.any():
            return None
        tree = KDTree(self.places[own], balanced_tree=False, compact_nodes=False)
        return self.part[own][tree.query(_places(scene, instance))[1]]

    def save(self, path: Path) -> None:
        save_arrays(path, {name: np.asarray(value) for name, value in vars(self).items()})

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            instances = file["instances"].tolist()
            return cls(instances, file["labels"].tolist(), file["part"], file["places"])


_NO_PLACES = np.zeros((0, 3), np.uint16)


def _label(surface: Surface) -> str:
    kind = surface.material.kind
    return f"{surface.name} ({kind})" if surface.name else kind


def _places(scene: Scene, instance: int) -> np.ndarray:
    corners = scene.vertices.take(scene.faces[scene.face_ranges[instance]].T, axis=0)
    middles = corners.mean(0)
    middles -= [axis.min() for axis in middles.T]  # quicker than `min(0)`
    return (middles * (STEPS / (middles.max() or 1))).round().astype(np.uint16)
