"""Match an object with the picture of another of its kind: seat to seat, legs to legs.

Both are drawn on one grid. Their rows are aligned by dynamic time warping, so that seats meet
whatever the length of the legs. Each cell then takes the one most like it in place and thickness,
and in learned features if there are any. At last each part keeps only its commonest colour.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.color import rgb2lab

from customtex.methods.draft.correspondence import Correspondence
from customtex.methods.draft.evenness import evened
from customtex.methods.draft.fittings import finders
from customtex.methods.draft.grid import (
    GRID,
    PhotoGrid,
    ShapeGrid,
    front_view,
    overlap,
    run_lengths,
)
from customtex.methods.draft.palette import LIGHTNESS
from customtex.methods.draft.photo import Photo
from customtex.methods.draft.shape import Shape

LIKE_OVERLAP = 0.3
LIKE_STRETCH = np.log(4)
"""With less overlap or more stretch, two objects are too unlike to say which part is which."""
WARP_PENALTY = 0.04
"""The cost of a row that is repeated, beside that of two rows' difference."""
EDGE_CONTRAST = 15.0
ONE_MATERIAL = 12.0
"""Distances in Lab scaled by `LIGHTNESS`: across a clear edge, and within a lit material."""
GLOSS = 25.0
"""A top mirrors the backdrop, so a colour that is paler by this much has 1/e of the votes."""
ELSEWHERE = 0.02
"""The weight left to pixels that only lie where a leg or handle would, once one has been found."""
SIDE_VOTE = 0.1
"""What a pixel on the side of a seat counts, beside one on its top."""
VOTERS = 400
CANDIDATES = 40
"""How many of a part's pixels vote on its colour, and how many are voted on."""

Features = tuple[np.ndarray, np.ndarray]
"""(GRID, GRID, C) for the view and for the photo, near each other on like parts."""
Describer = Callable[[Shape, ShapeGrid, Photo, PhotoGrid], Features]


def match_by_analogy(
    shape: Shape, names: np.ndarray, photo: Photo, describe: Describer | None = None
) -> Correspondence:
    """`names` are those of the regions' parts."""
    grid = PhotoGrid.of(photo)
    view = front_view(shape, names, grid)
    pose = view.pose.fitted(shape.points, photo.box)
    if not _are_alike(view, grid):
        nothing = np.full(photo.mask.shape, -1, np.int32)
        return Correspondence(nothing, np.zeros(nothing.shape), pose, False, sure=False)
    rng = np.random.default_rng(0)
    # Seen from the front, place and thickness say all, and learned features only add noise.
    features = describe(shape, view, photo, grid) if describe and not grid.is_frontal else None
    faces, cells = _pair_cells(shape, grid, view, features)
    face = _share_pixels(faces, cells, grid.cell, rng)
    face[~photo.mask] = -1
    weight = np.where(ndimage.binary_erosion(photo.mask), 1, 0.5) * (face >= 0)

    for name, find in finders(names).items():
        in_part = (names == name)[shape.region]
        if in_part.any() and (found := find(photo)).any():
            weight[in_part[face]] *= ELSEWHERE
            face[found] = np.argmax(in_part * shape.areas)
            weight[found] = 1

    # What stands on a top is narrower than the top.
    on_top = (names == "top")[shape.region[face]]
    weight[on_top] *= (run_lengths(photo.mask)[on_top] / np.ptp(photo.box[:, 0])) ** 2

    # A seat is what is sat on. Its front may lie where the picture has a plinth.
    sat_on = np.isin(names, ("seat", "bedding"))[shape.region]
    votes = weight * np.where(sat_on & (shape.normals[:, 1] < 0.5), SIDE_VOTE, 1)[face]

    colors = evened(photo.pixels / np.float32(255), photo.mask)
    part_names, part = np.unique(names, return_inverse=True)
    pixel_part = np.where(weight > 0, part[shape.region[face]], -1)
    for number, name in enumerate(part_names):
        shown = pixel_part == number
        if shown.any():
            weight[shown] *= _agreement(colors[shown], votes[shown], name == "top", rng)
    return Correspondence(face, weight, pose, same_object=False)


