"""The demo's reference pictures: swatches, catalogue pictures and a painting."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from trimesh import Trimesh

from customtex.demo import rooms
from customtex.demo.materials import Material
from customtex.render.camera import Camera
from customtex.render.raycast import Renderer
from customtex.render.shade import lighting, to_image
from customtex.scene.join import join_meshes

SIZE = 256
PERIODS = 6
"""Of a pattern, across a swatch or along a metre of furniture."""


def material(pattern: str, *colors: str) -> Material:
    return Material(pattern, *(tuple(np.divide(ImageColor.getrgb(color), 255)) for color in colors))


def swatch(material: Material) -> Image.Image:
    return to_image(material.swatch(2 * SIZE, PERIODS)).reduce(2)


def catalogue_picture(pieces: list[Trimesh], material: Material, **parts: Material) -> Image.Image:
    """A lit piece of furniture on white, as shops show it. `parts` have materials of their own."""
    scene = join_meshes([rooms.place("piece", pieces)])
    low, high = scene.bounds
    centre = (low + high) / 2
    eye = centre + np.linalg.norm(high - low) * np.array([0.7, 0.5, 1.5])
    camera = Camera.look_at(eye, centre, fov=32)
    view = Renderer(scene).view(camera, 2 * SIZE)
    rays = camera.rays(2 * SIZE).reshape(*view.face.shape, 3)
    points = PERIODS * (eye + rays * np.nan_to_num(view.depth, posinf=0)[..., None])
    is_level = np.abs(scene.face_normals[view.face, 1]) > 0.7
    across = points[..., 0]
    along = np.where(is_level, points[..., 2], points[..., 1])
    albedo = material.color(across, along)
    part_of_piece = [piece.metadata.get("part", "") for piece in pieces]
    part_of_face = np.repeat(part_of_piece, [len(piece.faces) for piece in pieces])
    for name, own in parts.items():
        shown = (part_of_face == name)[view.face]
        albedo[shown] = own.color(across[shown], along[shown])
    colors = albedo * 1.1 * lighting(scene, camera, view)
    return to_image(np.where(view.face[..., None] < 0, 1, colors)).reduce(2)


def painting(sky: str, sun: str, *hills: str) -> Image.Image:
    """A sun over hills, the farthest first."""
    width = 4 * SIZE
    height = 5 * SIZE // 2
    image = Image.new("RGB", (width, height), sky)
    draw = ImageDraw.Draw(image)
    draw.circle((0.68 * width, 0.3 * height), 0.16 * height, sun)
    x = np.linspace(0, 1, 65)
    for number, color in enumerate(hills):
        y = 0.48 + 0.16 * number + 0.08 * np.sin((5 + 2 * number) * x + 2.4 * number)
        ridge = zip((x * width).tolist(), (y * height).tolist(), strict=True)
        draw.polygon([*ridge, (width, height), (0, height)], color)
    return image.reduce(2)
