"""The materials of an exported file, and the few variants of the one that shows the atlas.

One would do, but engines sort and blend all of a material that has any transparency, and path
tracers sample all of one that has any emission as a light.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, Protocol

import numpy as np

from customtex.export.png import encode_png, encode_png_rows
from customtex.export.tiles import TileImage
from customtex.heartbeat import heartbeat
from customtex.materials.channels import DEFAULT_ROUGHNESS, Channel, set_at
from customtex.materials.maps import MaterialMaps, resized
from customtex.scene.record import Scene
from customtex.scene.rows import distinct_indices

OPAQUE = 255


class ExportedMaterial(Protocol):
    """A material as each format holds it: the atlas's, a tiled one, or one of the input's own."""

    @property
    def name(self) -> str: ...

    def gltf(self, add_texture: Callable[[TileImage], int]) -> dict[str, Any]: ...

    def mtl(self) -> str: ...

    def write_images(self, folder: Path) -> None:
        """Those that its MTL statements name."""


class AtlasFiles:
    """An atlas's maps as PNGs. Each is encoded once, whichever thread asks first."""

    def __init__(self, maps: MaterialMaps, pngs: Mapping[str, bytes] | None = None) -> None:
        """`pngs` are those that are encoded already, by channel."""
        self.maps = maps
        self._pngs = dict(pngs or {})
        self._encoding = Lock()

    def write(self, folder: Path) -> None:
        for channel in self.maps.channels:
            (folder / channel.file_name).write_bytes(self._png(channel.name))
            heartbeat()

    def gltf_texture(self, channel: Channel) -> TileImage:
        """The channel's map or, if it is one band of a texture, that whole texture."""
        slot = channel.gltf
        assert slot
        if slot.band is None:
            return TileImage(self._png(channel.name), "png", (False, False))
        if slot.texture not in self._pngs:
            self._pngs[slot.texture] = self._packed_png(slot.texture)
        return TileImage(self._pngs[slot.texture], "png", (False, False))

    def _png(self, name: str) -> bytes:
        with self._encoding:
            if name not in self._pngs:
                self._pngs[name] = encode_png(self.maps[name])
        return self._pngs[name]

    def _packed_png(self, texture: str) -> bytes:
        """Grey maps as the bands of one picture. The rest are white, which changes no factor."""
        bands = {
            channel.gltf.band: self.maps[channel.name]
            for channel in self.maps.channels
            if channel.gltf and channel.gltf.texture == texture
        }
        size = max(map(len, bands.values()))
        bands = {band: resized(grey, size) for band, grey in bands.items()}

        def packed(rows: slice) -> np.ndarray:
            pixels = np.full((len(range(size)[rows]), size, 3), 255, np.uint8)
            for band, grey in bands.items():
                pixels[..., band] = grey[rows]
            return pixels

        return encode_png_rows(packed, size)


@dataclass(frozen=True)
class Variant:
    """A material that shows the atlas."""

    atlas: AtlasFiles
    opacity: int
    """From 0 to 255."""
    glows: bool

    @property
    def name(self) -> str:
        words = ["albedo"]
        if self.glows:
            words.append("glowing")
        if self.opacity < OPAQUE:
            words.append(f"opacity_{self.opacity}")
        return "_".join(words)

    @property
    def alpha(self) -> float:
        return round(self.opacity / OPAQUE, 4)

    @property
    def channels(self) -> list[Channel]:
        """The maps that it uses."""
        return [each for each in self.atlas.maps.channels if self.glows or each.name != "emission"]

    def gltf(self, add_texture: Callable[[TileImage], int]) -> dict[str, Any]:
        pbr: dict[str, Any] = {"metallicFactor": 0.0, "roughnessFactor": DEFAULT_ROUGHNESS}
        material = {"name": self.name, "doubleSided": True, "pbrMetallicRoughness": pbr}
        if self.alpha < 1:
            material["alphaMode"] = "BLEND"
            pbr["baseColorFactor"] = [1.0, 1.0, 1.0, self.alpha]
        for channel in self.channels:
            if slot := channel.gltf:
                texture = add_texture(self.atlas.gltf_texture(channel))
                set_at(material, slot.texture, {"index": texture})
                for factor, value in slot.factors.items():
                    set_at(material, factor, value)
        return material

    def mtl(self) -> str:
        lines = [f"newmtl {self.name}", "Ka 0 0 0", "Kd 1 1 1"]
        if "roughness" in self.atlas.maps:
            lines += ["Ks 0.5 0.5 0.5", "Ns 250", "illum 2"]  # Blender's ordinary surface
        else:
            lines += ["Ks 0 0 0", "illum 1"]
        if self.alpha < 1:
            lines.append(f"d {self.alpha}")
        for channel in self.channels:
            lines += [statement.format(file=channel.file_name) for statement in channel.mtl]
        return "\n".join(lines) + "\n"

    def write_images(self, folder: Path) -> None:
        """The atlas's maps are written whether or not there is an MTL."""


@dataclass(frozen=True)
class Variants:
    """A scene's exported materials, and which faces have each."""

    scene: Scene
    all: Sequence[ExportedMaterial]
    of_face: np.ndarray
    """(F,) indices into `all`."""

    @classmethod
    def find(cls, scene: Scene, atlas: AtlasFiles) -> Variants:
        """A face has the opacity of its middle, and glows if any of its instance does."""
        maps = atlas.maps
        centres = scene.uv_centres
        opacity = np.full(len(scene.faces), OPAQUE)
        if "opacity" in maps:
            opacity[:] = _at(centres, maps["opacity"])
        glows = np.zeros(len(scene.names), bool)
        if "emission" in maps:
            glows[scene.instance[_at(centres, maps["emission"]).any(1)]] = True
        keys, of_face = distinct_indices(2 * (OPAQUE - opacity) + glows[scene.instance])
        variants = [Variant(atlas, OPAQUE - key // 2, bool(key % 2)) for key in keys.tolist()]
        return cls(scene, variants, of_face)

    def of_instance(self, instance: int) -> dict[ExportedMaterial, np.ndarray]:
        """The faces that have each material, counted from the instance's first."""
        of_face = self.of_face[self.scene.face_ranges[instance]]
        return {self.all[index]: np.flatnonzero(of_face == index) for index in np.unique(of_face)}


def _at(uv: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    # An axis at a time, and one flat index, are several times as quick.
    x = (uv[:, 0].astype(float) * width).clip(0, width - 1).astype(int)
    y = (uv[:, 1].astype(float) * height).clip(0, height - 1).astype(int)
    return pixels.reshape(height * width, *pixels.shape[2:]).take(y * width + x, axis=0)
