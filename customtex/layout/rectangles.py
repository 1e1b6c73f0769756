"""Rectangles into a square, by Jylänki's MaxRects. xatlas leaves a tenth of a square empty."""

import numpy as np


def place(extents: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Each rectangle's lowest corner and whether it is turned; None if they do not all fit."""
    origins, turned = np.zeros_like(extents), np.zeros(len(extents), bool)
    free = np.array([[0.0, 0, side, side]])  # left, top, right, bottom; they overlap each other
    for index in np.argsort(-extents.prod(1) * extents.max(1), kind="stable"):
        both_ways = np.stack([extents[index], extents[index, ::-1]])
        spare = (free[:, 2:] - free[:, :2] - both_ways[:, None]).min(2)
        if not (spare >= 0).any():
            return None
        way, slot = divmod(int(np.where(spare < 0, np.inf, spare).argmin()), len(free))
        origins[index], turned[index] = free[slot, :2], way
        free = _without(free, np.append(origins[index], origins[index] + both_ways[way]))
    return origins, turned


def _without(free: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Each that it touches becomes its four remainders, except any that lies inside another."""
    touched = ((free[:, :2] < used[2:]) & (free[:, 2:] > used[:2])).all(1)
    new = np.where(np.eye(4, dtype=bool), np.roll(used, 2), free[touched, None]).reshape(-1, 4)
    new = np.unique(new[(new[:, 2:] > new[:, :2]).all(1)], axis=0)
    others = np.concatenate([free[~touched], new])
    within = ((new[:, None, :2] >= others[:, :2]) & (new[:, None, 2:] <= others[:, 2:])).all(2)
    return np.concatenate([free[~touched], new[within.sum(1) == 1]])
