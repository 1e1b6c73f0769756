"""Small operations on arrays of vectors and of labels."""

import numpy as np

from customtex.scene.products import lengths

UP = np.array([0.0, 1, 0])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def normals_and_areas(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(F, 3) and (F,), from (F, 3, 3) triangles."""
    cross = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    twice_areas = lengths(cross)
    return cross / np.maximum(twice_areas, 1e-30)[:, None], twice_areas / 2


def interpolate(corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """(P, C), from the (P, 3, C) values at a face's corners and the weights of the last two."""
    second, third = barycentric.T
    weights = np.column_stack([1 - second - third, second, third])
    return np.einsum("pk,pkc->pc", weights, corners)


def renumbered(labels: np.ndarray) -> np.ndarray:
    """The same partition, numbered from 0 without gaps."""
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


def means_by(
    labels: np.ndarray, values: np.ndarray, weights: np.ndarray, count: int = 0
) -> np.ndarray:
    """(labels, C) weighted means of (N, C) values. Zero for a label that has no weight."""
    sums = [np.bincount(labels, weights * column, count) for column in values.T]
    return np.column_stack(sums) / np.maximum(np.bincount(labels, weights, count), 1e-30)[:, None]


def sphere_directions(count: int) -> np.ndarray:
    """(count, 3) unit vectors spread evenly, on a Fibonacci spiral."""
    height = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(angle), height, radius * np.sin(angle)])


def turned(positions: np.ndarray, degrees: float) -> np.ndarray:
    """(..., 2) places in a picture, moved so that it appears turned anticlockwise about (0, 0)."""
    points = (positions @ (1, 1j)) * np.exp(1j * np.radians(degrees))
    return np.stack([points.real, points.imag], -1)
