"""A scene made ready for texturing. It depends on the geometry alone, so rows can share it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from customtex.layout.atlas import has_valid_atlas, texel_faces, unwrap
from customtex.layout.cameras import TRAINING_SEED, Sightlines
from customtex.layout.sphere import central_sphere, sphere_cameras
from customtex.layout.survey import Survey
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
    def plan(
        cls,
        scene: Scene,
        settings: LayoutSettings,
        sphere: dict[str, Any] | None = None,
        notes: list[str] | None = None,
    ) -> Self:
        """`sphere` is SceneTex's description of the scene's cameras. Adds to `notes`."""
        sightlines = Sightlines(Renderer(scene), TRAINING_SEED, settings.cameras)
        survey = Survey(sightlines)
        if settings.cameras == "sphere":
            cameras = sphere_cameras(sphere or central_sphere(sightlines))
        else:
            cameras = survey.completed(sightlines.training_cameras(settings.views))
        if not (settings.keep_uvs and has_valid_atlas(scene)):
            seen = survey.visible_areas(cameras)
            scene = unwrap(scene, settings.atlas_size, seen, settings.unwrap_seconds, notes)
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
