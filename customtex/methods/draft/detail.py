"""Carry over from a picture of this very object what a repeating material cannot show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from customtex.layout.charts import bounds
from customtex.methods.draft.detail_source import LEAST_PIXELS, SHADING, DetailSource, is_hard
from customtex.methods.draft.lighting import LUMA, Observation
from customtex.methods.draft.palette import Palette
from customtex.methods.draft.placement import Placement, Tile
from customtex.methods.draft.shape import Shape
from customtex.methods.draft.sheet import Sheet
from customtex.methods.draft.unfold import Unfolding
from customtex.methods.draft.vectors import interpolate, means_by, renumbered
from customtex.render.paint import sample_texture

DEPTH_TOLERANCE = 0.012
"""In radii. A point this near to the surface that a pixel shows is that surface."""
CARRY = 0.8
"""In radii: how far a print on cloth goes on from where the picture last shows it."""
FEATHER = 0.03
"""The same for anything else, and for a cloth whose tile has the print already."""
RELIEF = (0.5, 1.12)
"""The gains that seams and folds may have on a material. Anything brighter is a highlight."""
SLANT = (0.1, 0.5)
"""Between these cosines with the view, a surface's seams and folds fade in."""
BROAD = 15
"""Blocks across what counts as broad."""
NEIGHBOURS = 6
BLOCK = 4
"""Texels along a side that share one search for the nearest colour."""


def project_detail(
    shape: Shape,
    unfolding: Unfolding,
    observations: Sequence[Observation],
    palette: Palette,
    bold: np.ndarray,
    materials: Placement,
) -> Placement:
    """`materials`, with the regions that have detail painted from the pictures instead.

    `bold` says of each material of the palette whether it has a pattern of its own.
    """
    sources = [DetailSource.of(shape, each, palette) for each in observations if each.in_register]
    if not sources:
        return materials
    printed = np.any([source.printed for source in sources], axis=0)
    panel = renumbered(unfolding.panel.astype(np.int64) * len(printed) + shape.region)
    faces = _faces_to_paint(shape, panel, sources, printed)
    if not len(faces):
        return materials
    texel = min(source.observation.pixel_size for source in sources)
    sheet = Sheet.lay_out(unfolding.flat[faces], renumbered(panel[faces]), texel)
    if sheet is None:
        return materials

    face = faces[sheet.face]
    region = shape.region[face]
    points = interpolate(shape.corners.take(face, 0), sheet.barycentric)
    colors, facing = _look_up(shape, sources, points, region)
    seen = facing > 0
    means = palette.srgb.astype(np.float32)[palette.material].take(region, 0)
    colors *= _unshading(sheet, colors, means, seen)

    # A print is copied as it is. Elsewhere only lightness is, and less so where it is smeared.
    relief = (colors @ LUMA / (means @ LUMA + 1e-6)).clip(*RELIEF)
    colors = np.where(printed[region, None], colors, means * relief[:, None])
    strength = np.where(printed[region], seen, np.interp(facing, SLANT, (0, 1)))[:, None]
    carry = np.where(printed & ~bold[palette.material] & ~is_hard(shape), CARRY, FEATHER)
    carried = _carried(sheet, points, region, (colors - means) * strength, seen, carry)
    base = materials.colors(face, sheet.barycentric)
    colors = base + (colors - base) * strength
    colors[~seen] += carried
    pixels = (colors.clip(0, 1) * 255).round().astype(np.uint8).take(sheet.nearest, 0)
    detail = Placement.of_tile(Tile(pixels, (False, False)), sheet.corners)
    both = Placement.layered(len(shape.faces), [(slice(None), materials), (faces, detail)])
    return replace(both, material_of=materials.material_of)


def _faces_to_paint(
    shape: Shape, panel: np.ndarray, sources: list[DetailSource], printed: np.ndarray
) -> np.ndarray:
    """The panels that a picture shows, and the outside of printed regions and their twins."""
    copied = np.concatenate([each.observation.match.face[each.region >= 0] for each in sources])
    shown = np.bincount(panel[copied], minlength=panel.max() + 1) > LEAST_PIXELS / 4
    pictured = np.concatenate([each.observation.match.face.ravel() for each in sources])
    pixels = np.bincount(shape.region[pictured[pictured >= 0]], minlength=len(printed))
    hidden = pixels < LEAST_PIXELS
    whole = printed | (hidden & np.isin(shape.twin_regions, shape.twin_regions[printed]))
    outside = np.bincount(panel[shape.point_faces], minlength=len(shown)) > 0
    return np.flatnonzero(shown[panel] | (whole[shape.region] & outside[panel]))


