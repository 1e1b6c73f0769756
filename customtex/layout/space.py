"""Where a camera can stand."""

import numpy as np

from customtex.render.raycast import Renderer
from customtex.scene.frame import names_a_room

CANDIDATES = 2000
PROBES = 96


def random_directions(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    directions = rng.standard_normal((*shape, 3))
    return directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def free_eyes(renderer: Renderer, rng: np.random.Generator, mode: str = "auto") -> np.ndarray:
    """(N, 3) positions in the open air of the room, or around the scene if it is not a room."""
    scene = renderer.scene
    low, high = scene.vertices.min(0), scene.vertices.max(0)
    radius = np.linalg.norm(high - low) * rng.uniform(0.8, 1.2, (CANDIDATES // 8, 1))
    around = (low + high) / 2 + radius * random_directions((len(radius),), rng)
    if mode == "orbit":
        return around
    inside = _room_eyes(
        renderer, low + (high - low) * rng.uniform((0, 0.2, 0), (1, 0.8, 1), (CANDIDATES, 3)), rng
    )
    if not len(inside):
        return around
    if mode == "inside" or names_a_room(scene):
        return inside

    # A wardrobe is hollow too. But it is narrow, and its parts face outwards.
    width, height, depth = (high - low) * scene.metres
    roomy = min(width, depth) > min(1.2, 0.7 * height) and len(inside) > 0.25 * CANDIDATES

    def sight(eyes: np.ndarray) -> tuple[float, float]:
        """How many instances an eye sees, and the share of its rays that meet a face's front."""
        rays = rng.uniform(low, high, (len(eyes), PROBES, 3)) - eyes[:, None]
        face = renderer.raycaster.cast(eyes[:, None], rays).face
        front = (scene.face_normals[face] * rays.reshape(-1, 3)).sum(1) < 0
        return _distinct_instances(renderer, face).mean(), front[face >= 0].mean()

    if not roomy:
        return around
    (variety, fronts), (outer_variety, _) = sight(inside), sight(around)
    return inside if (height > 1.9 and fronts > 0.6) or variety > 1.5 * outer_variety else around


def nooks(renderer: Renderer, eyes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Indoor positions in sight of `eyes`, too tight for a good view but not for a visitor."""
    scene, raycaster = renderer.scene, renderer.raycaster
    low, high = scene.vertices.min(0), scene.vertices.max(0)
    points = low + (high - low) * rng.uniform((0, 0.3, 0), (1, 0.7, 1), (CANDIDATES, 3))
    hits = raycaster.cast(points[:, None], random_directions((CANDIDATES, PROBES), rng))
    distance = hits.distance.reshape(-1, PROBES)
    free = (distance.min(1) > 0.12 / scene.metres) & (np.isfinite(distance).mean(1) > 0.6)
    anchors = rng.choice(eyes, (CANDIDATES, 16))
    return points[free & raycaster.sees(anchors, points[:, None]).reshape(-1, 16).any(1)]


def _distinct_instances(renderer: Renderer, face: np.ndarray) -> np.ndarray:
    instance = np.sort(np.where(face < 0, -1, renderer.scene.instance[face]).reshape(-1, PROBES))
    return (np.diff(instance, prepend=-1) > 0).sum(1)


def _room_eyes(renderer: Renderer, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Those of `points` that are in a room. Normals are not used: artists' meshes get them wrong.

    The points with the richest, longest sight are surely in the open. The rest count if a chain of
    sight lines reaches them, which leaves out the insides of furniture and walls.
    """
    hits = renderer.raycaster.cast(points[:, None], random_directions((len(points), PROBES), rng))
    distance = hits.distance.reshape(-1, PROBES)
    enclosure = np.isfinite(distance).mean(1)
    openness = np.median(np.nan_to_num(distance, posinf=0), axis=1) * _distinct_instances(
        renderer, hits.face
    )
    clear = distance.min(1) > 0.08 * np.ptp(renderer.scene.vertices[:, 1])
    openness *= clear & (enclosure > 0.55)
    if not openness.any():
        return points[:0]
    # Sight lines also pass through windows; beyond them, far more rays escape.
    allowed = clear & (enclosure > 0.8 * enclosure[openness.argmax()])
    reached = allowed & (openness > 0.5 * openness.max())
    for _ in range(4):
        waiting = np.flatnonzero(allowed & ~reached)
        if not len(waiting):
            break
        anchors = points[rng.choice(np.flatnonzero(reached), (len(waiting), 8))]
        sight = renderer.raycaster.cast(anchors, points[waiting, None] - anchors)
        reached[waiting] = (sight.distance.reshape(-1, 8) > 1).any(1)
    return points[reached]
