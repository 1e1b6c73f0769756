"""Pictures of a textured scene."""

import numpy as np
from PIL import Image

from customtex.render.camera import Camera
from customtex.render.paint import Paint
from customtex.render.raycast import Renderer, View
from customtex.scene.record import Scene


def unlit(view: View, paint: Paint) -> np.ndarray:
    """The texture as it is, on white."""
    return np.where(view.face[..., None] < 0, 1, paint(view.face, view.uv))


def to_image(colors: np.ndarray) -> Image.Image:
    return Image.fromarray((colors.clip(0, 1) * 255).round().astype(np.uint8))


def lighting(scene: Scene, camera: Camera, view: View) -> np.ndarray:
    """(size, size, 1) soft light from the camera and from above, to tell shapes apart."""
    normal = scene.face_normals[view.face]
    rays = camera.rays(len(normal)).reshape(normal.shape)
    facing = (normal * rays).sum(-1) / np.linalg.norm(rays, axis=-1)
    light = 0.7 + 0.27 * np.abs(facing) - 0.1 * np.sign(facing) * (normal @ (0.4, 0.9, 0.15))
    return np.where(view.face < 0, 1, light)[..., None]


def preview(renderer: Renderer, camera: Camera, paint: Paint, size: int) -> Image.Image:
    """Lit and anti-aliased, for people to look at."""
    view = renderer.view(camera, 2 * size)
    return to_image(unlit(view, paint) * lighting(renderer.scene, camera, view)).reduce(2)
