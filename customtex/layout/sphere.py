"""The paper's cameras: on a small sphere, all looking through its centre."""

from typing import Any

import numpy as np

from customtex.errors import InputError
from customtex.layout.cameras import Sightlines

AXES = ("dist", "elev", "azim", "fov")
MAX_CAMERAS = 1_000_000


def central_sphere(sightlines: Sightlines) -> dict[str, Any]:
    """5,000 cameras about the free position nearest the middle, in the form of `sphere.yaml`."""
    eyes, radius = sightlines.eyes, 0.5 / sightlines.renderer.scene.metres
    spans = ((radius, radius, 1), (-30, 30, 10), (-180, 180, 100), (45, 75, 5))
    return {
        "at": [eyes[np.linalg.norm(eyes - eyes.mean(0), axis=1).argmin()]],
        **{
            axis: {"min": low, "max": high, "num_linspace": count}
            for axis, (low, high, count) in zip(AXES, spans, strict=True)
        },
    }


def sphere_cameras(sphere: dict[str, Any]) -> np.ndarray:
    """(views, 7) camera rows: every combination of target, distance, angles and field of view."""
    try:
        targets = np.array(sphere["at"], float).reshape(-1, 3)
        spans = [[float(sphere[a][key]) for key in ("min", "max", "num_linspace")] for a in AXES]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"cameras/sphere.yaml is not as SceneTex writes it: {error}") from error
    if not 0 < len(targets) * np.prod([count for *_, count in spans]) <= MAX_CAMERAS:
        raise InputError(f"cameras/sphere.yaml must give from 1 to {MAX_CAMERAS:,} cameras")
    grid = np.meshgrid(np.arange(len(targets)), *(np.linspace(a, b, int(n)) for a, b, n in spans))
    target, distance, elevation, azimuth, fov = (values.ravel() for values in grid)
    up, around = np.radians(elevation), np.radians(azimuth)
    offset = np.column_stack([np.cos(up) * np.sin(around), np.sin(up), np.cos(up) * np.cos(around)])
    # A sphere of no radius still has its directions.
    eyes = targets[target.astype(int)] + distance[:, None] * offset
    return np.column_stack([eyes, eyes - offset, fov])
