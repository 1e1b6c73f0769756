"""How many texels each instance deserves, by the detail that its draft has.

Weights are powers of two within narrow limits, so that most looks of a room share one atlas.
"""

import numpy as np
from PIL import Image, ImageChops, ImageStat

from customtex.layout.record import Layout
from customtex.materials.words import is_lamp
from customtex.methods.draft import labels
from customtex.methods.draft.placement import Placement, Tile
from customtex.methods.draft.plan import Draft
from customtex.scene.record import Scene

UNSEEN_LOSS = 2.5
"""The root mean square, in levels of 255, of detail that may be lost."""
HALVINGS = 4
PICTURE_WEIGHT = 4
"""The most for a painting or a rug."""
PICTURES_SHARE = 0.35
"""The most that those may gain together, as a share of the atlas."""
WORTHWHILE = 1.15
"""Charts are not packed again for a smaller gain in density."""


def texel_weights(layout: Layout, draft: Draft) -> list[float]:
    """Each instance's density relative to the prepared atlas; all 1 if little would be gained."""
    scene = layout.scene
    placement = draft.placement
    texels = scene.uv_areas * len(layout.texel_faces) ** 2
    wanted = _wanted(scene, placement, texels)
    least, most = np.transpose([_limits(scene, draft, each) for each in range(len(wanted))])
    weights = np.exp2(np.ceil(np.log2(wanted.clip(least, most))))

    painted = np.where(placement.tile_of >= 0, texels, 0)
    shares = np.bincount(scene.instance, painted) / max(painted.sum(), 1e-30)
    while (gains := shares * (weights**2 - 1).clip(0)).sum() > PICTURES_SHARE:
        weights[gains.argmax()] /= 2
    factor = max(shares @ weights**2, 1e-30) ** -0.5
    if not (np.minimum(factor * weights, wanted) > WORTHWHILE).any():
        weights[:] = 1
    return weights.tolist()


def _limits(scene: Scene, draft: Draft, instance: int) -> tuple[float, float]:
    """The least and the greatest weight."""
    label = scene.labels[instance]
    faces = scene.face_ranges[instance]
    if labels.is_painting(label) or labels.is_rug(label):
        return 1, PICTURE_WEIGHT
    # Furniture weighs the same whatever its picture, so that another needs no new packing.
    if draft.treatments.get(instance) != "plain colour" and not labels.is_structure(label):
        return 1, 1
    # Shrinking narrows the padding, across which unlike materials would then bleed.
    if np.ptp(draft.placement.tile_of[faces]) or np.ptp(scene.part[faces]) or is_lamp(label):
        return 1, 1
    # `--from` keeps the atlas, so what is plain now has room for a picture later.
    return 0.25 if label.endswith("ceiling") else 0.5, 1


def _wanted(scene: Scene, placement: Placement, texels: np.ndarray) -> np.ndarray:
    """By instance, the weight at which its most detailed tile would lose nothing."""
    a, b, c = placement.corners.transpose(1, 2, 0)
    # An axis at a time is several times as quick.
    ax, ay = b[0] - a[0], b[1] - a[1]
    bx, by = c[0] - a[0], c[1] - a[1]
    pixels = np.array([*map(_telling_pixels, placement.tiles), 0])[placement.tile_of]
    pixels = pixels * np.abs(ax * by - ay * bx) / 2
    wanted = np.zeros(len(scene.names))
    for instance, faces in enumerate(scene.face_ranges):
        # Averaged over texels, so that hidden faces, which have few, count for little.
        tile = placement.tile_of[faces] + 1
        ratios = np.bincount(tile, np.sqrt(pixels[faces] * texels[faces]))
        wanted[instance] = (ratios / np.bincount(tile, texels[faces]).clip(1e-9)).max()
    return wanted


def _telling_pixels(tile: Tile) -> int:
    """How many pixels a tile needs: it is halved for as long as that hardly shows."""
    image = Image.fromarray(tile.pixels)
    lost = 0.0
    for _ in range(HALVINGS):
        width, height = image.size
        if min(width, height) < 2:
            break
        even = image.crop((0, 0, width - width % 2, height - height % 2))
        image = even.reduce(2)
        restored = image.resize(even.size, Image.Resampling.NEAREST)
        lost += np.square(ImageStat.Stat(ImageChops.difference(even, restored)).rms).mean()
        if lost > UNSEEN_LOSS**2:
            return width * height
    return 0 if image.size == (1, 1) else image.width * image.height
