"""A placement as it is, for export: a material for each tile and kind, and UVs that repeat."""

from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from customtex.export.surfaces import PATCH_SIDE, Surface
from customtex.export.tiles import TiledMaterial, TileImage
from customtex.heartbeat import heartbeat
from customtex.layout.charts import islands
from customtex.layout.record import Layout
from customtex.materials import relief
from customtex.materials.channels import DEFAULT_ROUGHNESS
from customtex.materials.kinds import Material
from customtex.methods.draft.labels import is_structure
from customtex.methods.draft.paint import padded
from customtex.methods.draft.placement import Placement, Tile
from customtex.scene.record import Scene
from customtex.scene.rows import distinct_rows

PATCH_DENSITY = 200
"""Pixels to a metre at which a material is judged: about what a room's atlas has."""
NORMAL_SIZE = 512
"""A larger tile's normal map has half its side."""
MATTE = Material("matte", "", DEFAULT_ROUGHNESS)


def completed(placement: Placement) -> Placement:
    """With a plain tile on the faces that keep their own materials. It is never exported."""
    tile_of = np.where(placement.tile_of < 0, len(placement.tiles), placement.tile_of)
    return replace(
        placement, tiles=[*placement.tiles, Tile.plain((128, 128, 128))], tile_of=tile_of
    )


def with_tile_uvs(scene: Scene, placement: Placement) -> Scene:
    """The same faces, with vertices split where a pattern breaks. A plain colour lies at (0, 0)."""
    has_picture = np.array([tile.pixels.size > 3 for tile in placement.tiles])
    corners = np.where(has_picture[placement.tile_of, None, None], placement.corners, 0)
    corners = corners.reshape(-1, 2)
    vertex = scene.faces.ravel().copy()
    uv = np.zeros_like(scene.uv)
    uv[vertex] = corners
    # Few corners disagree with their vertex, and only those have to be sorted.
    apart = np.flatnonzero((uv[vertex] != corners).any(1))
    first, copy = distinct_rows(np.column_stack([vertex[apart], corners[apart]]))
    source = np.append(np.arange(len(uv)), vertex[apart[first]])
    vertex[apart] = len(uv) + copy
    return replace(
        scene,
        vertices=scene.vertices[source],
        normals=scene.normals[source],
        faces=vertex.reshape(-1, 3),
        uv=np.concatenate([uv, corners[apart[first]]]),
    )


def pixel_areas(scene: Scene, placement: Placement) -> np.ndarray:
    """(F,) in pixels of each face's tile. `scene` is from `with_tile_uvs`."""
    pixels = np.array([tile.pixels.size // 3 for tile in placement.tiles])
    return scene.uv_areas * pixels[placement.tile_of]


def tile_patches(
    scene: Scene, placement: Placement, surface: np.ndarray, pixels: np.ndarray
) -> list[np.ndarray]:
    """For each surface, a square of the tile that most of it shows. The arrays are by face."""
    order = np.argsort(surface, kind="stable")
    patches = []
    for faces in np.split(order, np.flatnonzero(np.diff(surface[order])) + 1):
        number = np.bincount(placement.tile_of[faces], scene.areas[faces] + 1e-30).argmax()
        faces = faces[placement.tile_of[faces] == number]
        if not (pixels[faces].any() and scene.areas[faces].any()):
            patches.append(placement.tiles[number].pixels[:1, :1])
            continue
        density = np.sqrt(pixels[faces].sum() / scene.areas[faces].sum()) / scene.metres
        island = islands(np.unique(scene.faces[faces], return_inverse=True)[1].reshape(-1, 3))
        largest = faces[island == np.bincount(island, pixels[faces]).argmax()]
        uv = scene.uv[scene.faces[largest]]
        patches.append(_patch(placement.tiles[number], uv, pixels[largest], density))
        heartbeat()
    return patches


def _patch(tile: Tile, uv: np.ndarray, areas: np.ndarray, density: float) -> np.ndarray:
    """From the middle of some faces, whose `areas` are in pixels. `density` is pixels a metre."""
    size = np.array(tile.pixels.shape[1::-1])
    step = max(1, density / PATCH_DENSITY)
    width = areas.sum() / (np.ptp(uv, axis=(0, 1)) * size).max()
    side = max(1, round(min(0.7 * width, PATCH_SIDE * step, 2 * size.max())))
    centre = size // 2 if all(tile.repeats) else np.average(uv.mean(1), 0, areas) * size
    pixels = tile.pixels
    for axis, middle, repeats in zip((1, 0), centre, tile.repeats, strict=True):
        lines = np.arange(side) + round(middle - side / 2)
        pixels = pixels.take(lines, axis, mode="wrap" if repeats else "clip")
    reduced = max(1, round(side / step))
    return np.asarray(Image.fromarray(pixels).resize((reduced, reduced), Image.Resampling.BOX))


def seen_sides(layout: Layout, surface: np.ndarray) -> np.ndarray:
    """For each surface, -1 if it is structure that is mostly seen from behind, and else 1.

    There a renderer would show joints as ridges. On furniture it is not worth a second mesh.
    """
    scene = layout.scene
    is_fixed = np.array(list(map(is_structure, scene.labels)))[scene.instance]
    return np.where(np.bincount(surface, layout.seen_sides() * scene.areas * is_fixed) < 0, -1, 1)


def tiled_materials(
    placement: Placement, surfaces: list[Surface] | None, surface: np.ndarray, sides: np.ndarray
) -> tuple[list[TiledMaterial], np.ndarray]:
    """The distinct materials, and each face's index among them. With no `surfaces`, all is matte.

    `surface` is by face, and `sides` is from `seen_sides`.
    """
    encoded = cache(lambda tile: TileImage.encode(tile.pixels, tile.repeats))
    normals = cache(_normal_map)
    count = len(placement.tiles)
    pairs, pair_of = np.unique(surface * count + placement.tile_of, return_inverse=True)
    numbers: dict[TiledMaterial, int] = {}
    of_pair = []
    for index, number in (divmod(pair, count) for pair in pairs.tolist()):
        tile = placement.tiles[number]
        material = surfaces[index].material if surfaces else MATTE
        if tile.pixels.size == 3:
            tiled = TiledMaterial(material, tuple(tile.pixels[0, 0].tolist()))
        elif surfaces and surfaces[index].has_relief:
            sign = sides[index] * surfaces[index].relief_sign
            tiled = TiledMaterial(material, encoded(tile), normals(tile, material.relief, sign))
        else:
            tiled = TiledMaterial(material, encoded(tile))
        of_pair.append(numbers.setdefault(tiled, len(numbers)))
        heartbeat()
    return list(numbers), np.array(of_pair)[pair_of]


def _normal_map(tile: Tile, slope: float, sign: int) -> TileImage:
    image = Image.fromarray(tile.pixels).convert("L")
    grey = np.asarray(image.reduce(2 if max(image.size) > NORMAL_SIZE else 1))
    wider = padded(grey[..., None], 1, tile.repeats)[..., 0]
    gradients = relief.gradients(wider, np.zeros_like(wider))[:, 1:-1, 1:-1]
    slopes = gradients * np.float32(sign * relief.gain(grey, slope))
    return TileImage.encode(relief.encode_normals(slopes, np.array(slope)), tile.repeats)
