"""The materials of a scene that has no atlas. Each has pictures of its own, which may repeat."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from customtex.export.png import encode_png
from customtex.materials.channels import CHANNEL_BY_NAME
from customtex.materials.kinds import Material
from customtex.references.controls import Color

FOLDER = "textures"
"""Beside the OBJ, for the pictures that its MTL names."""
JPEG_QUALITY = 92
LARGEST_PNG = 160**2
"""Pixels. A larger picture is a JPEG, at a fifth of the size."""
GLTF_WRAP = {True: 10497, False: 33071}
"""By whether it repeats."""


@dataclass(frozen=True)
class TileImage:
    """An encoded picture, and whether it repeats across and down."""

    data: bytes
    format: str
    """Such as `png` or `jpeg`."""
    repeats: tuple[bool, bool]

    def __hash__(self) -> int:
        return hash(self.data[-64:])  # the whole of an atlas is tens of megabytes

    @classmethod
    def encode(cls, pixels: np.ndarray, repeats: tuple[bool, bool]) -> Self:
        if pixels[..., 0].size <= LARGEST_PNG:
            return cls(encode_png(pixels), "png", repeats)
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=JPEG_QUALITY, subsampling=0)
        return cls(file.getvalue(), "jpeg", repeats)

    @cached_property
    def file_name(self) -> str:
        suffix = self.format.replace("jpeg", "jpg")
        return f"{FOLDER}/{hashlib.sha256(self.data).hexdigest()[:16]}.{suffix}"

    def write(self, folder: Path) -> None:
        (folder / FOLDER).mkdir(exist_ok=True)
        (folder / self.file_name).write_bytes(self.data)

    @property
    def gltf_sampler(self) -> dict[str, int]:
        across, down = self.repeats
        return {"wrapS": GLTF_WRAP[across], "wrapT": GLTF_WRAP[down]}


@dataclass(frozen=True)
class TiledMaterial:
    """One material of an exported file. All but its colour and its normals are constants."""

    material: Material
    albedo: TileImage | Color
    normal: TileImage | None = None

    @cached_property
    def name(self) -> str:
        """The same for the same material in any room."""
        looks = [getattr(each, "file_name", each) for each in (self.albedo, self.normal)]
        digest = hashlib.sha256(repr([self.material, *looks]).encode()).hexdigest()
        return f"{self.material.kind}_{digest[:8]}"

    @property
    def images(self) -> dict[str, TileImage]:
        """By channel."""
        images = {"albedo": self.albedo, "normal": self.normal}
        if self.material.emission:
            images["emission"] = self.albedo
        return {name: image for name, image in images.items() if isinstance(image, TileImage)}

    @property
    def _mtl_images(self) -> dict[str, TileImage]:
        """A plain colour is a picture too, since readers disagree on whether `Kd` is sRGB."""
        if isinstance(self.albedo, TileImage):
            return self.images
        plain = TileImage.encode(np.full((4, 4, 3), self.albedo, np.uint8), (True, True))
        return replace(self, albedo=plain).images

    def gltf(self, add_texture: Callable[[TileImage], int]) -> dict[str, Any]:
        srgb = np.ones(3) if isinstance(self.albedo, TileImage) else np.divide(self.albedo, 255)
        linear = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
        pbr: dict[str, Any] = {
            "baseColorFactor": [*linear.round(6).tolist(), self.material.alpha],
            "roughnessFactor": self.material.roughness,
            "metallicFactor": self.material.metallic,
        }
        entry = {"name": self.name, "doubleSided": True, "pbrMetallicRoughness": pbr}
        if self.material.alpha < 1:
            entry["alphaMode"] = "BLEND"
        if self.material.emission:
            entry["emissiveFactor"] = (linear * self.material.emission).round(6).tolist()
        for name, image in self.images.items():
            slot = CHANNEL_BY_NAME[name].gltf
            assert slot
            parent, _, key = slot.texture.rpartition(".")
            (pbr if parent else entry)[key] = {"index": add_texture(image)}
        return entry

    def mtl(self) -> str:
        material = self.material
        lines = [f"newmtl {self.name}", "Ka 0 0 0", "Kd 1 1 1", "Ks 0.5 0.5 0.5"]
        lines.append(f"Ns {1000 * (1 - material.roughness) ** 2:.1f}")  # as Blender reads it
        lines += [f"Pr {material.roughness}", f"Pm {material.metallic}", "illum 2"]
        if material.alpha < 1:
            lines.append(f"d {material.alpha}")
        if material.emission:
            lines.append("Ke" + 3 * f" {material.emission}")
        for name, image in self._mtl_images.items():
            option = "" if any(image.repeats) else "-clamp on "
            lines.append(CHANNEL_BY_NAME[name].mtl[-1].format(file=option + image.file_name))
        return "\n".join(lines) + "\n"

    def write_images(self, folder: Path) -> None:
        """Those that its MTL statements name."""
        for image in self._mtl_images.values():
            image.write(folder)
