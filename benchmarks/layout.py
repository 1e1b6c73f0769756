"""Rooms' coverage, texel density and time to prepare, beside the paper's sphere and plain xatlas.

python benchmarks/layout.py ROOM...
"""

import argparse
import resource
import time
from dataclasses import replace

import numpy as np
import xatlas
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from upath import UPath

from customtex.layout.atlas import flatten, overlap
from customtex.layout.cameras import Sightlines
from customtex.layout.record import Layout
from customtex.layout.scenetex import scenetex_cameras
from customtex.layout.space import random_directions
from customtex.render.raycast import Renderer
from customtex.row_settings import Settings
from customtex.scene.load import load
from customtex.scene.names import category
from customtex.scene.source import Source

POINTS = 20_000


def visitor_positions(renderer, rng):
    """A 0.25 m grid, 1 to 1.8 m high: its largest connected part that is indoors and free."""
    scene, cast, metre = renderer.scene, renderer.raycaster.cast, 1 / renderer.scene.metres
    is_floor = np.array([category(name) == "floor" for name in scene.names])[scene.instance]
    floor = scene.vertices[scene.faces[is_floor]].reshape(-1, 3)
    axes = [np.arange(floor[:, i].min(), floor[:, i].max(), metre / 4) + metre / 8 for i in (0, 2)]
    heights = floor[:, 1].max() + metre * np.linspace(1, 1.8, 4)
    grid = np.stack(np.meshgrid(axes[0], heights, axes[1], indexing="ij"), -1)
    points, number = grid.reshape(-1, 3), np.arange(grid[..., 0].size).reshape(grid.shape[:3])
    distance = cast(points[:, None], random_directions((len(points), 200), rng)).distance
    distance = distance.reshape(-1, 200)
    free = (distance.min(1) > 0.15 * metre) & (np.isfinite(distance).mean(1) > 0.6)
    a, b = (
        np.concatenate([np.delete(number, end, axis).ravel() for axis in range(3)])
        for end in (0, -1)
    )
    joined = free[a] & free[b] & (cast(points[a], points[b] - points[a]).distance > 1)
    links = coo_array((np.ones(joined.sum()), (a[joined], b[joined])), shape=(len(points),) * 2)
    part = connected_components(links, directed=False)[1]
    return points[part == np.bincount(part).argmax()]


def seen_by(renderer, points, eyes, cameras=None):
    seen = np.zeros(len(points), bool)
    for number, eye in enumerate(eyes):
        waiting = np.flatnonzero(~seen)
        if cameras is not None:
            waiting = waiting[cameras[number].in_frustum(points[waiting])]
        seen[waiting] = renderer.raycaster.sees(eye, points[waiting])
    return seen


def plain_density(scene, size):
    """(F,) texels per unit from xatlas's defaults with 2 texels of padding, fitted to `size`."""
    atlas, options = xatlas.Atlas(), xatlas.PackOptions()
    for part in scene.meshes():
        atlas.add_mesh(part.vertices * scene.metres, part.faces)
    options.resolution, options.padding = size, 2
    atlas.generate(pack_options=options)
    corners = np.concatenate(
        [uv[faces] for _, faces, uv in map(atlas.get_mesh, range(len(scene.names)))]
    )
    faces = np.arange(3 * len(corners)).reshape(-1, 3)
    return density(replace(scene, uv=corners.reshape(-1, 2), faces=faces), scene.areas, size)


def density(unwrapped, areas, size):
    return size * np.sqrt(flatten(unwrapped).areas / np.maximum(areas, 1e-30))


def measure(path, settings, baseline):
    start = time.monotonic()
    scene = load(Source(UPath(path))).scene
    layout = Layout.plan(scene, settings)
    figures = {
        "faces": len(scene.faces),
        "seconds": time.monotonic() - start,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }
    renderer, rng = Renderer(scene), np.random.default_rng(7)
    face = rng.choice(len(scene.faces), POINTS, p=scene.areas / scene.areas.sum())
    points = scene.interpolate(scene.vertices, face, rng.dirichlet(np.ones(3), POINTS)[:, :2])
    visible = seen_by(renderer, points, visitor_positions(renderer, rng))
    sphere = scenetex_cameras("sphere", {}, Sightlines(renderer, 0))
    for name, cameras in (("covered %", layout.cameras), ("by the sphere %", sphere)):
        figures[name] = 100 * seen_by(renderer, points[visible], cameras.eyes, cameras).mean()
    figures["overlap %"] = 100 * overlap(layout.scene)
    ours = density(layout.scene, scene.areas, settings.atlas_size)[face[visible]].mean()
    figures["texels/m"] = ours / scene.metres
    if baseline:
        start = time.monotonic()
        figures["x plain"] = ours / plain_density(scene, settings.atlas_size)[face[visible]].mean()
        figures["plain seconds"] = time.monotonic() - start
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", nargs="+")
    parser.add_argument("--no-baseline", action="store_true")
    arguments = parser.parse_args()
    for room in arguments.rooms:
        figures = measure(room, Settings(), not arguments.no_baseline)
        print(
            UPath(room).name,
            *(f"{k} {v:.6g}" if k == "faces" else f"{k} {v:.2f}" for k, v in figures.items()),
            sep=" | ",
            flush=True,
        )
