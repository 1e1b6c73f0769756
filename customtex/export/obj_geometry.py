"""The vertices and faces of an OBJ, as text.

Arrow formats the numbers: it is many times quicker than Python, and frees the interpreter lock.
"""

from collections.abc import Mapping, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from customtex.export.variants import Variants
from customtex.heartbeat import heartbeat
from customtex.scene.mesh import Mesh
from customtex.scene.rows import distinct_rows
from customtex.scene.uv import flip_v

ROWS_AT_ONCE = 200_000
DIGITS = 11
"""Of a position that float32 cannot hold."""


def write_objects(
    file: BinaryIO, variants: Variants, names: Sequence[str], material_names: Mapping[object, str]
) -> None:
    """One `o` record for each instance, under its name in `names`."""
    scene = variants.scene.as_given()
    # MuJoCo refuses a file in which only some faces have normals.
    has_normals = scene.normals.any()
    records = _Records(file)
    for instance, mesh in enumerate(scene.meshes()):
        file.write(f"o {names[instance]}\n".encode())
        corners, faces = records.add_vertices(mesh, bool(has_normals))
        file.write(b"s off\n" if mesh.normals is None else b"s 1\n")
        for material, chosen in variants.of_instance(instance).items():
            file.write(f"usemtl {material_names[material]}\n".encode())
            for start in range(0, len(chosen), ROWS_AT_ONCE):
                block = faces[chosen[start : start + ROWS_AT_ONCE]]
                _write_lines(file, "f", [corners.take(column) for column in block.T])


class _Records:
    """Writes positions, UVs and normals, which an OBJ counts from 1 and through the whole file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._next = {"v": 1, "vt": 1, "vn": 1}

    def add_vertices(self, mesh: Mesh, with_normals: bool) -> tuple[pa.Array, np.ndarray]:
        """Gives texts such as `4/7/4`, and (F, 3) indices into those."""
        assert mesh.uv is not None
        faces = mesh.faces
        numbers = [
            self._add_distinct("v", _short(mesh.vertices)),
            self._add("vt", flip_v(mesh.uv).round(7)),
        ]
        if mesh.normals is not None:
            numbers.append(self._add("vn", mesh.normals.round(6)))
        elif with_normals:
            flat = self._add("vn", _face_normals(mesh).round(6))
            numbers = [*(each[faces.ravel()] for each in numbers), flat.repeat(3)]
            faces = np.arange(faces.size).reshape(-1, 3)
        return pc.binary_join_element_wise(*map(_texts, numbers), "/"), faces

    def _add_distinct(self, keyword: str, rows: np.ndarray) -> np.ndarray:
        """Equal rows are written once, so what a seam or a crease has split is welded again."""
        first, which = distinct_rows(rows)
        order = np.argsort(first)
        return self._add(keyword, rows[first[order]])[np.argsort(order)][which]

    def _add(self, keyword: str, rows: np.ndarray) -> np.ndarray:
        """Gives each row's number."""
        for start in range(0, len(rows), ROWS_AT_ONCE):
            block = rows[start : start + ROWS_AT_ONCE]
            _write_lines(self._file, keyword, list(map(_texts, block.T)))
        self._next[keyword] += len(rows)
        return np.arange(self._next[keyword] - len(rows), self._next[keyword])


def _short(positions: np.ndarray) -> np.ndarray:
    """Without the digits that only arithmetic has left."""
    single = positions.astype(np.float32)
    if (single == positions).all():
        return single
    return positions.round(DIGITS - int(np.ceil(np.log10(np.abs(positions).max()))))


def _face_normals(mesh: Mesh) -> np.ndarray:
    a, b, c = mesh.vertices[mesh.faces.T]
    normals = np.cross(b - a, c - a)
    normals[~normals.any(1), 1] = 1  # for a face with no area
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def _texts(numbers: np.ndarray) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


def _write_lines(file: BinaryIO, keyword: str, columns: list[pa.Array]) -> None:
    lines = pc.binary_join_element_wise(keyword, *columns, " ")
    [text] = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    file.write(text.as_buffer())
    file.write(b"\n")
    heartbeat()
