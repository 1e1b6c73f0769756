"""A mesh as a loader reads it, before it is joined with the others into a scene."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

Wrap = Literal["repeat", "clamp", "mirror"]
"""What a texture shows beyond its edge."""


class Origin(NamedTuple):
    """The glTF primitive that a mesh is, vertex for vertex and triangle for triangle."""

    node: int
    mesh: int
    primitive: int
    copy: int | None
    """Which of the node's GPU instances it is, if the node has any."""
    is_mirrored: bool
    """Whether each triangle's corners are in the reverse of the file's order."""


@dataclass(frozen=True)
class Mesh:
    """Triangles that belong to one instance, in the scene's frame."""

    name: str
    """The instance's name. Meshes with the same name become one instance."""
    vertices: np.ndarray
    faces: np.ndarray
    normals: np.ndarray | None = None
    uv: np.ndarray | None = None
    texture: np.ndarray | None = None
    """uint8 (H, W, 3). Read only from scenes that are to be scored."""
    model: str = ""
    """The id of its 3D-FUTURE model, which comes with a picture."""
    prompt: str = ""
    """A description that its scene gives for it."""
    label: str = ""
    """What kind of thing it is, if its name does not say."""
    part_names: tuple[str, ...] = ("",)
    """Within an instance, parts with the same name become one."""
    part: np.ndarray | None = None
    """(F,) indices into `part_names`; None if all faces are in the first."""
    materials: tuple[str, ...] = ()
    """From an OBJ or USD: for each of `part_names`, the name of its material."""
    is_finished: bool = False
    """From a glTF: whether an artist has given it a material or vertex colours."""
    ancestors: tuple[str, ...] = ()
    """The names of the nodes above its own, the nearest first."""
    transform: np.ndarray | None = None
    """(4, 4) from its own frame to the scene's, if its file places it. `vertices` are placed."""
    origin: Origin | None = None
    """Where it stands in its file, if that is a glTF."""
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    """Of `texture`, along u and v."""

    @cached_property
    def box(self) -> np.ndarray:
        """(2, 3) the lowest and the highest corner of its bounding box."""
        return np.array([self.vertices.min(0), self.vertices.max(0)])
