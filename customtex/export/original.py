"""A scene as its file has it: what the exports take over unchanged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from customtex.export.own_materials import GltfOwnMaterial, MtlOwnMaterial, OwnMaterial
from customtex.export.variants import Variants
from customtex.memo import Memo, no_memo
from customtex.render.paint import Paint
from customtex.scene.front.future import TEXTURE, open_assets
from customtex.scene.gltf.document import Document
from customtex.scene.gltf.extensions import TEXTURE_TRANSFORM, extension
from customtex.scene.gltf.materials import uv_matrix
from customtex.scene.gltf.primitives import read_primitive
from customtex.scene.load import is_gltf, is_house, load_meshes
from customtex.scene.mesh import Mesh
from customtex.scene.mtl import MtlMaterial
from customtex.scene.own import named_materials
from customtex.scene.record import Scene
from customtex.scene.rows import distinct_indices, distinct_rows
from customtex.scene.source import Source

PAINT_SIZE = 1024
"""Of a kept texture in a training view, which is smaller still."""


@dataclass(frozen=True)
class KeptPaint:
    """The base colour of the faces that keep their own materials."""

    faces: np.ndarray
    """(F,) bool."""
    corners: np.ndarray
    """(F, 3, 2) UVs in their own textures."""
    paint: Paint

    def __call__(self, face: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
        """(P, 3) sRGB in [0, 1], at points of kept faces."""
        a, b, c = self.corners[face].swapaxes(0, 1)
        return self.paint(face, a + (b - a) * barycentric[:, :1] + (c - a) * barycentric[:, 1:])


@dataclass(frozen=True)
class Original:
    """The input of a scene that is being exported. Its file is read when first needed."""

    source: Source
    kept: np.ndarray
    """(F,) bool: the faces that keep their own materials."""
    looks: Sequence[str] = ()
    """By instance; equal for those that were given the same reference."""
    memo: Memo = no_memo

    @cached_property
    def document(self) -> Document | None:
        return Document.read(self.source.path) if is_gltf(self.source.path) else None

    def read_ahead(self) -> None:
        """Reads now what exporting will need of the file."""
        if self.document or self.kept.any():
            list(self.pieces())

    def pieces(self) -> Iterator[tuple[Mesh, slice]]:
        """The file's meshes, each with its faces in the scene."""
        start = 0
        for mesh in self._meshes:
            yield mesh, slice(start, start + len(mesh.faces))
            start += len(mesh.faces)

    def kept_whole(self, scene: Scene) -> set[str]:
        """The names of the instances of which no face is textured."""
        instances = zip(scene.names, scene.face_ranges, strict=True)
        return {name for name, faces in instances if self.kept[faces].all()}

    def over(self, variants: Variants) -> Variants:
        """With the kept faces in their own materials and UVs."""
        if not self.kept.any():
            return variants
        materials, of_face, corners = self._own
        everything = [*variants.all, *materials]
        of_face = np.where(self.kept, len(variants.all) + of_face, variants.of_face)
        used, of_face = distinct_indices(of_face)
        scene = _with_uvs(variants.scene, self.kept, corners[self.kept])
        return Variants(scene, [everything[index] for index in used], of_face)

    def paint(self) -> KeptPaint:
        materials, of_face, corners = self._own
        corners = corners.copy()
        for index, material in enumerate(materials):
            corners[of_face == index] = material.placed(corners[of_face == index])
        textures = [material.pixels(PAINT_SIZE) for material in materials]
        return KeptPaint(self.kept, corners, Paint(textures, of_face))

    @cached_property
    def _meshes(self) -> list[Mesh]:
        return load_meshes(self.source, is_house(self.source.path), self.memo)

    @cached_property
    def _own(self) -> tuple[list[OwnMaterial], np.ndarray, np.ndarray]:
        """The kept faces' materials, each face's index among them, and its corners' UVs."""
        numbers: dict[OwnMaterial, int] = {}
        of_face = np.full(len(self.kept), -1, np.int32)
        corners = np.zeros((len(self.kept), 3, 2), np.float32)
        finder = _Materials(self.source, self.document)
        for mesh, faces in self.pieces():
            if not self.kept[faces].any():
                continue
            materials, uv = finder.of(mesh)
            indices = np.array([numbers.setdefault(each, len(numbers)) for each in materials])
            of_face[faces] = indices[0 if mesh.part is None else mesh.part]
            if uv is not None:
                corners[faces] = np.nan_to_num(uv)[mesh.faces]
        return list(numbers), of_face, corners


