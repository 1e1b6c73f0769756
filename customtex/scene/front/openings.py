"""Doors and windows. 3D-FRONT only lines each opening, and lists it under one of its two rooms."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from customtex.scene.front.house import House, Json, Room
from customtex.scene.front.joinery import door, window
from customtex.scene.front.shell import mesh_triangles, over_floor
from customtex.scene.mesh import Mesh

LININGS = ("Door", "Window", "Hole")
# In metres.
SMALLEST = 0.25
THINNEST = 0.07
TOUCHING = 0.01
HIGHEST_THRESHOLD = 0.15
BAY_FRAME = 0.06
"""How far the frame of a bay window reaches beyond its pane."""


@dataclass(frozen=True)
class Opening:
    """A box in a wall. In its own frame X is along the wall, and the origin is on its base."""

    transform: np.ndarray
    size: np.ndarray
    """Width, height and depth."""
    is_door: bool

    @classmethod
    def around(cls, triangles: np.ndarray, kind: str) -> Self | None:
        """From a lining, or from a bay window's pane. None if it is too small to be one."""
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        level = normals * (1, 0, 1)
        largest = level[np.linalg.norm(level, axis=1).argmax()]
        if not largest.any():
            return None
        along = largest / np.linalg.norm(largest)  # a jamb faces along its wall
        if kind == "BayWindow":
            along = np.cross(along, (0, 1, 0))
        axes = np.column_stack([along, (0, 1, 0), np.cross(along, (0, 1, 0))])
        points = triangles.reshape(-1, 3) @ axes
        size = np.ptp(points, axis=0)
        if size[:2].min() < SMALLEST:
            return None
        transform = np.eye(4)
        transform[:3, :3] = axes
        transform[:3, 3] = axes @ (points.min(0) + size * (0.5, 0, 0.5))
        is_door = kind == "Door" or (kind == "Hole" and transform[1, 3] < HIGHEST_THRESHOLD)
        return cls(transform, np.maximum(size, THINNEST), is_door)

    def borders(self, floor: np.ndarray) -> bool:
        across = self.transform[:3, 2] * (self.size[2] / 2 + 0.05)
        return bool(over_floor(self.transform[:3, 3] + [across, -across], floor).any())

    def filled(self) -> Mesh:
        mesh = door(self.size) if self.is_door else window(self.size)
        vertices = mesh.vertices @ self.transform[:3, :3].T + self.transform[:3, 3]
        return replace(mesh, vertices=vertices, transform=self.transform)


def doors_and_windows(house: House, room: Room, floor: np.ndarray) -> Iterator[Mesh]:
    """One for each opening in the room's walls. An open passage gets a door too."""
    found = [Opening.around(pane, "BayWindow") for pane in _bay_panes(room)]
    for kind in LININGS:
        meshes = [mesh for each in house.rooms for mesh in each.meshes if mesh.get("type") == kind]
        lined = (Opening.around(lining, kind) for lining in _linings(meshes))
        found += [opening for opening in lined if opening and opening.borders(floor)]
    counts: Counter[str] = Counter()
    for opening in filter(None, found):
        mesh = opening.filled()
        counts[mesh.name] += 1
        yield replace(mesh, name=f"{mesh.name}_{counts[mesh.name]}")


def without_bay_panes(room: Room) -> Room:
    """Without the panes of its bay windows and their frames, which would be taken for wall."""
    boxes = [_bounds(pane) for pane in _bay_panes(room)]

    def is_replaced(mesh: Json) -> bool:
        if mesh.get("type") != "BayWindow" or not mesh.get("faces"):
            return False
        bounds = _bounds(mesh_triangles(mesh))
        return any(np.abs(bounds - box).max() < BAY_FRAME for box in boxes)

    return replace(room, meshes=[mesh for mesh in room.meshes if not is_replaced(mesh)])


def _bay_panes(room: Room) -> list[np.ndarray]:
    """A pane is one upright rectangle."""
    meshes = [mesh_triangles(mesh) for mesh in room.meshes if mesh.get("type") == "BayWindow"]
    return [mesh for mesh in meshes if len(mesh) == 2 and Opening.around(mesh, "BayWindow")]


def _linings(meshes: list[Json]) -> list[np.ndarray]:
    """A lining may come in pieces, such as its jambs and its threshold, which share corners."""
    linings: list[np.ndarray] = []
    for piece in filter(len, map(mesh_triangles, meshes)):
        touching = [lining for lining in linings if _share_a_corner(lining, piece)]
        linings = [lining for lining in linings if not _share_a_corner(lining, piece)]
        linings.append(np.concatenate([*touching, piece]))
    return linings


def _share_a_corner(first: np.ndarray, second: np.ndarray) -> bool:
    gaps = np.abs(first.reshape(-1, 1, 3) - second.reshape(-1, 3)).max(2)
    return bool(gaps.min() < TOUCHING)


def _bounds(triangles: np.ndarray) -> np.ndarray:
    return np.array([triangles.min((0, 1)), triangles.max((0, 1))])
