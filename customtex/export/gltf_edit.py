"""`scene.glb` from a glTF: the same file, in which only the textured primitives are new."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from customtex.export.gltf_builder import Builder, Json
from customtex.export.gltf_copy import write_copy
from customtex.export.labels import SceneLabels, add_labels
from customtex.export.original import Original
from customtex.export.own_materials import OwnMaterial
from customtex.export.variants import Variants
from customtex.heartbeat import heartbeat
from customtex.scene.frame import STRUCTURE
from customtex.scene.gltf.document import Document
from customtex.scene.gltf.extensions import DRACO, INSTANCING, extension
from customtex.scene.gltf.nodes import copy_matrices
from customtex.scene.gltf.primitives import Attributes, Primitive, read_primitive
from customtex.scene.mesh import Mesh
from customtex.scene.rows import distinct_indices

OUTDATED = ("TANGENT", "COLOR_")
"""Attributes that belong to the old material: they follow its UVs, or would tint the new one."""


@dataclass
class _User:
    """A node, or one of its GPU instances, that shows a mesh."""

    node: int
    copy: int | None
    instance: int
    pieces: list[tuple[Mesh, slice]] = field(default_factory=list)
    """Its primitives as they were read, each with its faces in the scene."""

    @property
    def faces(self) -> np.ndarray:
        return np.concatenate([np.arange(faces.start, faces.stop) for _, faces in self.pieces])


def write_edited_glb(
    variants: Variants, original: Original, labels: SceneLabels, path: Path
) -> None:
    assert original.document
    editor = _Editor(original.document, variants, original)
    editor.edit()
    add_labels(editor.builder.tree, labels, untouched=original.kept_whole(variants.scene))
    write_copy(original.document, editor.builder, path)


class _Editor:
    """Gives the nodes of textured instances new meshes, in a copy of a document's JSON."""

    def __init__(self, document: Document, variants: Variants, original: Original) -> None:
        self.builder = Builder(deepcopy(document.tree))
        self._document = document
        self._variants = variants
        self._scene = variants.scene
        self._original = original
        self._is_own = np.array([isinstance(each, OwnMaterial) for each in variants.all])

    def edit(self) -> None:
        showing = defaultdict(set)
        for index, node in enumerate(self._document.tree["nodes"]):
            showing[node.get("mesh")].add(index)
        for mesh, users in self._users().items():
            groups = defaultdict(list)
            for user in users:
                groups[self._look(user)].append(user)
            kept = groups.pop(None, [])
            versions = [(self._retextured(mesh, group), group) for group in groups.values()]
            is_needed = kept or showing[mesh] - {user.node for user in users}  # a hidden node's
            if versions and not is_needed:
                self.builder.tree["meshes"][mesh], kept = versions.pop(0)
            if versions:
                shown = [(self.builder.add("meshes", entry), group) for entry, group in versions]
                self._reassign([(mesh, kept), *shown])
            heartbeat()

    def _users(self) -> dict[int, list[_User]]:
        """By mesh."""
        users: dict[int, dict[tuple[int, int | None], _User]] = defaultdict(dict)
        for mesh, faces in self._original.pieces():
            assert mesh.origin
            place = (mesh.origin.node, mesh.origin.copy)
            user = _User(*place, int(self._scene.instance[faces.start]))
            users[mesh.origin.mesh].setdefault(place, user).pieces.append((mesh, faces))
        return {mesh: list(found.values()) for mesh, found in users.items()}

    def _look(self, user: _User) -> Hashable:
        """Equal for users that can go on sharing their mesh; None for one that does not change."""
        faces = user.faces
        is_own = self._is_own[self._variants.of_face[faces]]
        if is_own.all():
            return None
        transform = user.pieces[0][0].transform
        assert transform is not None
        # A pattern runs on from one piece of a floor or wall to the next, and has a true size.
        if self._scene.labels[user.instance] in STRUCTURE:
            return user.node, user.copy
        scale = tuple(f"{length:.2g}" for length in np.linalg.norm(transform[:3, :3], axis=0))
        return self._original.looks[user.instance], scale, is_own.tobytes()

    def _retextured(self, mesh: int, group: list[_User]) -> Json:
        """The mesh with the texels of that user which has the most."""
        user = max(group, key=self._texels) if len(group) > 1 else group[0]
        entry = deepcopy(self._document.item("meshes", mesh))
        pieces = {piece.origin.primitive: (piece, at) for piece, at in user.pieces if piece.origin}
        primitives: list[dict[str, Any]] = []
        for number, primitive in enumerate(entry["primitives"]):
            primitives += (
                self._divided(primitive, *pieces[number]) if number in pieces else [primitive]
            )
        return entry | {"primitives": primitives}

    def _texels(self, user: _User) -> float:
        corners = self._scene.uv[self._scene.faces[user.faces]]
        return np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum()

    def _divided(self, entry: Json, piece: Mesh, faces: slice) -> Iterator[Json]:
        """A primitive for each material that the faces of the old one now have."""
        of_face = self._variants.of_face[faces]
        if self._is_own[of_face].all():
            yield entry
            return
        primitive = read_primitive(self._document, entry)
        assert primitive
        assert piece.origin
        corners = self._scene.faces[faces, :: -1 if piece.origin.is_mirrored else 1]
        for index in np.unique(of_face):
            chosen = of_face == index
            # The scene's vertices are the file's, split where UVs part.
            vertices, triangles = distinct_indices(corners[chosen])
            source = np.empty(len(vertices), int)
            source[triangles] = primitive.faces[chosen]
            if (source[triangles] != primitive.faces[chosen]).any():  # 0.1 may have welded some
                vertices = corners[chosen].ravel()
                source = primitive.faces[chosen].ravel()
                triangles = np.arange(len(source)).reshape(-1, 3)
            uv = None if self._is_own[index] else self._scene.uv[vertices]
            new = self._primitive(entry, primitive, source, uv)
            new["indices"] = self.builder.add_indices(triangles)
            if uv is not None:
                new["material"] = self.builder.material(self._variants.all[index])
            yield new

    def _primitive(
        self, entry: Json, primitive: Primitive, source: np.ndarray, uv: np.ndarray | None
    ) -> Json:
        """With the vertices at `source`. Given `uv`, it is for a new material."""

        def taken(attributes: Attributes) -> Attributes:
            return {
                name: values[source]
                for name, values in attributes.items()
                if uv is None or not name.startswith((*OUTDATED, "TEXCOORD_0"))
            }

        attributes = taken(primitive.attributes)
        if "NORMAL" in attributes:  # quantized ones are not of unit length
            lengths = np.linalg.norm(attributes["NORMAL"], axis=1, keepdims=True)
            attributes["NORMAL"] = attributes["NORMAL"] / np.where(lengths > 0, lengths, 1)
        new: dict[str, Any] = {
            key: deepcopy(entry[key]) for key in ("material", "extras") if key in entry
        }
        if uv is not None:
            attributes["TEXCOORD_0"] = uv
        elif others := entry.get("extensions", {}).keys() - {DRACO}:
            new["extensions"] = {name: deepcopy(entry["extensions"][name]) for name in others}
        new["attributes"] = self.builder.add_attributes(attributes)
        if primitive.targets:
            unmoved = {"POSITION": np.zeros((len(source), 3))}  # a target must not be empty
            targets = (taken(target) or unmoved for target in primitive.targets)
            new["targets"] = list(map(self.builder.add_attributes, targets))
        return new

    def _reassign(self, versions: list[tuple[int, list[_User]]]) -> None:
        """Users of one mesh now show these several."""
        nodes = self.builder.tree["nodes"]
        taken = {node.get("name") for node in nodes}
        by_node = defaultdict(list)
        for mesh, group in versions:
            for user in group:
                by_node[user.node].append((mesh, user))
        for index, shown in by_node.items():
            node = nodes[index]
            mesh, user = shown[0]
            if any(other != mesh for other, _ in shown):
                self._expand(node, shown)
                continue
            node["mesh"] = mesh
            name = self._scene.names[user.instance]
            if not node.get("name") and user.copy is None and name not in taken:
                node["name"] = name  # it had that name from its mesh

    def _expand(self, node: Json, shown: list[tuple[int, _User]]) -> None:
        """GPU instances that no longer look alike become children of their node."""
        instancing = extension(node, INSTANCING)
        assert instancing
        matrices = list(copy_matrices(self._document, instancing["attributes"]))
        del node["extensions"][INSTANCING], node["mesh"]
        weights = {"weights": node.pop("weights")} if "weights" in node else {}
        for mesh, user in shown:
            assert user.copy is not None
            child = {
                "name": self._scene.names[user.instance],
                "mesh": mesh,
                "matrix": matrices[user.copy].T.ravel().tolist(),
            }
            node.setdefault("children", []).append(self.builder.add("nodes", child | weights))
