"""Which tile each face shows, and where on that tile its corners lie."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from customtex.arrays import save_arrays
from customtex.methods.draft.vectors import interpolate, turned
from customtex.references.controls import Color
from customtex.references.edits import tinted
from customtex.render.paint import sample_texture


@dataclass(frozen=True, eq=False)
class Tile:
    """An image to paint with."""

    pixels: np.ndarray
    """uint8 (H, W, 3) sRGB."""
    repeats: tuple[bool, bool] = (True, True)
    """Across and down. Beyond an edge where it does not, the edge's colour goes on."""

    @classmethod
    def plain(cls, color: Iterable[int]) -> Self:
        return cls(np.array([[list(color)]], np.uint8))


@dataclass(frozen=True)
class Placement:
    """The draft of a scene, or of some of its faces, at no particular texture size."""

    tiles: list[Tile]
    tile_of: np.ndarray
    """(F,) indices into `tiles`; -1 for a face that is not painted."""
    corners: np.ndarray
    """(F, 3, 2), in widths and heights of the tile."""
    material_of: np.ndarray
    """(F,) equal for faces of one material, whether they show its tile or a picture's detail."""

    @classmethod
    def of_tile(cls, tile: Tile, corners: np.ndarray) -> Self:
        """One tile on every face."""
        first = np.zeros(len(corners), np.int32)
        return cls([tile], first, corners.astype(np.float32), first)

    @classmethod
    def plain(cls, color: Iterable[int], count: int) -> Self:
        """One colour on that many faces."""
        return cls.of_tile(Tile.plain(color), np.zeros((count, 3, 2)))

    @classmethod
    def layered(cls, count: int, layers: Iterable[tuple[Any, Self]]) -> Self:
        """Of `count` faces. Each layer is an index of some and their placement; later ones win."""
        numbers: dict[Tile, int] = {}
        tile_of = np.full(count, -1, np.int32)
        corners = np.zeros((count, 3, 2), np.float32)
        material_of = np.full(count, -1, np.int32)
        materials = 0
        for faces, layer in layers:
            renumbering = [numbers.setdefault(tile, len(numbers)) for tile in layer.tiles]
            tile_of[faces] = np.array([*renumbering, -1])[layer.tile_of]
            corners[faces] = layer.corners
            material_of[faces] = materials + layer.material_of
            materials += layer.material_of.max(initial=-1) + 1
        return cls(list(numbers), tile_of, corners, material_of)

    def tinted(self, color: Color | None) -> Self:
        if color is None:
            return self
        tiles = [Tile(tinted(tile.pixels, color), tile.repeats) for tile in self.tiles]
        return replace(self, tiles=tiles)

    def turned(self, degrees: float) -> Self:
        """With each tile that repeats turned anticlockwise on its faces."""
        if not degrees or not self.tiles:
            return self
        sizes = np.array([tile.pixels.shape[1::-1] for tile in self.tiles])[self.tile_of, None]
        repeats = np.array([all(tile.repeats) for tile in self.tiles])[self.tile_of, None, None]
        corners = np.where(repeats, turned(self.corners * sizes, degrees) / sizes, self.corners)
        return replace(self, corners=corners.astype(np.float32))

    def colors(self, face: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
        """(P, 3) sRGB in [0, 1] at points of painted faces, with no atlas and no mipmaps."""
        positions = interpolate(self.corners.take(face, 0), barycentric)
        tile_of = self.tile_of[face]
        colors = np.zeros((len(face), 3), np.float32)
        for number in np.unique(tile_of):
            tile = self.tiles[number]
            if tile.pixels.size == 3:
                colors[tile_of == number] = tile.pixels[0, 0] / 255
                continue
            chosen = positions[tile_of == number]
            chosen = np.where(tile.repeats, chosen, chosen.clip(0, 1))
            colors[tile_of == number] = sample_texture(tile.pixels, chosen)
        return colors

    def arrays(self) -> dict[str, Any]:
        return {
            **{f"tile_{number}": tile.pixels for number, tile in enumerate(self.tiles)},
            "repeats": np.array([tile.repeats for tile in self.tiles], bool),
            "tile_of": self.tile_of,
            "corners": self.corners,
            "material_of": self.material_of,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        tiles = [
            Tile(arrays[f"tile_{number}"], (across, down))
            for number, (across, down) in enumerate(arrays["repeats"].tolist())
        ]
        return cls(tiles, arrays["tile_of"], arrays["corners"], arrays["material_of"])

    def save(self, path: Path) -> None:
        save_arrays(path, self.arrays())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls.from_arrays(arrays)

    @staticmethod
    def load_materials(path: Path) -> np.ndarray:
        """`material_of` alone."""
        with np.load(path) as arrays:
            return arrays["material_of"]
