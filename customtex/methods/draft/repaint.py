"""Paint only the instances that differ from the last time that an atlas was painted."""

from dataclasses import replace

import numpy as np

from customtex.hashing import array_key
from customtex.layout.record import Layout
from customtex.methods.draft.paint import paint
from customtex.methods.draft.placement import Placement, Tile
from customtex.recent import Recent
from customtex.scene.record import Scene
from customtex.scene.rows import distinct_indices

KIND = "painting"
WORTH_KEEPING = 0.03
"""A smaller share of the atlas is painted again sooner than the whole is written."""
BLACK = Tile.plain((0, 0, 0))


def repaint(
    layout: Layout, placement: Placement, size: int, key: str, recent: Recent, low_memory: bool
) -> np.ndarray:
    """What `paint` gives on black, bit for bit. `key` stands for the layout and the size."""
    scene = layout.scene
    looks = _looks(scene, placement)
    last = recent.read(KIND, key)
    if last is None:
        albedo = paint(layout, placement, np.zeros((size, size, 3), np.uint8), low_memory)
    else:
        has_changed = (looks != last["looks"])[scene.instance]
        albedo = paint(layout, _over(placement, has_changed), last["albedo"], low_memory)
        if scene.uv_areas[has_changed].sum() < WORTH_KEEPING:
            return albedo
    recent.write(KIND, key, {"looks": looks, "albedo": albedo})
    return albedo


def _looks(scene: Scene, placement: Placement) -> np.ndarray:
    """By instance, a hash of all of the placement that its texels depend on."""
    tile_keys = [array_key(tile.pixels, np.array(tile.repeats)) for tile in placement.tiles]
    tile_keys.append("unpainted")
    looks = []
    for faces in scene.face_ranges:
        # Tiles go by their content, since another instance's picture changes their numbers.
        tiles, tile_of = distinct_indices(placement.tile_of[faces])
        contents = np.array([tile_keys[tile] for tile in tiles])
        looks.append(array_key(contents, tile_of, placement.corners[faces]))
    return np.array(looks)


def _over(placement: Placement, chosen: np.ndarray) -> Placement:
    """On the chosen faces alone. Those of them that it leaves unpainted are wiped."""
    tile_of = np.where(placement.tile_of < 0, len(placement.tiles), placement.tile_of)
    tile_of[~chosen] = -1
    return replace(placement, tiles=[*placement.tiles, BLACK], tile_of=tile_of)
