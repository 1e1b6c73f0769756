"""A scene made ready for texturing. It depends on the geometry alone, so rows can share it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from customtex.layout.atlas import texel_faces, unwrap
from customtex.layout.cameras import TRAINING_SEED, Sightlines, seen_faces
from customtex.render.raycast import Renderer
from customtex.scene.record import Scene
from customtex.settings import LayoutSettings


@dataclass(frozen=True)
class Layout:
    scene: Scene
    """With its atlas."""
    cameras: np.ndarray
    """(views, 7) rows for `Camera.from_row`."""
    texel_faces: np.ndarray
    """(atlas_size, atlas_size): the face that each texel belongs to."""

    @classmethod
    def plan(cls, scene: Scene, settings: LayoutSettings) -> Self:
        renderer = Renderer(scene)
        cameras = Sightlines(renderer, TRAINING_SEED, settings.cameras).training_cameras(
            settings.views
        )
        scene = unwrap(scene, settings.atlas_size, seen_faces(renderer, cameras))
        return cls(scene, cameras, texel_faces(scene, settings.atlas_size))

    def save(self, folder: Path) -> None:
        self.scene.save(folder / "scene.npz")
        np.savez_compressed(
            folder / "layout.npz", cameras=self.cameras, texel_faces=self.texel_faces
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "layout.npz") as arrays:
            return cls(Scene.load(folder / "scene.npz"), **arrays)