class _Materials:
    """Finds the materials of a source's meshes. Each is made once."""

    def __init__(self, source: Source, document: Document | None) -> None:
        self._source = source
        self._document = document
        self._none = MtlOwnMaterial("none", MtlMaterial(source.path, {"kd": "0.8 0.8 0.8"}))
        self._of_gltf = cache(GltfOwnMaterial)
        self._of_model = cache(self._read_model)

    def of(self, mesh: Mesh) -> tuple[list[OwnMaterial], np.ndarray | None]:
        """One for each of its parts, and its vertices' UVs in those."""
        if self._document:
            return self._of_primitive(self._document, mesh)
        if mesh.model:
            return [self._of_model(mesh.model)] * len(mesh.part_names), mesh.uv
        names = mesh.materials or [""] * len(mesh.part_names)
        return [self._of_obj.get(name, self._none) for name in names], mesh.uv

    @cached_property
    def _of_obj(self) -> dict[str, OwnMaterial]:
        listed = named_materials(self._source.path)
        return {name: MtlOwnMaterial(name, material) for name, material in listed.items()}

    def _read_model(self, model: str) -> OwnMaterial:
        texture = open_assets(self._source.assets, self._source.path).file(model, TEXTURE)
        if texture is None:
            return self._none
        return MtlOwnMaterial(model, MtlMaterial(texture, {"kd": "1 1 1", "map_kd": TEXTURE}))

    def _of_primitive(
        self, document: Document, mesh: Mesh
    ) -> tuple[list[OwnMaterial], np.ndarray | None]:
        assert mesh.origin
        entry = document.item("meshes", mesh.origin.mesh)["primitives"][mesh.origin.primitive]
        if "material" not in entry:
            return [self._none], mesh.uv
        material = self._of_gltf(document, entry["material"])
        transform = extension(material.main_slot, TEXTURE_TRANSFORM) or {}
        uv = mesh.uv
        if uv_set := transform.get("texCoord", material.main_slot.get("texCoord", 0)):
            primitive = read_primitive(document, entry)
            assert primitive
            uv = primitive.attributes.get(f"TEXCOORD_{uv_set}")
        matrix = uv_matrix(transform)
        return [material], None if uv is None else uv @ matrix[:, :2].T + matrix[:, 2]


def _with_uvs(scene: Scene, chosen: np.ndarray, corners: np.ndarray) -> Scene:
    """The chosen faces get vertices of their own, with these (N, 3, 2) UVs."""
    old = scene.faces[chosen].ravel()
    uv = np.ascontiguousarray(corners.reshape(-1, 2), np.float32)
    bits = uv.view(np.int64).ravel()
    used, new = distinct_indices(old)
    first = np.empty(len(used), np.intp)
    first[new] = np.arange(len(new))
    if (bits[first][new] != bits).any():  # some vertex has several UVs, and must be split
        first, new = distinct_rows(np.column_stack([old, bits]))
    faces = scene.faces.copy()
    faces[chosen] = len(scene.vertices) + new.reshape(-1, 3)
    return replace(
        scene,
        vertices=np.concatenate([scene.vertices, scene.vertices[old[first]]]),
        normals=np.concatenate([scene.normals, scene.normals[old[first]]]),
        uv=np.concatenate([scene.uv, uv[first]]),
        faces=faces,
    )
