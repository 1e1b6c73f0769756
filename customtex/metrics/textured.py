"""An exported scene, read back as a user's engine would read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image
from upath import UPath

from customtex.layout.cameras import SCORING_SEED, Sightlines
from customtex.render.raycast import Renderer
from customtex.render.shade import sample_texture, to_image, unlit
from customtex.scene.gltf import gltf_parts, open_gltf
from customtex.scene.record import Scene

SURFACE_SAMPLES = 20_000
CLOSE_UP_SIZE = 448


@dataclass
class TexturedScene:
    scene: Scene
    texture: np.ndarray
    cameras: str = "auto"

    @classmethod
    def load(cls, path: UPath, cameras: str = "auto") -> Self:
        document = open_gltf(path, materials=True)
        image = next(iter(document.geometry.values())).visual.material.baseColorTexture
        return cls(Scene.join(gltf_parts(document)), np.asarray(image), cameras)

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self.scene)

    @cached_property
    def sightlines(self) -> Sightlines:
        """Seeded apart from the training cameras."""
        return Sightlines(self.renderer, SCORING_SEED, self.cameras)

    def mean_color(self, instance: int) -> np.ndarray:
        """sRGB in [0, 1], over the whole surface by area."""
        points = self.scene.sample(instance, SURFACE_SAMPLES, np.random.default_rng(SCORING_SEED))
        return sample_texture(self.texture, self.scene.interpolate(self.scene.uv, *points)).mean(0)

    def close_up(self, instance: int) -> Image.Image | None:
        """The instance alone, unlit, cropped and on white; None if it cannot be seen."""
        if (camera := self.sightlines.close_up(instance)) is None:
            return None
        view = self.renderer.view(camera, CLOSE_UP_SIZE)
        mask = view.instance == instance
        if not mask.any():
            return None
        return to_image(np.where(mask[..., None], unlit(view, self.texture), 1)).crop(
            Image.fromarray(mask).getbbox()
        )
