"""A glTF's instances. Each is a node with a mesh, and its parts are that mesh's materials."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from upath import UPath

from customtex.errors import InputError
from customtex.scene.blank import is_blank_gltf, is_one_grey
from customtex.scene.gltf.document import Document
from customtex.scene.gltf.materials import GAMMA, Textures, base_color, material_name
from customtex.scene.gltf.nodes import Placement, parents, placements, world_matrices
from customtex.scene.gltf.pose import morphed, skin_matrices
from customtex.scene.gltf.primitives import Primitive, read_primitive
from customtex.scene.mesh import Mesh, Origin
from customtex.scene.names import category, is_generic, numbered_apart
from customtex.scene.transform import is_mirror, transformed

NAMELESS = "GLTF"
WHITE = np.full((1, 1, 3), 255, np.uint8)
GREY = np.full((1, 1, 3), 204, np.uint8)


def read_gltf(
    path: UPath, notes: list[str], materials: bool = False, lenient: bool = False
) -> Iterator[Mesh]:
    """A mesh for each placement of each primitive, in the order of the file's meshes.

    If `lenient`, each has a colour even without a material, or with a picture that cannot be read.
    """
    reader = _Reader(Document.read(path), materials, lenient)
    yield from reader.meshes()
    notes += reader.notes()


class _Reader:
    """Puts a document's primitives where its nodes say, under the nodes' names."""

    def __init__(self, document: Document, materials: bool, lenient: bool) -> None:
        self._document = document
        self._with_materials = materials
        self._lenient = lenient
        self._nodes = document.tree.get("nodes", [])
        self._parents = parents(document)
        self._world = world_matrices(document)
        self._placements = list(placements(document))
        self._names = _names(document, self._placements)
        self._textures: Textures = {}
        self._with_triangles: set[int] = set()

    def meshes(self) -> Iterator[Mesh]:
        users = defaultdict(list)
        for placement in self._placements:
            users[self._nodes[placement.node]["mesh"]].append(placement)
        for index in sorted(users):
            for number, entry in enumerate(self._document.item("meshes", index)["primitives"]):
                primitive = read_primitive(self._document, entry)
                if primitive is None:
                    continue
                if self._with_materials:  # a result may have dozens of materials to a mesh
                    primitive = primitive.without_unused_vertices()
                for placement in users[index]:
                    self._with_triangles.add(placement.node)
                    mesh = self._placed(primitive, number, placement)
                    yield self._colored(mesh, primitive, entry) if self._with_materials else mesh

    def notes(self) -> list[str]:
        """On the nodes whose meshes gave no instance."""
        with_mesh = {index for index, node in enumerate(self._nodes) if "mesh" in node}
        shown = {placement.node for placement in self._placements}
        left_out = {
            "hidden, or outside the file's default scene": with_mesh - shown,
            "only points or lines": shown - self._with_triangles,
        }
        return [
            f"not textured ({why}): {', '.join(self._names[node, None] for node in sorted(nodes))}"
            for why, nodes in left_out.items()
            if nodes
        ]

    def _placed(self, primitive: Primitive, number: int, placement: Placement) -> Mesh:
        node = self._nodes[placement.node]
        entry = self._document.item("meshes", node["mesh"])
        weights = node.get("weights", entry.get("weights", ()))
        matrix = placement.matrix
        if "skin" in node and "JOINTS_0" in primitive.attributes:
            skin = self._document.item("skins", node["skin"])
            matrix = skin_matrices(self._document, skin, primitive, self._world)
        vertices = morphed(primitive, "POSITION", weights)
        assert vertices is not None
        mesh = Mesh(
            name=self._names[placement.node, placement.copy],
            vertices=vertices,
            faces=primitive.faces,
            normals=morphed(primitive, "NORMAL", weights),
            uv=primitive.attributes.get("TEXCOORD_0"),
            label=_label(self._names[placement.node, placement.copy], _name(entry)),
            part_names=(self._part_name(entry["primitives"], number),),
            is_finished=self._is_finished(entry["primitives"][number], primitive),
            ancestors=tuple(self._ancestors(placement)),
            origin=Origin(placement.node, node["mesh"], number, placement.copy, is_mirror(matrix)),
            transform=placement.matrix,
        )
        return transformed(mesh, matrix)

    def _colored(self, mesh: Mesh, primitive: Primitive, entry: dict[str, Any]) -> Mesh:
        tints = primitive.attributes.get("COLOR_0")
        if self._lenient:
            mesh = replace(mesh, texture=GREY if tints is None else WHITE)
        with suppress(*([InputError, OSError] if self._lenient else [])):
            if "material" in entry:
                color = base_color(self._document, entry["material"], self._textures)
                mesh = replace(mesh, texture=color.texture, uv=color.uv(primitive), wrap=color.wrap)
        if (
            self._lenient
            and tints is not None
            and mesh.texture is not None
            and mesh.texture.size == 3
        ):
            gain = tints[:, :3].mean(0).clip(0, 1) ** (1 / GAMMA)
            return replace(mesh, texture=(mesh.texture * gain).round().astype(np.uint8))
        return mesh

    def _is_finished(self, entry: dict[str, Any], primitive: Primitive) -> bool:
        material = (
            self._document.item("materials", entry["material"]) if "material" in entry else {}
        )
        return not (is_blank_gltf(material) and is_one_grey(primitive.attributes.get("COLOR_0")))

    def _part_name(self, primitives: Sequence[dict[str, Any]], number: int) -> str:
        index = primitives[number].get("material")
        if index is None:
            return f"primitive_{number}" if len(primitives) > 1 else ""
        return material_name(self._document, index)

    def _ancestors(self, placement: Placement) -> Iterator[str]:
        node = self._parents.get(placement.node)
        while node is not None:
            if (node, None) in self._names:
                yield self._names[node, None]
            node = self._parents.get(node)


def _names(document: Document, placed: Sequence[Placement]) -> dict[tuple[int, int | None], str]:
    """By node and GPU copy, a name that no other has. A nameless node takes its mesh's."""
    nodes = list(enumerate(document.tree.get("nodes", [])))
    meshes = document.tree.get("meshes", [])
    mesh_names = numbered_apart([_name(mesh) or NAMELESS for mesh in meshes])
    wanted: dict[tuple[int, int | None], str] = {
        (index, None): _name(node) for index, node in nodes if _name(node)
    }
    for index, node in nodes:
        if "mesh" in node:
            document.item("meshes", node["mesh"])
            wanted.setdefault((index, None), mesh_names[node["mesh"]])
    for placement in placed:
        wanted.setdefault((placement.node, placement.copy), wanted[placement.node, None])
    return dict(zip(wanted, numbered_apart(list(wanted.values())), strict=True))


def _label(name: str, mesh_name: str) -> str:
    """A node called `Object_4` may place a mesh that is called `Sofa`."""
    says_more = mesh_name and is_generic(name) and not is_generic(mesh_name)
    return category(mesh_name) if says_more else ""


def _name(item: dict[str, Any]) -> str:
    return str(item.get("name") or "")
