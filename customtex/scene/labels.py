"""What a scene's unnamed instances are, as far as its file and its geometry tell."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from customtex.scene.frame import names_a_room
from customtex.scene.mesh import Mesh
from customtex.scene.names import category, is_generic
from customtex.scene.parents import naming_parent
from customtex.scene.record import Scene
from customtex.scene.structure import find_structure
from customtex.scene.units import HIGHEST_ROOM, UNITS

SURE = 0.5
"""The least confidence at which CLIP's guess becomes an instance's label."""


class Guess(NamedTuple):
    """What an unnamed instance seems to be."""

    label: str
    confidence: float
    """From 0 to 1."""


def with_parents_labels(meshes: Sequence[Mesh]) -> list[Mesh]:
    """Separate generic children of `chairs` are chairs. A parent of half the scene says nothing."""
    parent_of = {mesh.name: naming_parent(mesh.ancestors) for mesh in meshes}
    children = Counter(parent_of.values())

    def labelled(mesh: Mesh) -> Mesh:
        parent = parent_of[mesh.name]
        if not parent or parent in parent_of or mesh.label or not is_generic(mesh.name):
            return mesh
        is_telling = children[parent] <= len(parent_of) / 2
        return replace(mesh, label=category(parent)) if is_telling else mesh

    return list(map(labelled, meshes))


def unnamed_instances(scene: Scene) -> list[int]:
    """Those whose labels are generic, or all if one word is simply numbered through."""
    if len(scene.names) > 4 and len(set(scene.labels)) == 1 and not names_a_room(scene):
        return list(range(len(scene.names)))
    return [
        instance
        for instance, (name, label) in enumerate(zip(scene.names, scene.labels, strict=True))
        if is_generic(name) and (label == category(name) or is_generic(label))
    ]


def guess_structure(scene: Scene, unnamed: Sequence[int], knows_unit: bool) -> dict[int, Guess]:
    """The floors, walls and ceilings among `unnamed`. An unknown unit may be any metric one."""
    if not unnamed:
        return {}
    found = find_structure(scene)
    for unit in () if knows_unit or found else ("m", "cm", "mm"):
        in_unit = find_structure(replace(scene, metres=UNITS[unit]))
        height = (scene.bounds[1] - scene.bounds[0])[1] * UNITS[unit]
        if height < HIGHEST_ROOM and {"wall", "room"} & {label for label, _ in in_unit.values()}:
            found = in_unit
            break
    return {instance: Guess(*found[instance]) for instance in unnamed if instance in found}