def _look_up(
    shape: Shape, sources: list[DetailSource], points: np.ndarray, region: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The colour of each point, or else of its mirror image.

    Also returns the cosine at which the picture sees it, which is 0 if none shows either.
    """
    low, high = bounds(shape.corners, shape.component[shape.region])
    own_centres = ((low + high) / 2).astype(np.float32)[shape.component]
    mirrors = [((1, 1, 1), np.zeros_like(own_centres))]
    for centres in (own_centres, np.zeros_like(own_centres)):
        mirrors += [((-1, 1, 1), centres), ((1, 1, -1), centres)]
    colors = np.zeros_like(points, np.float32)
    facing = np.zeros(len(points), np.float32)
    wanted = np.arange(len(points))
    for flip, centres in mirrors:
        shifts = centres * (1 - np.array(flip, np.float32))
        for source in sources:
            regions = region.take(wanted)
            images = points.take(wanted, 0) * np.array(flip, np.float32) + shifts.take(regions, 0)
            shown, found, cosines = _read(shape, source, images, regions)
            colors[wanted[shown]] = found
            facing[wanted[shown]] = cosines
            wanted = np.delete(wanted, shown)
    return colors, facing


def _read(
    shape: Shape, source: DetailSource, points: np.ndarray, region: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which points one picture shows on their region or its twin, their colours and cosines."""
    match = source.observation.match
    height, width = source.region.shape
    flat = match.pose.project(points)
    x = flat[:, 0].astype(np.int32).clip(0, width - 1)
    y = flat[:, 1].astype(np.int32).clip(0, height - 1)
    pixel = y * width + x
    twins = np.append(shape.twin_regions, [-1])
    shown = np.flatnonzero(twins.take(source.region.take(pixel)) == twins.take(region))
    planes = shape.planes.take(match.face.take(pixel[shown]), 1)
    off = np.einsum("pc,cp->p", points.take(shown, 0), planes[:3]) + planes[3]
    slant = np.abs(match.pose.axes[2] @ planes[:3])
    kept = (np.abs(off) < DEPTH_TOLERANCE) & (slant > SLANT[0])
    shown = shown[kept]
    colors = sample_texture(source.observation.albedo, flat[shown] / (width, height))
    return shown, colors * 255, slant[kept]  # it takes its texture to be in bytes


def _unshading(
    sheet: Sheet, colors: np.ndarray, material_colors: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """(P, 3) gains that level what is broad and faint: light that was not accounted for."""
    sample = sheet.nearest[::BLOCK, ::BLOCK]
    colors = colors[sample]
    material_colors = material_colors[sample]
    faint = seen[sample] & (np.square(colors - material_colors).mean(-1) < (SHADING / 100) ** 2)
    sums = np.dstack([colors, material_colors]) * faint[..., None]
    level, wanted = np.split(ndimage.uniform_filter(sums, BROAD, axes=(0, 1)) + 0.01, 2, axis=-1)
    return (wanted / level)[*(sheet.position // BLOCK).T]


def _carried(
    sheet: Sheet,
    points: np.ndarray,
    region: np.ndarray,
    offsets: np.ndarray,
    seen: np.ndarray,
    carry: np.ndarray,
) -> np.ndarray:
    """For each hidden texel, the offset from its material of the nearest seen ones of its region.

    So a throw goes on down the side of a bed. It fades over the region's `carry`.
    """
    if seen.all() or not seen.any():
        return np.zeros(((~seen).sum(), 3))
    row, column = sheet.position.T // BLOCK
    _, member, block = np.unique(2 * ((row << 16) + column) + seen, True, True)
    # A fourth coordinate keeps regions apart.
    places = means_by(block, np.column_stack([points, 10 * region]), np.ones(len(block)))
    offsets = means_by(block, offsets, np.ones(len(block)))
    known = seen[member]
    distances, nearest = KDTree(places[known]).query(places[~known], NEIGHBOURS)
    weights = 1 / (distances + 0.002) ** 2
    found = offsets[known][nearest.clip(0, known.sum() - 1)]
    blended = np.einsum("bk,bkc->bc", weights, found) / weights.sum(1, keepdims=True)
    reach = carry[region[member[~known]]]
    offsets[~known] = blended * np.exp(-np.square(distances[:, 0] / reach))[:, None]
    image = offsets.astype(np.float32).take(block.take(sheet.nearest), 0)
    smooth = ndimage.uniform_filter(image, BLOCK + 1, axes=(0, 1))
    return smooth[tuple(sheet.position[~seen].T)]
