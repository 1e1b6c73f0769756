"""The base colour of a glTF material, and where it lies on a primitive."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from customtex.errors import InputError
from customtex.scene.gltf.document import Document
from customtex.scene.gltf.extensions import SPECULAR_GLOSSINESS, TEXTURE_TRANSFORM, extension
from customtex.scene.gltf.primitives import Primitive
from customtex.scene.mesh import Wrap

WRAPS: dict[int, Wrap] = {10497: "repeat", 33071: "clamp", 33648: "mirror"}
GAMMA = 2.2

Textures = dict[tuple[int | None, tuple[float, ...]], np.ndarray]
"""By image and factor. Materials often differ only in other ways."""


@dataclass(frozen=True)
class BaseColor:
    """A picture, and how a primitive's UVs look it up."""

    texture: np.ndarray
    """uint8 (H, W, 3): the material's picture, or white, times its factor."""
    uv_set: int
    transform: np.ndarray
    """(2, 3), applied to (u, v, 1)."""
    wrap: tuple[Wrap, Wrap]

    def uv(self, primitive: Primitive) -> np.ndarray | None:
        uv = primitive.attributes.get(f"TEXCOORD_{self.uv_set}")
        return None if uv is None else uv @ self.transform[:, :2].T + self.transform[:, 2]


def base_color(document: Document, index: int, known: Textures) -> BaseColor:
    """Of `materials[index]`. Its picture is taken from `known`, or added to it."""
    slot, factor = slot_and_factor(document.item("materials", index))
    texture = document.item("textures", slot["index"]) if slot else {}
    sampler = document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
    transform = extension(slot, TEXTURE_TRANSFORM) or {}
    key = (image_source(texture), factor)
    if key not in known:
        known[key] = _pixels(document, *key)
    return BaseColor(
        texture=known[key],
        uv_set=transform.get("texCoord", slot.get("texCoord", 0)),
        transform=uv_matrix(transform),
        wrap=(WRAPS[sampler.get("wrapS", 10497)], WRAPS[sampler.get("wrapT", 10497)]),
    )


def slot_and_factor(material: dict[str, Any]) -> tuple[dict[str, Any], tuple[float, ...]]:
    model = extension(material, SPECULAR_GLOSSINESS)
    name = "diffuse"
    if model is None:
        model = material.get("pbrMetallicRoughness", {})
        name = "baseColor"
    return model.get(f"{name}Texture", {}), tuple(model.get(f"{name}Factor", (1, 1, 1))[:3])


def material_name(document: Document, index: int) -> str:
    return str(document.item("materials", index).get("name") or f"material_{index}")


def image_source(texture: dict[str, Any]) -> int | None:
    """The PNG or JPEG if there is one, else what an extension gives, such as a WebP."""
    offers = (texture, *texture.get("extensions", {}).values())
    return next((offer["source"] for offer in offers if "source" in offer), None)


def _pixels(document: Document, image: int | None, factor: tuple[float, ...]) -> np.ndarray:
    pixels = np.full((1, 1, 3), 255, np.uint8)
    if image is not None:
        try:
            pixels = np.asarray(Image.open(io.BytesIO(document.image(image))).convert("RGB"))
        except Image.UnidentifiedImageError:
            kind = document.item("images", image).get("mimeType", "of an unknown type")
            raise InputError(f"images[{image}] is {kind}; export it with PNG or JPEG") from None
    if factor == (1, 1, 1):
        return pixels
    gain = np.clip(factor, 0, 1) ** (1 / GAMMA)  # the factor is linear
    return (pixels * gain).round().astype(np.uint8)


def uv_matrix(transform: dict[str, Any]) -> np.ndarray:
    angle = transform.get("rotation", 0)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.column_stack([rotation * transform.get("scale", 1), transform.get("offset", (0, 0))])
