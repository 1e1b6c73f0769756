"""Furniture in known colours, catalogue pictures of it, and its draft."""

from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from upath import UPath

from customtex.layout.record import Layout
from customtex.methods.draft.plan import plan_draft
from customtex.metrics.surface import OrbitViews
from customtex.references.instances import InstanceReferences
from customtex.render.camera import Camera, Cameras
from customtex.render.raycast import Renderer
from customtex.render.shade import to_image
from customtex.scene.join import join_meshes
from customtex.scene.mesh import Mesh

COLORS = {
    "legs": (0.12, 0.1, 0.1),
    "seat": (0.75, 0.25, 0.2),
    "back": (0.2, 0.35, 0.65),
    "top": (0.25, 0.5, 0.3),
    "body": (0.6, 0.42, 0.25),
    "doors": (0.8, 0.75, 0.55),
    "handles": (0.15, 0.15, 0.4),
}


def built(name, **parts):
    """One instance, from boxes given by their low and high corners. Its parts bear these names."""
    boxes = [(part, trimesh.creation.box(bounds=box)) for part in parts for box in parts[part]]
    return join_meshes(
        Mesh(name, box.vertices, box.faces, part_names=(part,)) for part, box in boxes
    )


def legs(x, z, height):
    return [
        [(a - 0.025, 0, b - 0.025), (a + 0.025, height, b + 0.025)]
        for a in (-x, x)
        for b in (-z, z)
    ]


def chair():
    return built(
        "chair",
        legs=legs(0.21, 0.21, 0.4),
        seat=[[(-0.25, 0.4, -0.25), (0.25, 0.48, 0.25)]],
        back=[[(-0.24, 0.48, -0.24), (0.24, 0.95, -0.19)]],
    )


def cabinet():
    return built(
        "cabinet",
        legs=legs(0.5, 0.15, 0.15),
        body=[[(-0.6, 0.15, -0.2), (0.6, 0.8, 0.2)]],
        top=[[(-0.62, 0.8, -0.22), (0.62, 0.84, 0.24)]],
        doors=[[(x, 0.2, 0.2), (x + 0.53, 0.75, 0.22)] for x in (-0.55, 0.02)],
        handles=[[(x, 0.4, 0.22), (x + 0.03, 0.6, 0.25)] for x in (-0.1, 0.07)],
    )


def true_parts(scene):
    """(F,) names."""
    return np.array(scene.part_names)[scene.part]


def by_part(scene):
    colors = np.array([COLORS[name] for name in true_parts(scene)])
    return lambda face, barycentric: colors[face]


def bare(scene, angle=0.0, scale=1.0, shift=(0, 0, 0)):
    """Placed in a room, with its parts forgotten."""
    vertices = Rotation.from_euler("y", angle).apply(scene.vertices * scale) + shift
    return replace(scene, vertices=vertices).with_parts(0 * scene.part, [""])


def photograph(path, scene, color=None, azimuth=0.4, size=256):
    """On white, and lit from the right."""
    centre = (scene.vertices.min(0) + scene.vertices.max(0)) / 2
    eye = centre + 3 * np.array([np.sin(azimuth), 0.3, np.cos(azimuth)])
    hits = Renderer(scene).hits(Camera.look_at(eye, centre, 30), 2 * size)
    light = 1 + 0.1 * scene.face_normals[hits.face] @ (np.cos(azimuth), 0.5, -np.sin(azimuth))
    lit = (color or by_part(scene))(hits.face, hits.barycentric) * light[:, None]
    pixels = np.where(hits.face[:, None] < 0, 1, lit)
    to_image(pixels.reshape(2 * size, 2 * size, 3)).reduce(2).save(path)
    return UPath(path)


def drafted(scene, references, **options):
    """Seen from +Z. It has no atlas, so read it with `placement.colors`."""
    cameras = Cameras(np.array([[0, 1.0, 4]]), np.array([[0, 0.5, 0.0]]), np.array([60.0]))
    layout = Layout(scene, cameras, np.zeros((1, 1), int), cameras[0])
    return plan_draft(layout, InstanceReferences.match(scene.names, references, {}), **options)


def surface_error(scene, draft, color=None):
    views = OrbitViews.of(scene.vertices, scene.faces)
    return views.error(color or by_part(scene), draft.placement.colors)


def seen(scene, draft, points):
    """The draft's colours where rays along -Z meet the scene, from (x, y) points."""
    origins = np.column_stack([points, np.full(len(points), 5)])
    hits = Renderer(scene).raycaster.cast(origins, np.array([0, 0, -1.0]))
    assert (hits.face >= 0).all()
    return draft.placement.colors(hits.face, hits.barycentric)
