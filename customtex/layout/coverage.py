"""How well each instance is served by the atlas and by the training views."""

import numpy as np

from customtex.layout.atlas import flatten
from customtex.scene.record import Scene

SAMPLES = 4000


def coverage(scene: Scene, seen: np.ndarray, texture_size: int) -> dict[str, dict[str, float]]:
    """By name: the share of the surface on `seen` texels, and the median texel density there."""
    rng = np.random.default_rng(0)
    density = (
        texture_size / scene.metres * np.sqrt(flatten(scene).areas / np.maximum(scene.areas, 1e-30))
    )
    figures = {}
    for instance, name in enumerate(scene.names):
        face, barycentric = scene.sample(instance, SAMPLES, rng)
        x, y = (
            np.clip(scene.interpolate(scene.uv, face, barycentric) * len(seen), 0, len(seen) - 1)
            .astype(int)
            .T
        )
        visible = seen[y, x]
        figures[name] = {
            "texels_per_metre": float(np.median(density[face[visible] if visible.any() else face])),
            "share_seen": float(visible.mean()),
        }
    return figures
