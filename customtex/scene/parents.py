"""Names that a file puts on a parent node, over children that say only `Object_4`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from customtex.materials.words import is_object
from customtex.scene.frame import STRUCTURE
from customtex.scene.mesh import Mesh
from customtex.scene.names import category, is_generic

COLLECTIONS = {
    *("room", "bedroom", "bathroom", "kitchen", "office", "interior", "house", "apartment"),
    *("furniture", "props", "decor", "decoration", "objects", "meshes", "assets", "environment"),
    *("structure", "architecture", "building", "set", "stuff", "misc", "static", "armature"),
}
"""Last words of names that cover many things, and say nothing of any one."""
GAP = 0.1
"""Between the pieces of one object, as a share of the smaller piece's size."""


def naming_parent(ancestors: Sequence[str]) -> str | None:
    """The nearest that says what its children are."""
    named = next((name for name in ancestors if not is_generic(name)), None)
    if named is None or category(named).rpartition(" ")[2] in COLLECTIONS:
        return None
    return None if {"obj", "fbx", "dae", "blend"} & set(named.lower().split(".")[1:]) else named


def adopt_parent_names(meshes: Sequence[Mesh]) -> tuple[list[Mesh], dict[str, str]]:
    """Generic children that together are one object become one instance, named as their parent.

    Also gives, by such a child's own name, the key that now names it.
    """
    families: dict[str, dict[str, list[Mesh]]] = defaultdict(lambda: defaultdict(list))
    for mesh in meshes:
        parent = naming_parent(mesh.ancestors)
        if parent and is_generic(mesh.name):
            families[parent][mesh.name].append(mesh)
    names = {mesh.name for mesh in meshes}
    aliases = {}
    parent_of = {}
    for parent, children in families.items():
        # A parent with a mesh is a thing itself, and what hangs on it may be anything.
        if parent not in names and _is_one_object(parent, list(children.values()), meshes):
            for child in children:
                parent_of[child] = parent
                aliases[child] = f"{parent}/{child}" if len(children) > 1 else parent
    adopted = [
        _adopted(mesh, parent_of[mesh.name], len(families[parent_of[mesh.name]]) > 1)
        if mesh.name in parent_of
        else mesh
        for mesh in meshes
    ]
    return adopted, aliases


def _adopted(mesh: Mesh, parent: str, is_part: bool) -> Mesh:
    part_names = mesh.part_names
    if is_part:
        part_names = tuple(f"{mesh.name} {part}".strip() for part in part_names)
    above = mesh.ancestors[mesh.ancestors.index(parent) + 1 :]
    return replace(mesh, name=parent, label="", part_names=part_names, ancestors=above)


def _is_one_object(parent: str, children: Sequence[Sequence[Mesh]], scene: Sequence[Mesh]) -> bool:
    """Whether they hang together and, unless the parent names an object, are not a whole scene."""
    if len(children) == 1:
        return True
    label = category(parent)
    if is_object(label) and label.endswith("s"):  # chairs may touch
        return False
    low, high = np.array([_box(child) for child in children]).swapaxes(0, 1)
    if not is_object(label) or label in STRUCTURE:
        spans = high.max(0) - low.min(0) >= 0.7 * np.ptp(_box(scene), axis=0)
        if spans.sum() >= 2:
            return False
    return _hang_together(low, high)


def _box(meshes: Sequence[Mesh]) -> np.ndarray:
    """(2, 3) the lowest and the highest corner."""
    corners = np.concatenate([mesh.box for mesh in meshes])
    return np.array([corners.min(0), corners.max(0)])


def _hang_together(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether a chain of touching boxes leads from each to every other."""
    size = (high - low).max(1)
    reached = {0}
    waiting = [0]
    while waiting:
        piece = waiting.pop()
        gap = np.maximum(low - high[piece], low[piece] - high).max(1)
        touching = set(np.flatnonzero(gap <= GAP * np.minimum(size, size[piece])).tolist())
        waiting += touching - reached
        reached |= touching
    return len(reached) == len(size)
