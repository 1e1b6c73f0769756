"""Products of arrays of vectors, which lie along the last axis."""

import numpy as np


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", first, second)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Several times as quick as `np.linalg.norm`."""
    return np.sqrt(dot(vectors, vectors))
