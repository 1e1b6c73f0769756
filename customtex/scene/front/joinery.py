"""A plain door and a plain window, made to measure.

Each fills an opening of a given width, height and depth, whose base is centred on the origin.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from customtex.scene.boxes import box_mesh
from customtex.scene.mesh import Mesh

# In metres.
FRAME = 0.04
LAP = 0.004
"""By which a frame overlaps its wall. It closes cracks, and keeps faces out of the wall's plane."""
LEAF = 0.04
WIDEST_LEAF = 1.15
WIDEST_PANE = 1.0
HANDLE_HEIGHT = 1.0

Box = Sequence[Sequence[float]]
"""Its lowest and its highest corner."""


def door(size: np.ndarray) -> Mesh:
    """Closed, with as many leaves as its width needs."""
    width, height, _ = size
    edges = _bays(width, WIDEST_LEAF)
    leaves = []
    handles = []
    for number, (left, right) in enumerate(zip(edges, edges[1:], strict=False)):
        offset = 0.012 * (number % 2)  # a step shows where two leaves meet
        leaves.append([(left, LAP, offset - LEAF / 2), (right, height - FRAME, offset + LEAF / 2)])
        x = left + 0.06 if number % 2 else right - 0.18
        y = min(HANDLE_HEIGHT, height / 2)
        handles.append([(x, y, offset - 0.05), (x + 0.12, y + 0.02, offset + 0.05)])
    return _assembled("door", {"leaf": leaves, "frame": _frame(size, LAP), "handle": handles})


def window(size: np.ndarray) -> Mesh:
    """A sheet of glass, with mullions if it is wide."""
    width, height, _ = size
    edges = _bays(width, WIDEST_PANE)
    mullions = [
        [(x - FRAME / 2, FRAME, -0.025), (x + FRAME / 2, height - FRAME, 0.025)]
        for x in edges[1:-1]
    ]
    glass = [(edges[0], FRAME, -0.003), (edges[-1], height - FRAME, 0.003)]
    return _assembled("window", {"frame": [*_frame(size, FRAME), *mullions], "glass": [glass]})


def _bays(width: float, widest: float) -> np.ndarray:
    """The edges of equal spaces between the jambs."""
    half = width / 2 - FRAME
    return np.linspace(-half, half, int(np.ceil(2 * half / widest)) + 1)


def _frame(size: np.ndarray, sill: float) -> list[Box]:
    """Jambs, head and sill, through the whole wall: the lining may belong to the next room."""
    outer, top, depth = size * (0.5, 1, 0.5) + LAP
    inner = size[0] / 2 - FRAME
    return [
        [(-outer, -LAP, -depth), (-inner, top, depth)],
        [(inner, -LAP, -depth), (outer, top, depth)],
        [(-inner, size[1] - FRAME, -depth), (inner, top, depth)],
        [(-inner, -LAP, -depth), (inner, sill, depth)],
    ]


def _assembled(name: str, parts: Mapping[str, Sequence[Box]]) -> Mesh:
    boxes = np.array([box for of_part in parts.values() for box in of_part], float)
    vertices, faces = box_mesh(boxes)
    part_of_box = np.repeat(np.arange(len(parts)), [len(of_part) for of_part in parts.values()])
    part = np.repeat(part_of_box, len(faces) // len(boxes))
    return Mesh(name, vertices, faces, part_names=tuple(parts), part=part)
