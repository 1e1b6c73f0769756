"""What a dataset says of each instance: its class, its pose and its box. In metres, with Y up."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from customtex.scene.classes import is_shell, semantic_id
from customtex.scene.record import Scene

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
"""x, y, z, w, as in glTF."""

DECIMALS = 6


class Annotation(BaseModel):
    """One instance's labels. A point of its own frame is at position + rotation(scale * point)."""

    model_config = ConfigDict(frozen=True)

    category: str
    semantic_id: int
    model: str | None
    """Its 3D-FUTURE model."""
    position: Vector
    rotation: Quaternion
    scale: Vector
    """X is negative if it is mirrored."""
    box_center: Vector
    box_size: Vector
    """Along the axes that `rotation` gives."""

    @property
    def axes(self) -> np.ndarray:
        """(3, 3) with its own axes as columns."""
        from scipy.spatial.transform import Rotation  # slow to import

        return Rotation.from_quat(self.rotation).as_matrix()


def annotate(scene: Scene) -> list[Annotation]:
    """One for each instance. One that its file does not place gets a frame on its base."""
    from scipy.spatial.transform import Rotation

    annotations = []
    for instance, faces in enumerate(scene.face_ranges):
        points = scene.vertices[np.unique(scene.faces[faces])] * scene.metres
        transform = scene.transforms[instance] * scene.metres
        is_placed = bool(scene.models[instance]) or _has_own_frame(transform, points)
        if is_placed:
            axes, scale = _axes_and_scale(transform[:3, :3])
        else:
            is_building = is_shell(scene.labels[instance])
            axes = np.eye(3) if is_building else _tightest_upright_axes(points)
            scale = np.ones(3)
        along_axes = points @ axes
        size = np.ptp(along_axes, axis=0)
        center = axes @ (along_axes.min(0) + size / 2)
        position = transform[:3, 3] if is_placed else center - (0, size[1] / 2, 0)
        annotation = Annotation(
            category=scene.labels[instance],
            semantic_id=semantic_id(scene.labels[instance]),
            model=scene.models[instance] or None,
            position=rounded(position),
            rotation=rounded(Rotation.from_matrix(axes).as_quat(canonical=True), 9),
            scale=rounded(scale, 9),
            box_center=rounded(center),
            box_size=rounded(size),
        )
        annotations.append(annotation)
    return annotations


def rounded(values: np.ndarray, decimals: int = DECIMALS) -> tuple:
    """As plain numbers, none of which is minus zero."""
    return tuple((np.round(np.asarray(values, float), decimals) + 0.0).tolist())


def _has_own_frame(transform: np.ndarray, points: np.ndarray) -> bool:
    """Exporters that flatten a scene leave every pivot at the origin, or at one common point."""
    pivot = transform[:3, 3]
    low = points.min(0)
    high = points.max(0)
    is_near = np.linalg.norm(pivot - pivot.clip(low, high)) <= np.linalg.norm(high - low)
    return bool(pivot.any() and is_near and np.linalg.matrix_rank(transform[:3, :3]) == 3)


def _axes_and_scale(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation that is nearest, should a parent's scale have sheared it."""
    scale = np.linalg.norm(linear, axis=0)
    scale[0] *= np.sign(np.linalg.det(linear))
    left, _, right = np.linalg.svd(linear / scale)
    return left @ right, scale


def _tightest_upright_axes(points: np.ndarray) -> np.ndarray:
    """Turned about Y, by at most 45 degrees, so that the box has the least footprint."""
    from scipy.spatial import ConvexHull

    # Repeated and joggled, so that a lone upright triangle has a hull too.
    plan = np.tile(points[:, ::2] - points[0, ::2], (2, 1))
    if not plan.any():
        return np.eye(3)
    outline = plan[ConvexHull(plan, qhull_options="QJ").vertices]
    edges = outline - np.roll(outline, 1, 0)
    angles = (np.arctan2(edges[:, 1], edges[:, 0]) + np.pi / 4) % (np.pi / 2) - np.pi / 4
    angles = np.append([0], np.unique(angles.round(4)))
    cos = np.cos(angles)
    sin = np.sin(angles)
    areas = np.ptp(outline @ [cos, sin], axis=0) * np.ptp(outline @ [-sin, cos], axis=0)
    areas[0] *= 0.98  # so that a round table is not turned at random
    best = areas.argmin()
    return np.array([[cos[best], 0, -sin[best]], [0, 1, 0], [sin[best], 0, cos[best]]])
