"""The one record that every loader gives and every later step reads."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from customtex.settings import InputError


@dataclass(frozen=True)
class Part:
    """Triangles of one instance, in the scene's frame."""

    name: str
    vertices: np.ndarray
    faces: np.ndarray
    normals: np.ndarray | None = None
    uv: np.ndarray | None = None
    texture: np.ndarray | None = None
    """uint8 (H, W, 3). Read only from scenes that are to be scored."""


@dataclass(frozen=True)
class Scene:
    """A triangle mesh in the input's frame and units, with Y up and faces sorted by instance."""

    names: tuple[str, ...]
    vertices: np.ndarray
    """(V, 3) float64."""
    faces: np.ndarray
    """(F, 3) vertex indices."""
    instance: np.ndarray
    """(F,) indices into `names`."""
    normals: np.ndarray
    """(V, 3); zero where the input gave none."""
    uv: np.ndarray
    """(V, 2) as in glTF: (0, 0) is the texture's top left corner. Zero until unwrapped."""

    @classmethod
    def join(cls, parts: Iterable[Part]) -> Self:
        """Parts with the same name become one instance."""
        ids: dict[str, int] = {}
        parts = [part for part in parts if len(part.faces)]
        if not parts:
            raise InputError("it holds no triangles")
        parts.sort(key=lambda part: ids.setdefault(part.name, len(ids)))
        for part in parts:
            if part.faces.min() < 0 or part.faces.max() >= len(part.vertices):
                raise InputError(f"a face of {part.name!r} names a vertex that does not exist")
            if not np.isfinite(part.vertices).all():
                raise InputError(f"{part.name!r} has a vertex that is not a finite number")
        starts = np.cumsum([0] + [len(part.vertices) for part in parts])

        def attribute(name: str, width: int) -> np.ndarray:
            return np.concatenate(
                [
                    np.zeros((len(p.vertices), width)) if (v := getattr(p, name)) is None else v
                    for p in parts
                ],
                dtype=np.float32,
            )

        return cls(
            names=tuple(ids),
            vertices=np.concatenate([part.vertices for part in parts], dtype=np.float64),
            faces=np.concatenate(
                [p.faces + start for p, start in zip(parts, starts, strict=False)]
            ).astype(np.int32),
            instance=np.repeat([ids[p.name] for p in parts], [len(p.faces) for p in parts]).astype(
                np.int32
            ),
            normals=attribute("normals", 3),
            uv=attribute("uv", 2),
        )

    def parts(self) -> Iterator[Part]:
        """One for each instance, in the order of `names`."""
        for name, faces in zip(self.names, self.face_ranges, strict=True):
            used, local = np.unique(self.faces[faces], return_inverse=True)
            normals = self.normals[used] if self.normals[used].any(1).all() else None
            yield Part(name, self.vertices[used], local.reshape(-1, 3), normals, self.uv[used])

    @cached_property
    def face_ranges(self) -> list[slice]:
        bounds = np.searchsorted(self.instance, np.arange(len(self.names) + 1))
        return list(map(slice, bounds[:-1], bounds[1:]))

    @cached_property
    def _cross_products(self) -> np.ndarray:
        a, b, c = self.vertices[self.faces.T]
        return np.cross(b - a, c - a)

    @cached_property
    def areas(self) -> np.ndarray:
        return np.linalg.norm(self._cross_products, axis=1) / 2

    @cached_property
    def face_normals(self) -> np.ndarray:
        return (self._cross_products / np.maximum(2 * self.areas, 1e-300)[:, None]).astype(
            np.float32
        )

    def interpolate(
        self, values: np.ndarray, face: np.ndarray, barycentric: np.ndarray
    ) -> np.ndarray:
        """Vertex `values` at points given by a face and the weights of its last two corners."""
        a, b, c = values.take(self.faces.take(face, axis=0).T, axis=0)
        return a + (b - a) * barycentric[:, :1] + (c - a) * barycentric[:, 1:]

    def sample(
        self, instance: int, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Faces and barycentric weights of points spread evenly over an instance's surface."""
        faces = self.face_ranges[instance]
        total = np.cumsum(self.areas[faces])
        face = faces.start + np.searchsorted(total, rng.random(count) * total[-1])
        return face, rng.dirichlet(np.ones(3), count)[:, :2]

    def save(self, path: Path) -> None:
        arrays = {name: np.asarray(getattr(self, name)) for name in self.__dataclass_fields__}
        np.savez(path, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**{**arrays, "names": tuple(arrays["names"].tolist())})


def name_words(name: str) -> str:
    """`CoffeeTable_2`, `coffee-table.002` and `coffee table 2` are all `coffee table 2`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)", " ", name)
    words = re.findall(r"[^\W_]+", spaced.casefold())
    return " ".join(word.lstrip("0") or "0" for word in words) or name


def category(name: str) -> str:
    """An instance's label: its name in words, without a trailing number."""
    return re.sub(r"( \d+)+$", "", name_words(name))
