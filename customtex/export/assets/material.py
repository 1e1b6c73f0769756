"""A material in glTF's metallic-roughness model."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np
from PIL import Image

from customtex.materials.channels import CHANNEL_BY_NAME, DEFAULT_ROUGHNESS
from customtex.render.paint import sample_texture
from customtex.scene.mesh import Wrap

JPEG_QUALITY = 90


@dataclass(frozen=True, eq=False)
class Bitmap:
    """The picture of a texture."""

    image: Image.Image
    """Decoded when it is first used."""
    data: bytes = b""
    """The file that it came from, if any."""

    @classmethod
    def open(cls, data: bytes) -> Self:
        return cls(Image.open(io.BytesIO(data)), data)

    @cached_property
    def rgb(self) -> np.ndarray:
        return np.asarray(self.image.convert("RGB"))

    @cached_property
    def alpha(self) -> np.ndarray | None:
        """None if it is opaque."""
        if not self.image.has_transparency_data:
            return None
        alpha = np.asarray(self.image.convert("RGBA"))[..., 3]
        return alpha if alpha.min() < 255 else None

    @cached_property
    def png(self) -> bytes:
        if self.image.format == "PNG" and self.image.mode in ("RGB", "RGBA"):
            return self.data
        file = io.BytesIO()
        self.image.convert("RGB" if self.alpha is None else "RGBA").save(file, "PNG")
        return file.getvalue()

    @cached_property
    def compact(self) -> tuple[bytes, str]:
        """A file and its suffix: a JPEG, unless it has transparency or a PNG is smaller."""
        if self.image.format == "JPEG":
            return self.data, ".jpg"
        if self.alpha is not None:
            return self.png, ".png"
        file = io.BytesIO()
        Image.fromarray(self.rgb).save(file, "JPEG", quality=JPEG_QUALITY, subsampling=0)
        is_plain = self.image.getcolors(256) is not None
        if is_plain and len(self.png) < file.tell():
            return self.png, ".png"
        return file.getvalue(), ".jpg"


@dataclass(frozen=True, kw_only=True)
class Factors:
    """All of a material but its pictures. Colours are linear, and multiply their textures."""

    name: str = "material"
    color: tuple[float, float, float] = (0.8, 0.8, 0.8)
    alpha: float = 1
    alpha_mode: Literal["OPAQUE", "MASK", "BLEND"] = "OPAQUE"
    alpha_cutoff: float = 0.5
    has_cutout: bool = False
    """Whether its colour texture has an alpha that counts."""
    roughness: float = DEFAULT_ROUGHNESS
    metallic: float = 0
    emission: tuple[float, float, float] = (0, 0, 0)
    normal_scale: float = 1
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")


@dataclass(frozen=True, eq=False)
class PbrMaterial:
    """How a surface takes light. Its methods give linear values at (N, 2) texture coordinates."""

    factors: Factors = field(default_factory=Factors)
    textures: Mapping[str, Bitmap] = field(default_factory=dict)
    """By the path of their slot in a glTF material."""

    def texture(self, channel: str) -> Bitmap | None:
        return self.textures.get(slot_of(channel))

    @property
    def cutout(self) -> np.ndarray | None:
        """The alpha of its colour texture, if that counts."""
        albedo = self.texture("albedo")
        return albedo.alpha if albedo and self.factors.has_cutout else None

    def albedo(self, uv: np.ndarray) -> np.ndarray:
        return to_linear(self._sample("albedo", uv)) * self.factors.color

    def emission(self, uv: np.ndarray) -> np.ndarray:
        return to_linear(self._sample("emission", uv)) * self.factors.emission

    def roughness_and_metallic(self, uv: np.ndarray) -> np.ndarray:
        return self._sample("roughness", uv)[:, 1:] * (
            self.factors.roughness,
            self.factors.metallic,
        )

    def is_cut_away(self, uv: np.ndarray) -> np.ndarray:
        """Where its texture leaves a hole, as between the leaves on a card."""
        cutout = self.cutout
        if cutout is None:
            return np.zeros(len(uv), bool)
        size = np.array(cutout.shape[::-1])
        x, y = np.minimum(self._wrapped(uv) * size, size - 1).astype(int).T
        is_mask = self.factors.alpha_mode == "MASK"
        return cutout[y, x] / 255 < (self.factors.alpha_cutoff if is_mask else 0.05)

    def _sample(self, channel: str, uv: np.ndarray) -> np.ndarray:
        texture = self.texture(channel)
        return sample_texture(texture.rgb, self._wrapped(uv)) if texture else np.ones((len(uv), 3))

    def _wrapped(self, uv: np.ndarray) -> np.ndarray:
        ways = {"repeat": uv % 1, "clamp": uv.clip(0, 1), "mirror": 1 - np.abs(uv % 2 - 1)}
        return np.column_stack([ways[way][:, axis] for axis, way in enumerate(self.factors.wrap)])


def slot_of(channel: str) -> str:
    slot = CHANNEL_BY_NAME[channel].gltf
    assert slot
    return slot.texture


def to_linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = np.clip(linear, 0, 1)
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
