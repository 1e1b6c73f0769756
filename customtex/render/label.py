"""A picture of a scene with each instance in its own colour, under its name."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import distance_transform_edt
from skimage.color import hsv2rgb

from customtex.render.camera import Camera
from customtex.render.raycast import Renderer
from customtex.render.shade import lighting, to_image

SIZE = 640
GOLDEN = 0.618


def labelled_views(renderer: Renderer, cameras: Sequence[Camera]) -> Image.Image:
    """Two to a row."""
    sheet = Image.new("RGB", (2 * SIZE, -(-len(cameras) // 2) * SIZE), "white")
    for number, camera in enumerate(cameras):
        sheet.paste(_labelled(renderer, camera), (number % 2 * SIZE, number // 2 * SIZE))
    return sheet


def _labelled(renderer: Renderer, camera: Camera) -> Image.Image:
    scene, view = renderer.scene, renderer.view(camera, SIZE)
    order = np.arange(len(scene.names))
    colors = hsv2rgb(np.column_stack([order * GOLDEN % 1, 0.25 + order % 3 / 8, 0 * order + 0.95]))
    shown = np.vstack([colors, np.ones(3)])[view.instance]
    image = to_image(shown * lighting(scene, camera, view))
    # Each name stands where its instance is widest.
    outline = np.any(np.gradient(view.instance), 0)
    inset = distance_transform_edt(np.pad(~outline[1:-1, 1:-1], 1))
    draw, taken = ImageDraw.Draw(image), np.zeros((SIZE, SIZE), bool)
    instances, counts = np.unique(view.instance[view.instance >= 0], return_counts=True)
    for instance in instances[counts.argsort()]:  # the small ones have the least choice
        room = inset * (view.instance == instance) * ~taken
        if room.max() >= 1:
            y, x = divmod(int(room.argmax()), SIZE)
            name = scene.names[instance]
            half = int(draw.textlength(name, font_size=14) / 2) + 2
            x, y = min(max(x, half), SIZE - half), min(max(y, 8), SIZE - 8)
            style = {"stroke_width": 2, "stroke_fill": "white", "font_size": 14}
            draw.text((x, y), name, "black", anchor="mm", **style)  # type: ignore[arg-type]
            taken[max(0, y - 14) : y + 14, max(0, x - 2 * half) : x + 2 * half] = True
    return image
