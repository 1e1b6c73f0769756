"""The scene record, which every loader gives and every later step reads.

A scene has three levels. An instance is what is named and exported, a part is what carries one
material, and each face belongs to one of each.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal, Self

import numpy as np

from customtex.hashing import array_key
from customtex.scene.mesh import Mesh
from customtex.scene.names import category
from customtex.scene.products import lengths
from customtex.scene.rows import distinct_indices

MAX_FACES = 10_000_000
MAX_INSTANCES = 5000
FACES_AT_ONCE = 8192
"""Few enough for their corners to stay in the processor's cache."""

TO_Y_UP = {
    "y": np.eye(3),
    "-y": np.diag([1.0, -1, -1]),
    "z": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "-z": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]),
    "-x": np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]),
}
"""Rotations by the axis that is up. They are quarter turns, which lose no bit of a coordinate."""


@dataclass(frozen=True)
class Scene:
    """A triangle mesh in the input's units, turned so Y is up. Faces are sorted by instance."""

    names: tuple[str, ...]
    """Each instance's own name, such as `CoffeeTable.002`."""
    labels: tuple[str, ...]
    """What kind of thing each instance is, in lower-case words, such as `coffee table`."""
    part_names: tuple[str, ...]
    """Of the parts of all instances. Empty for a part that the file does not name."""
    vertices: np.ndarray
    """(V, 3) float64."""
    faces: np.ndarray
    """(F, 3) vertex indices."""
    instance: np.ndarray
    """(F,) indices into `names`."""
    part: np.ndarray
    """(F,) indices into `part_names`. A part lies in one instance, but not in one run of faces."""
    normals: np.ndarray
    """(V, 3); zero where the input gave none."""
    uv: np.ndarray
    """(V, 2) as in glTF: (0, 0) is the texture's top left corner. Zero where none was given."""
    transforms: np.ndarray
    """(instances, 4, 4) from each one's own frame to the scene's, with any scale or mirror."""
    models: tuple[str, ...]
    """Each instance's 3D-FUTURE model; empty if it has none."""
    up: str = "y"
    """The axis that is up in the input."""
    metres: float = 1.0
    """The length of one unit."""

    def meshes(self) -> Iterator[Mesh]:
        """One for each instance, in the order of `names`."""
        for instance, faces in enumerate(self.face_ranges):
            used, corners = distinct_indices(self.faces[faces])
            parts, part = distinct_indices(self.part[faces])
            has_normals = self.normals[used].any(1).all()
            yield Mesh(
                name=self.names[instance],
                vertices=self.vertices[used],
                faces=corners.reshape(-1, 3),
                normals=self.normals[used] if has_normals else None,
                uv=self.uv[used],
                model=self.models[instance],
                label=self.labels[instance],
                part_names=tuple(self.part_names[index] for index in parts),
                part=part,
                transform=self.transforms[instance],
            )

    def with_parts(self, part: np.ndarray, part_names: Sequence[str]) -> Self:
        """The same scene, divided into other parts."""
        scene = replace(self, part=part.astype(np.int32), part_names=tuple(part_names))
        if (scene.part_instance[part] != self.instance).any():
            raise ValueError("a part must lie within one instance")
        return scene

    def with_labels(self, labels: Mapping[int, str]) -> Self:
        """The same scene, with other labels for some instances."""
        return replace(self, labels=tuple((dict(enumerate(self.labels)) | dict(labels)).values()))

    def upright(self, up: str) -> Self:
        """Turned from the input's frame, in which `up` is up, so that Y is up."""
        return self._rotated(TO_Y_UP[up], up)

    def as_given(self) -> Self:
        """Turned back into the input's frame."""
        return self._rotated(TO_Y_UP[self.up].T, "y")

    def _rotated(self, rotation: np.ndarray, up: str) -> Self:
        normals = (self.normals @ rotation.T).astype(np.float32)
        transforms = self.transforms.copy()
        transforms[:, :3] = rotation @ transforms[:, :3]
        vertices = self.vertices @ rotation.T
        return replace(self, vertices=vertices, normals=normals, transforms=transforms, up=up)

    def local_origin(self) -> np.ndarray:
        """An offset for a file's transform to carry, where float32 positions would be coarse."""
        centre = self.vertices.mean(0)
        is_far = np.abs(centre).max() > 100 * np.ptp(self.vertices, axis=0).max()
        return centre if is_far else np.zeros(3)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest corner of the bounding box."""
        return self.vertices.min(0), self.vertices.max(0)

    @cached_property
    def boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """(instances, 3) the lowest and the highest corner of each one's bounding box."""
        corners = self.vertices[self.faces.ravel()]
        starts = [3 * faces.start for faces in self.face_ranges]
        return np.minimum.reduceat(corners, starts), np.maximum.reduceat(corners, starts)

    @cached_property
    def face_ranges(self) -> list[slice]:
        """The faces of each instance."""
        bounds = np.searchsorted(self.instance, np.arange(len(self.names) + 1))
        return list(map(slice, bounds[:-1], bounds[1:], strict=True))

    @cached_property
    def part_instance(self) -> np.ndarray:
        """(parts,) the instance that each part is in; -1 for a part with no faces."""
        owner = np.full(len(self.part_names), -1, np.int32)
        owner[self.part] = self.instance
        return owner

    @cached_property
    def _cross_products(self) -> np.ndarray:
        products = np.empty((len(self.faces), 3))
        for start in range(0, len(self.faces), FACES_AT_ONCE):
            block = slice(start, start + FACES_AT_ONCE)
            a, b, c = self.vertices.take(self.faces[block].T, axis=0)  # quicker than an index
            products[block] = np.cross(b - a, c - a)
        return products

    @cached_property
    def areas(self) -> np.ndarray:
        """(F,) in square units."""
        return lengths(self._cross_products) / 2

    @cached_property
    def uv_areas(self) -> np.ndarray:
        """(F,) as shares of the unit square."""
        a, b, c = self.uv.take(self.faces.T, axis=0)
        ax, ay = np.subtract(b, a, dtype=float).T
        bx, by = np.subtract(c, a, dtype=float).T
        return np.abs(ax * by - ay * bx) / 2

    @cached_property
    def uv_centres(self) -> np.ndarray:
        """(F, 2) the middle of each face."""
        a, b, c = self.uv.take(self.faces.T, axis=0)
        return (a + b + c) / 3

    @cached_property
    def face_normals(self) -> np.ndarray:
        """(F, 3) by the winding; zero for a face with no area."""
        twice_areas = np.maximum(2 * self.areas, 1e-300)
        return (self._cross_products / twice_areas[:, None]).astype(np.float32)

    def interpolate(
        self,
        values: np.ndarray,
        face: np.ndarray,
        barycentric: np.ndarray,
        order: Literal["C", "F"] = "C",
    ) -> np.ndarray:
        """Vertex `values` at points given by a face and the weights of its last two corners."""
        corners = values.take(self.faces.take(face, axis=0).T, axis=0)
        a, b, c = (np.asarray(corner, order=order) for corner in corners)
        return a + (b - a) * barycentric[:, :1] + (c - a) * barycentric[:, 1:]

    def sample(
        self, instance: int, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Faces and barycentric weights of points spread evenly over an instance's surface."""
        faces = self.face_ranges[instance]
        total = np.cumsum(self.areas[faces])
        face = faces.start + np.searchsorted(total, rng.random(count) * total[-1])
        return face, random_barycentric(count, rng)

    def _arrays(self) -> dict[str, np.ndarray]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    def content_key(self) -> str:
        """A hash of every field."""
        return array_key(*self._arrays().values())

    def save(self, path: Path) -> None:
        np.savez(path, allow_pickle=False, **self._arrays())

    @classmethod
    def load(cls, path: Path | BinaryIO) -> Self:
        """A file with no labels or parts gets labels from its names, and one part an instance."""
        with np.load(path) as file:
            stored = dict(file)
        names = stored["names"].tolist()
        stored.setdefault("labels", np.array([category(name) for name in names]))
        stored.setdefault("part_names", np.full(len(names), ""))
        stored.setdefault("part", stored["instance"])
        stored.setdefault("transforms", np.tile(np.eye(4), (len(names), 1, 1)))
        stored.setdefault("models", np.full(len(names), ""))
        for key in ("names", "labels", "part_names", "models"):
            stored[key] = tuple(stored[key].tolist())
        for key in ("up", "metres"):
            stored[key] = stored[key].item()
        return cls(**stored)


def random_barycentric(count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 2) weights for `Scene.interpolate`, of points spread evenly over a triangle."""
    return rng.dirichlet(np.ones(3), count)[:, :2]
