"""A scene made ready for texturing. It depends on the geometry alone, so rows can share it."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from upath import UPath

from customtex.arrays import placeholder, save_arrays
from customtex.hashing import content_key
from customtex.layout.atlas import has_valid_atlas, unwrap
from customtex.layout.cameras import TRAINING_SEED, Sightlines
from customtex.layout.charts import islands
from customtex.layout.scenetex import KINDS, scenetex_cameras
from customtex.layout.survey import Survey
from customtex.layout.texels import texel_faces
from customtex.memo import Memo
from customtex.render.camera import Camera, Cameras
from customtex.render.raycast import Hits, Raycaster, Renderer
from customtex.scene.record import Scene
from customtex.settings import LayoutSettings

PROBE_CAMERAS = 200
PROBE_SIZE = 32


@dataclass(frozen=True)
class Layout:
    """A scene with its UV atlas and its training cameras."""

    scene: Scene
    cameras: Cameras
    texel_faces: np.ndarray
    """(atlas_size, atlas_size): the face that each texel belongs to."""
    overview: Camera
    """A camera that shows much of the scene."""
    sides: np.ndarray | None = None
    """What `seen_sides` gives, if it is known already."""

    @classmethod
    def plan(
        cls,
        scene: Scene,
        settings: LayoutSettings,
        camera_files: Mapping[str, UPath] | None = None,
        notes: list[str] | None = None,
        low_memory: bool = False,
    ) -> Self:
        """`camera_files` are those that the scene came with. Adds to `notes`.

        `low_memory` gives the same layout, doing one thing at a time and in smaller pieces.
        """
        # Cameras are placed while xatlas, which has a process of its own, cuts the charts.
        with ThreadPoolExecutor(1) as pool:
            placing = pool.submit(_place_cameras, scene, settings, camera_files or {})
            if low_memory:
                placing.result()
            if not (settings.keep_uvs and has_valid_atlas(scene)):
                scene = unwrap(
                    scene,
                    settings.atlas_size,
                    seen=lambda: placing.result().visible_areas,
                    seconds=settings.unwrap_seconds,
                    notes=notes,
                )
            placed = placing.result()
        faces = texel_faces(scene, settings.atlas_size, low_memory)
        return cls(scene, placed.cameras, faces, placed.overview)

    @classmethod
    def without_atlas(cls, scene: Scene, camera_mode: str) -> Self:
        """Enough for a draft that is exported as tiles: it knows from where things are seen."""
        sightlines = Sightlines(Renderer(scene), TRAINING_SEED, camera_mode)
        cameras = sightlines.training_cameras(PROBE_CAMERAS - 1)
        layout = cls(scene, cameras, np.zeros((0, 0), np.int32), cameras[0])
        return replace(layout, sides=layout.seen_sides(sightlines.renderer.raycaster))

    def probe_rays(self, cameras: Cameras, size: int, raycaster: Raycaster | None = None) -> Hits:
        """What a size² grid of rays from each of these cameras meets."""
        rays = np.stack([camera.rays(size) for camera in cameras])
        raycaster = raycaster or Raycaster(self.scene.vertices, self.scene.faces)
        return raycaster.cast(cameras.eyes[:, None], rays)

    def seen_sides(self, raycaster: Raycaster | None = None) -> np.ndarray:
        """(F,) 1 where a face is seen from its front, and -1 from its back.

        Winding cannot be trusted. A face that no probe meets follows the rest of its chart.
        """
        if self.sides is not None:
            return self.sides
        scene = self.scene
        cameras = self.cameras[:: 1 + len(self.cameras) // PROBE_CAMERAS]
        face = self.probe_rays(cameras, PROBE_SIZE, raycaster).face.reshape(len(cameras), -1)
        to_camera = cameras.eyes[:, None] - scene.vertices[scene.faces[face, 0]]
        side = np.sign((scene.face_normals[face] * to_camera).sum(-1))
        hit = face >= 0
        face_votes = np.bincount(face[hit], side[hit], len(scene.faces))
        chart = islands(scene.faces)
        chart_votes = np.bincount(chart, face_votes)
        votes = np.where(face_votes == 0, chart_votes[chart], face_votes)
        return np.where(votes < 0, -1, 1)

    def with_sides(self, identity: str, memo: Memo) -> Self:
        """Finding them takes a second in a large room, and every look of it needs the same."""
        if self.sides is not None:
            return self
        key = content_key(layout=identity, probes=[PROBE_CAMERAS, PROBE_SIZE])
        stored = memo("sides", key, lambda: {"sides": self.seen_sides().astype(np.int8)})
        return replace(self, sides=stored["sides"])

    def faces_at(self, size: int, rows: slice = slice(None)) -> np.ndarray:
        """`texel_faces` for some rows of a texture of any size. Do not write to it."""
        step, remainder = divmod(len(self.texel_faces), size)
        if not remainder:
            return self.texel_faces[step // 2 :: step, step // 2 :: step][rows]
        cells = (2 * np.arange(size) + 1) * len(self.texel_faces) // (2 * size)
        return self.texel_faces[cells[rows]].take(cells, axis=1)

    def save(self, folder: Path) -> None:
        self.scene.save(folder / "scene.npz")
        arrays = {
            "cameras": self.cameras.to_array(),
            "texel_faces": self.texel_faces,
            "overview": Cameras.stack([self.overview]).to_array()[0],
        }
        if self.sides is not None:
            arrays["sides"] = self.sides.astype(np.int8)
        save_arrays(folder / "layout.npz", arrays)

    @classmethod
    def load(cls, folder: Path, texels: bool = True) -> Self:
        """Without `texels`, which take longest to read, `texel_faces` has only its shape."""
        with np.load(folder / "layout.npz") as arrays:
            return cls(
                scene=Scene.load(folder / "scene.npz"),
                cameras=Cameras.from_array(arrays["cameras"]),
                texel_faces=arrays["texel_faces"] if texels else placeholder(arrays, "texel_faces"),
                overview=Cameras.from_array(arrays["overview"])[0],
                sides=arrays.get("sides"),
            )

    @staticmethod
    def load_texels(folder: Path) -> np.ndarray:
        """`texel_faces` alone."""
        with np.load(folder / "layout.npz") as arrays:
            return arrays["texel_faces"]


@dataclass(frozen=True)
class _PlacedCameras:
    """A scene's cameras, and the area of each face that can be seen."""

    cameras: Cameras
    visible_areas: np.ndarray
    overview: Camera


def _place_cameras(
    scene: Scene, settings: LayoutSettings, camera_files: Mapping[str, UPath]
) -> _PlacedCameras:
    sightlines = Sightlines(Renderer(scene), TRAINING_SEED, settings.cameras)
    survey = Survey(sightlines)
    if settings.cameras in KINDS:
        cameras = scenetex_cameras(settings.cameras, camera_files, sightlines)
    else:
        cameras = survey.completed(sightlines.training_cameras(settings.views))
    [overview] = sightlines.overviews(1)
    return _PlacedCameras(cameras, survey.visible_areas(cameras), overview)
