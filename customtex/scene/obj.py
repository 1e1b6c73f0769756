"""Wavefront OBJ. An instance is an `o` record or, in a file that has none, a `g` record."""

import re

import numpy as np
import tinyobjloader
from upath import UPath

from customtex.scene.record import Part
from customtex.settings import InputError


def read_obj(path: UPath) -> list[Part]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if re.search(r"^[ \t]*o[ \t]", text, re.MULTILINE):
        text = re.sub(r"^[ \t]*g\b.*", "", text, flags=re.MULTILINE)
    reader = tinyobjloader.ObjReader()
    if not reader.ParseFromString(text, ""):
        raise InputError(reader.Error().strip())
    if "invalid vertex index" in reader.Warning():  # the reader drops such faces and goes on
        raise InputError("a face names a vertex that does not exist")
    attributes = reader.GetAttrib()
    # The reader's numpy_* accessors return zeros under NumPy 2; its lists are right.
    vertices = np.reshape(attributes.vertices, (-1, 3))
    # The extra row serves index -1, a corner without a normal.
    normals = np.append(attributes.normals, np.zeros(3)).reshape(-1, 3)
    parts = []
    for shape in reader.GetShapes():
        position, normal = np.array([shape.mesh.vertex_indices(), shape.mesh.normal_indices()], int)
        if position.max(initial=-1) >= len(vertices) or normal.max(initial=-1) >= len(normals) - 1:
            raise InputError("a face names a vertex that does not exist")
        _, first, faces = np.unique(
            position * len(normals) + normal + 1, return_index=True, return_inverse=True
        )
        name = shape.name.strip() or path.stem
        parts.append(
            Part(name, vertices[position[first]], faces.reshape(-1, 3), normals[normal[first]])
        )
    return parts
