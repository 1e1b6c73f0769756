"""Placements of one model that look alike are written as one mesh."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from customtex.scene.mesh import Mesh

TOLERANCE = 1e-5
"""As a share of the largest value. Moving a mesh back into its own frame rounds it."""


class SharedMeshes:
    """The meshes that a file has so far."""

    def __init__(self) -> None:
        self._written: dict[tuple[int, int], list[tuple[list[np.ndarray], int]]] = defaultdict(list)

    def index(self, mesh: Mesh, materials: np.ndarray, write: Callable[[], int]) -> int:
        """That of an equal mesh, or else what `write` gives.

        `mesh` is in its own frame, and `materials` is a number for each of its faces.
        """
        given = (mesh.faces, materials, mesh.vertices, mesh.normals, mesh.uv)
        arrays = [array for array in given if array is not None]
        candidates = self._written[len(mesh.faces), len(arrays)]
        for others, index in candidates:
            if all(map(_is_same, arrays, others, strict=True)):
                return index
        candidates.append((arrays, write()))
        return candidates[-1][1]


def _is_same(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape != second.shape:
        return False
    allowed = TOLERANCE * np.abs(first).max() if first.dtype.kind == "f" else 0
    return bool(np.abs(first - second).max() <= allowed)
