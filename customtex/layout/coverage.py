"""How well each instance is served by the atlas and by the training views."""

import numpy as np

from customtex.scene.record import Scene

SAMPLES = 4000


def coverage(scene: Scene, seen: np.ndarray | None, texture_size: int) -> dict[str, dict]:
    """By name: the share of the surface on `seen` texels, and the median texel density there.

    A draft has no views; its density is that of the whole surface.
    """
    rng = np.random.default_rng(0)
    figures = {}
    stretch = np.sqrt(scene.uv_areas / np.maximum(scene.areas, 1e-30))
    for instance, name in enumerate(scene.names):
        face, barycentric = scene.sample(instance, SAMPLES, rng)
        share = None
        if seen is not None:
            uv = scene.interpolate(scene.uv, face, barycentric)
            x, y = np.clip(uv * len(seen), 0, len(seen) - 1).astype(int).T
            share = float(seen[y, x].mean())
            if share:
                face = face[seen[y, x]]
        density = float(np.median(stretch[face])) * texture_size / scene.metres
        figures[name] = {"texels_per_metre": density, "share_seen": share}
    return figures