def _are_alike(view: ShapeGrid, grid: PhotoGrid) -> bool:
    """Whether the outlines are of one kind of thing. Thickening them lets legs stand elsewhere."""
    thickened = [ndimage.maximum_filter(mask, GRID // 7) for mask in (view.mask, grid.mask)]
    return overlap(*thickened) > LIKE_OVERLAP and view.stretch_to(grid) < LIKE_STRETCH


def _pair_cells(
    shape: Shape, grid: PhotoGrid, view: ShapeGrid, features: Features | None
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a face and a cell of the photo. Every cell of either grid is in some pair."""
    component = shape.component[shape.region[view.face]]
    view_edges = np.gradient(component.astype(float), axis=0) != 0
    photo_edges = 2 * np.linalg.norm(np.gradient(grid.colors, axis=0), axis=-1) / EDGE_CONTRAST
    view_heights, photo_heights = _common_heights(
        _row_profile(view.mask, view_edges), _row_profile(grid.mask, photo_edges.clip(0, 1))
    )
    of_view = _traits(view.mask, view_heights)
    of_photo = _traits(grid.mask, photo_heights)
    if features is not None:
        of_view = np.hstack([of_view, features[0][view.mask]])
        of_photo = np.hstack([of_photo, features[1][grid.mask]])
    faces = view.face[view.mask]
    cells = np.flatnonzero(grid.mask)
    nearest_cells = cells[KDTree(of_photo).query(of_view)[1]]
    nearest_faces = faces[KDTree(of_view).query(of_photo)[1]]
    return np.concatenate([faces, nearest_faces]), np.concatenate([nearest_cells, cells])


def _row_profile(mask: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(GRID, 4): how full each row is, its widest stretch twice over, and its share of edges."""
    widest = run_lengths(mask).max(1) / GRID
    inner_edges = edges * ndimage.minimum_filter1d(mask, 3, axis=0)
    edge_share = ndimage.gaussian_filter1d(inner_edges.sum(1) / np.maximum(mask.sum(1), 8), 0.7)
    return np.column_stack([mask.mean(1), widest, 0.3 * np.log(widest + 0.05), 0.5 * edge_share])


def _common_heights(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dynamic time warping of two profiles: heights from 0 to 1, equal for rows that match."""
    rows = np.arange(GRID)
    drift = (rows[:, None] - rows) / GRID
    cost = np.abs(first[:, None] - second).sum(-1) + 0.5 * drift**2
    total = np.full((GRID + 1, GRID + 1), np.inf)
    total[0, 0] = 0
    for row in rows:
        entering = np.minimum(total[row, :-1], total[row, 1:] + WARP_PENALTY) + cost[row]
        along = np.cumsum(cost[row] + WARP_PENALTY)
        total[row + 1, 1:] = np.minimum.accumulate(entering - along) + along

    path = [(GRID, GRID)]
    while path[-1] != (1, 1):
        i, j = path[-1]
        steps = {(i - 1, j - 1): 0.0, (i - 1, j): WARP_PENALTY, (i, j - 1): WARP_PENALTY}
        path.append(min(steps, key=lambda step: total[step] + steps[step]))
    first_rows, second_rows = np.transpose(path) - 1
    heights = (first_rows + second_rows) / (2 * GRID)
    return (
        np.bincount(first_rows, heights) / np.bincount(first_rows),
        np.bincount(second_rows, heights) / np.bincount(second_rows),
    )


def _traits(mask: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """(cells, 4): height, place across, and the log of the width and height of what is there."""
    rows, columns = np.nonzero(mask)
    widths = np.log(run_lengths(mask)[mask] + 2)
    lengths = np.log(run_lengths(mask.T).T[mask] + 2)
    return np.column_stack([heights[rows], columns / GRID, widths, lengths]) * (3, 0.7, 0.25, 0.1)


def _share_pixels(
    faces: np.ndarray, cells: np.ndarray, pixel_cell: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(H, W) faces. The pixels of a cell are dealt out among the faces that it is paired with."""
    counts = np.bincount(cells, minlength=GRID**2)
    starts = np.cumsum(counts) - counts
    by_cell = np.append(faces[np.argsort(cells, kind="stable")], [-1])
    dealt = starts[pixel_cell] + (rng.random(pixel_cell.shape) * counts[pixel_cell]).astype(int)
    return np.where(counts[pixel_cell] > 0, by_cell[dealt], -1).astype(np.int32)


def _agreement(
    pixels: np.ndarray, weights: np.ndarray, glossy: bool, rng: np.random.Generator
) -> np.ndarray:
    """(P,) in [0, 1]: how near each of a part's pixels is to the part's commonest colour.

    Without this, a part that overlaps two materials in the picture gets a mixture of them.
    """
    colors = rgb2lab(pixels) * LIGHTNESS
    voters = colors[rng.choice(len(colors), VOTERS, p=weights / weights.sum())]
    distances = np.linalg.norm(voters[:CANDIDATES, None] - voters, axis=-1)
    votes = np.exp(-0.5 * (2 * distances / ONE_MATERIAL) ** 2).sum(1)
    if glossy:
        votes *= np.exp(-voters[:CANDIDATES, 0] / GLOSS)
    distances = np.linalg.norm(colors - voters[votes.argmax()], axis=-1)
    return np.exp(-0.5 * (distances / ONE_MATERIAL) ** 4)
