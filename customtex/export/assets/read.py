"""Read a `scene.glb` that customtex has written."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from customtex.export.assets.material import Bitmap, Factors, PbrMaterial, slot_of
from customtex.export.assets.record import Asset, FinishedScene, Piece, placing_transform
from customtex.export.gltf_lights import read_lights
from customtex.materials.channels import CHANNELS, PBR
from customtex.materials.kinds import MATERIALS
from customtex.scene.annotation import Annotation, annotate
from customtex.scene.gltf.document import Document
from customtex.scene.gltf.extensions import SPECULAR_GLOSSINESS, TEXTURE_TRANSFORM, extension
from customtex.scene.gltf.materials import WRAPS, image_source, slot_and_factor, uv_matrix
from customtex.scene.gltf.primitives import read_primitive
from customtex.scene.load import load, reading
from customtex.scene.mesh import Mesh
from customtex.scene.record import TO_Y_UP
from customtex.scene.source import Source
from customtex.scene.transform import transformed

Json = dict[str, Any]
REPEAT = 10497


def read_finished(source: Source, known: Mapping[str, Annotation]) -> FinishedScene:
    """`known` are by instance. One that is missing is worked out from the file."""
    loaded = load(source)
    scene = loaded.scene
    annotations = dict(known)
    if not annotations.keys() >= set(scene.names):
        annotations = dict(zip(scene.names, annotate(scene), strict=True)) | annotations
    to_world = np.eye(4)
    to_world[:3, :3] = TO_Y_UP[scene.up] * scene.metres
    pieces = defaultdict(list)
    with reading(source) as path:
        reader = _PieceReader(Document.read(path))
        for mesh in loaded.meshes:
            to_own = np.linalg.inv(placing_transform(annotations[mesh.name])) @ to_world
            pieces[mesh.name].append(reader.piece(mesh, to_own))
        lights = read_lights(reader.document, to_world)
    return FinishedScene([Asset(name, annotations[name], pieces[name]) for name in pieces], lights)


class _PieceReader:
    """Gives each of a document's primitives its material. Each picture is opened once."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._bitmap = cache(lambda image: Bitmap.open(document.image(image)))
        self._material = cache(self._read_material)

    def piece(self, mesh: Mesh, to_own: np.ndarray) -> Piece:
        assert mesh.origin
        entry = self.document.item("meshes", mesh.origin.mesh)["primitives"][mesh.origin.primitive]
        primitive = read_primitive(self.document, entry)
        assert primitive
        material, (uv_set, uv_transform) = self._material(entry.get("material"))
        uv = primitive.attributes.get(f"TEXCOORD_{uv_set}", np.zeros((len(mesh.vertices), 2)))
        uv = uv @ uv_transform[:, :2].T + uv_transform[:, 2]
        if (colors := primitive.attributes.get("COLOR_0")) is not None:
            tint = np.multiply(material.factors.color, colors[:, :3].mean(0)).tolist()
            material = replace(material, factors=replace(material.factors, color=tuple(tint)))
        used, faces = np.unique(mesh.faces, return_inverse=True)
        normals = None if mesh.normals is None else mesh.normals[used]
        own = replace(
            mesh, vertices=mesh.vertices[used], faces=faces.reshape(-1, 3), normals=normals
        )
        own = _in_own_frame(own, to_own)
        return Piece(own.vertices, own.faces, own.normals, _steady(uv[used], 6), material)

    def _read_material(self, index: int | None) -> tuple[PbrMaterial, tuple[int, np.ndarray]]:
        """And where its textures lie. One that lies otherwise than the first is left out."""
        if index is None:
            return PbrMaterial(), _mapping({})
        entry = self.document.item("materials", index)
        paths = dict.fromkeys(channel.gltf.texture for channel in CHANNELS if channel.gltf)
        slots = {path: _at(entry, path) for path in paths}
        slots[slot_of("albedo")], color = slot_and_factor(entry)
        slots = {path: slot for path, slot in slots.items() if slot}
        first: dict[str, Any] = next(iter(slots.values()), {})
        uv_set, uv_transform = _mapping(first)
        textures = {}
        for path, slot in slots.items():
            image = image_source(self.document.item("textures", slot["index"]))
            own_set, own_transform = _mapping(slot)
            if image is not None and own_set == uv_set and (own_transform == uv_transform).all():
                textures[path] = self._bitmap(image)
        factors = replace(
            _factors(entry), color=(color[0], color[1], color[2]), wrap=self._wrap(first)
        )
        albedo = textures.get(slot_of("albedo"))
        if albedo and factors.alpha_mode != "OPAQUE":
            factors = replace(factors, has_cutout=albedo.alpha is not None)
        return PbrMaterial(factors, textures), (uv_set, uv_transform)

    def _wrap(self, slot: Json) -> tuple:
        texture = self.document.item("textures", slot["index"]) if slot else {}
        sampler = self.document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        return tuple(WRAPS[sampler.get(axis, REPEAT)] for axis in ("wrapS", "wrapT"))


def _factors(entry: Json) -> Factors:
    pbr = entry.get(PBR, {})
    if glossy := extension(entry, SPECULAR_GLOSSINESS):
        pbr = {"metallicFactor": 0, "roughnessFactor": 1 - glossy.get("glossinessFactor", 1)}
    mode = entry.get("alphaMode", "OPAQUE")
    alpha = 1 if mode == "OPAQUE" else pbr.get("baseColorFactor", (1, 1, 1, 1))[3]
    # Few simulators refract, so such glass becomes as see-through as ours.
    if transmission := _at(entry, "extensions.KHR_materials_transmission.transmissionFactor"):
        mode = "BLEND"
        alpha *= 1 - transmission * (1 - MATERIALS["glass"].alpha)
    strength = _at(entry, "extensions.KHR_materials_emissive_strength.emissiveStrength") or 1
    return Factors(
        name=str(entry.get("name") or "material"),
        alpha=alpha,
        alpha_mode=mode,
        alpha_cutoff=entry.get("alphaCutoff", 0.5),
        roughness=pbr.get("roughnessFactor", 1),
        metallic=pbr.get("metallicFactor", 1),
        emission=tuple(strength * value for value in entry.get("emissiveFactor", (0, 0, 0))),
        normal_scale=entry.get("normalTexture", {}).get("scale", 1),
    )


def _at(tree: Any, dotted_path: str) -> Any:
    for key in dotted_path.split("."):
        tree = (tree or {}).get(key)
    return tree


def _mapping(slot: Json) -> tuple[int, np.ndarray]:
    """A texture's UV set, and the (2, 3) transform of it."""
    transform = extension(slot, TEXTURE_TRANSFORM) or {}
    return int((slot | transform).get("texCoord", 0)), uv_matrix(transform)


def _in_own_frame(mesh: Mesh, to_own: np.ndarray) -> Mesh:
    """By way of its node's frame, so that all placements of a mesh give the very same numbers."""
    node = mesh.transform
    if node is None or np.linalg.matrix_rank(node) < 4:
        node = np.eye(4)
    rest = to_own @ node
    signs = np.diag(np.sign(rest.diagonal()))
    stored = transformed(mesh, np.linalg.inv(node))
    own = transformed(stored, signs if np.allclose(rest, signs, atol=1e-5) else rest)
    normals = None if own.normals is None else _steady(own.normals, 4)
    return replace(own, vertices=_steady(own.vertices, 6), normals=normals)


def _steady(values: np.ndarray, decimals: int) -> np.ndarray:
    """float32, without the traces of rounding that there are near zero."""
    return values.astype(np.float32).round(decimals) + np.float32(0)
