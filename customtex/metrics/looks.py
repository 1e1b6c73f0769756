"""Tell which instances of a textured scene look as they did, whatever has changed elsewhere."""

import numpy as np

from customtex.hashing import array_key, content_key
from customtex.render.paint import Paint
from customtex.scene.record import Scene

CELL = 4
"""Texels along each side of the squares that are hashed or left out as a whole."""
REACH = 1.5
"""Texels beyond a face that interpolation may read."""


def instance_looks(scene: Scene, paint: Paint) -> list[str]:
    """By instance, a hash of every texel that its faces can show. It does not cover the mesh."""
    texture_of = np.zeros(len(scene.faces), int) if paint.texture_of is None else paint.texture_of
    shown: list[list[str]] = [[] for _ in scene.names]
    for number, texture in enumerate(paint.textures):
        faces = np.flatnonzero(texture_of == number)
        instances, starts = np.unique(scene.instance[faces], return_index=True)
        wrap = paint.wraps and paint.wraps[number]
        whole = None
        for instance, own in zip(instances, np.split(faces, starts)[1:], strict=True):
            corners = scene.uv.take(scene.faces[own].T, axis=0)
            if len(instances) > 1 and corners.min() >= 0 and corners.max() <= 1:
                texels = array_key(_texels_under(texture, corners))
            else:
                texels = whole = whole or array_key(texture)
            where = [array_key(own), texture.shape, wrap]
            shown[instance].append(content_key(texels=texels, where=where))
    return [content_key(textures=textures) for textures in shown]


def _texels_under(texture: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Those of the cells that the faces' bounding boxes reach. `corners` is (3, F, 2)."""
    size = np.array(texture.shape[1::-1])
    low = (corners.min(0) * size - REACH).clip(0).astype(int) // CELL
    high = (corners.max(0) * size + REACH).clip(0, size - 1).astype(int) // CELL + 1
    origin = low.min(0)
    left, top = (low - origin).T
    right, bottom = (high - origin).T
    # Summed along both axes, these marks count the boxes over each cell.
    marks = np.zeros((bottom.max() + 1, right.max() + 1), np.int32)
    for y, x, sign in [(top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)]:
        np.add.at(marks.reshape(-1), y * marks.shape[1] + x, np.int32(sign))
    rows, columns = np.nonzero(marks.cumsum(0, np.int32).cumsum(1, np.int32))
    return _cells(texture)[rows + origin[1], :, columns + origin[0]]


def _cells(texture: np.ndarray) -> np.ndarray:
    """(rows, CELL, columns, bytes), with the last ones filled out."""
    lacking = [(0, -side % CELL) for side in texture.shape[:2]]
    if np.any(lacking):
        texture = np.pad(texture, [*lacking, (0, 0)])
    return texture.reshape(len(texture) // CELL, CELL, texture.shape[1] // CELL, -1)
