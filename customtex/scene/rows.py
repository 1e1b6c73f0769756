"""Equal rows of an array, which is how vertices are welded and repeated faces are found."""

import numpy as np


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, and which of those each row is.

    np.unique does this along an axis too, but many times slower.
    """
    order = np.lexsort(rows.T[::-1])
    ordered = rows[order]
    starts = np.ones(len(rows), bool)
    starts[1:] = (ordered[1:] != ordered[:-1]).any(1)
    which = np.empty(len(rows), np.int64)
    which[order] = starts.cumsum() - 1
    return order[starts], which


def distinct_indices(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What `np.unique(indices, return_inverse=True)` gives, without sorting."""
    lowest = indices.min() if indices.size else 0
    offsets = np.subtract(indices, lowest, dtype=np.intp)
    is_used = np.bincount(offsets.ravel()) > 0
    return np.flatnonzero(is_used) + lowest, (is_used.cumsum() - 1)[offsets]


def number_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers from 0, which are equal where both of these are. `distinct_rows` is slower."""
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    if pairs.max() < 4 * len(pairs):  # few enough to count, which is quicker than searching
        return distinct_indices(pairs)[1].astype(np.int32)
    return np.searchsorted(np.unique(pairs), pairs).astype(np.int32)
