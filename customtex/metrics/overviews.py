"""The views of a whole scene that are scored: unlit, with four rays a pixel."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from customtex.hashing import content_key
from customtex.heartbeat import heartbeat
from customtex.metrics.reuse import Reuse
from customtex.render.camera import Camera, Cameras
from customtex.render.paint import Paint
from customtex.render.raycast import Renderer
from customtex.render.shade import to_image, unlit

KIND = "overviews"


def draw_overviews(
    renderer: Renderer, cameras: Callable[[], list[Camera]], size: int, reuse: Reuse
) -> list[tuple[Image.Image, np.ndarray]]:
    """With each pixel's instance, or -1 where it is mixed.

    Of the last run's views, only the pixels of instances that have changed are drawn again.
    """
    key = content_key(mesh=reuse.key, size=size)
    views = reuse.recent.read(KIND, key)
    is_first = views is None
    if views is None:
        stored = Cameras.stack(cameras()).to_array()
        views = {
            "cameras": stored,
            "colors": np.empty((len(stored), size, size, 3), np.uint8),
            "instances": np.full((len(stored), 2, 2, size, size), -1, np.int16),
            "looks": reuse.looks,
        }
    # The last entry is for rays that meet nothing.
    is_outdated = np.append(views["looks"] != reuse.looks, is_first)
    drawn = []
    for camera, colors, instances in zip(
        Cameras.from_array(views["cameras"]), views["colors"], views["instances"], strict=True
    ):
        y, x = np.nonzero(is_outdated.take(instances).any((0, 1)))
        if len(y):
            colors[y, x], instances[..., y, x] = _draw(renderer, reuse.paint, camera, size, y, x)
        first = instances[0, 0].astype(np.int32)
        is_pure = (instances == instances[0, 0]).all((0, 1))
        drawn.append((Image.fromarray(colors), np.where(is_pure, first, -1)))
        heartbeat()
    reuse.recent.write(KIND, key, views | {"looks": reuse.looks})
    return drawn


def _draw(
    renderer: Renderer, paint: Paint, camera: Camera, size: int, y: np.ndarray, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 3) colours of some pixels, and the (2, 2, N) instances of their rays."""
    # The pixels stand in one row, which is two rays high.
    upper = (4 * size * y + 2 * x)[:, None] + (0, 1)
    chosen = np.stack([upper.ravel(), upper.ravel() + 2 * size])
    view = renderer.along(camera.eye, camera.rays(2 * size).take(chosen, axis=0))
    [colors] = np.asarray(to_image(unlit(view, paint)).reduce(2))
    return colors, view.instance.reshape(2, -1, 2).transpose(0, 2, 1)
