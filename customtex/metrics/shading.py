"""Light baked into the albedo: how far its lightness follows occlusion and surface direction."""

import numpy as np
from skimage.color import rgb2lab

from customtex.layout.cameras import SCORING_SEED
from customtex.layout.space import random_directions
from customtex.metrics.inputs import ScoringInputs, normalize
from customtex.metrics.reuse import Arrays
from customtex.metrics.textured import TexturedScene
from customtex.metrics.value import MetricValue

POINTS = 20_000
RAYS = 32


def explained(lightness: np.ndarray, causes: np.ndarray, instance: np.ndarray) -> float:
    """The deviation of the part of `lightness` that one linear fit to `causes` predicts.

    Both are first centred on each instance, so a dark floor under a white ceiling is not shading.
    """
    data = np.column_stack([lightness, causes])
    _, group, counts = np.unique(instance, return_inverse=True, return_counts=True)
    data -= np.stack([np.bincount(group, column) / counts for column in data.T], 1)[group]
    return float((data[:, 1:] @ np.linalg.lstsq(data[:, 1:], data[:, 0], rcond=1e-4)[0]).std())


def shading(inputs: ScoringInputs) -> MetricValue:
    """Measured at surface points that can be seen from inside the room."""
    textured = inputs.textured
    points = textured.reuse.of_geometry("shading", lambda: _seen_points(textured))
    face = points["face"]
    lightness = rgb2lab(textured.color_at(face, points["barycentric"]))[:, 0]
    instance = textured.scene.instance[face]
    return MetricValue(
        {
            "shading_occlusion": explained(lightness, points["occlusion"], instance),
            "shading_direction": explained(lightness, points["normal"], instance),
        }
    )


def _seen_points(textured: TexturedScene) -> Arrays:
    """Where they lie, which way they face, and how much they are shut in."""
    lines = textured.cameras.sightlines
    raycaster = textured.renderer.raycaster
    rng = np.random.default_rng(SCORING_SEED)
    chosen = rng.integers(len(lines.eye), size=POINTS)
    eyes = lines.eyes[lines.eye[chosen]]
    sights = lines.offset[chosen]
    hits = raycaster.cast(eyes, sights)
    seen = hits.face >= 0
    face = hits.face[seen]

    normal = textured.scene.face_normals[face]
    faces_away = (normal * sights[seen]).sum(1, keepdims=True) > 0
    normal = normal * np.where(faces_away, -1, 1)
    point = eyes[seen] + sights[seen] * hits.distance[seen, None] + 1e-3 * lines.reach * normal
    cosine_weighted = normalize(normal[:, None] + random_directions((len(point), RAYS), rng))
    blocked = raycaster.cast(point[:, None], cosine_weighted).distance < lines.reach / 3
    occlusion = blocked.reshape(-1, RAYS).mean(1)
    barycentric = hits.barycentric[seen]
    return {"face": face, "barycentric": barycentric, "normal": normal, "occlusion": occlusion}
