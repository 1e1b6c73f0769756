"""A mesh, moved from its own space to the scene's."""

from dataclasses import replace

import numpy as np

from customtex.scene.mesh import Mesh


def is_mirror(matrix: np.ndarray) -> bool:
    """Whether a (4, 4) transform, or most of a stack of them, reverses the winding."""
    return bool(np.median(np.linalg.det(matrix[..., :3, :3])) < 0)


def transformed(mesh: Mesh, matrix: np.ndarray) -> Mesh:
    """By one (4, 4) matrix, or by one for each vertex. A mirrored face keeps its outer side."""
    linear = matrix[..., :3, :3]
    vertices = _apply(linear, mesh.vertices) + matrix[..., :3, 3]
    normals = mesh.normals
    if normals is not None:
        normals = _apply(np.linalg.pinv(linear).swapaxes(-1, -2), normals)
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    faces = mesh.faces[:, ::-1] if is_mirror(matrix) else mesh.faces
    return replace(mesh, vertices=vertices, faces=faces, normals=normals)


def _apply(linear: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    if linear.ndim == 2:
        return vectors @ linear.T
    return np.einsum("vij,vj->vi", linear, vectors)
