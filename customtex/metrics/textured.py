"""A textured scene, read from its file as a user's engine would read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from customtex.errors import InputError
from customtex.layout.cameras import SCORING_SEED
from customtex.metrics.cameras import ScoringCameras
from customtex.metrics.overviews import draw_overviews
from customtex.metrics.reuse import Arrays, Reuse
from customtex.recent import NOTHING_RECENT, Recent
from customtex.render.camera import Cameras
from customtex.render.paint import Paint
from customtex.render.raycast import Renderer, View
from customtex.render.shade import to_image, unlit
from customtex.scene.load import load
from customtex.scene.mesh import Wrap
from customtex.scene.record import Scene
from customtex.scene.source import Source

VIEWS = 16
VIEW_SIZE = 448
SURFACE_SAMPLES = 20_000
PALETTE_VIEW_SIZE = 128


@dataclass
class TexturedScene:
    """A scene with its textures, and the views of it that are scored."""

    scene: Scene
    paint: Paint
    camera_mode: str = "auto"
    """The `cameras` setting."""
    original: Scene | None = None
    """The untextured scene, if another tool changed the mesh. Cameras are placed in it."""
    recent: Recent = NOTHING_RECENT

    @classmethod
    def load(
        cls,
        source: Source,
        camera_mode: str = "auto",
        original: Scene | None = None,
        names: Sequence[str] = (),
        recent: Recent = NOTHING_RECENT,
    ) -> Self:
        """`names` give the instances' order, which shared meshes would change."""
        loaded = load(source, materials=True, order=names)
        textures: list[np.ndarray] = []
        index_of: dict[tuple[int, tuple[Wrap, Wrap]], int] = {}
        indices = []
        for mesh in loaded.meshes:
            if mesh.texture is None:
                raise InputError(
                    f"{source.path} has no material on {mesh.name!r}; vertex colours are not scored"
                )
            index = index_of.setdefault((id(mesh.texture), mesh.wrap), len(textures))
            if index == len(textures):
                textures.append(mesh.texture)
            indices.append(np.full(len(mesh.faces), index))
        texture_of = np.concatenate(indices)
        scene = loaded.scene
        if original:
            scene, order = _adopt_instances(scene, original)
            texture_of = texture_of[order]
        paint = Paint(textures, texture_of, [wrap for _, wrap in index_of])
        return cls(scene, paint, camera_mode, original, recent)

    @cached_property
    def reuse(self) -> Reuse:
        recent = NOTHING_RECENT if self.original else self.recent  # no key covers `original`
        return Reuse(recent, self.scene, self.paint, self.camera_mode)

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self.scene)

    @cached_property
    def cameras(self) -> ScoringCameras:
        return ScoringCameras(self.original or self.scene, self.camera_mode)

    @cached_property
    def views(self) -> list[tuple[Image.Image, np.ndarray]]:
        """The fixed views, unlit and anti-aliased, with each pixel's instance (-1 where mixed)."""
        return draw_overviews(
            self.renderer, lambda: self.cameras.overviews(VIEWS), VIEW_SIZE, self.reuse
        )

    def color_at(self, face: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
        return self.paint(face, self.scene.interpolate(self.scene.uv, face, barycentric))

    def mean_color(self, instance: int) -> np.ndarray | None:
        """sRGB in [0, 1], over the whole surface by area; None if it has no surface."""
        if not self.scene.areas[self.scene.face_ranges[instance]].any():
            return None
        rng = np.random.default_rng(SCORING_SEED)
        face, barycentric = self.scene.sample(instance, SURFACE_SAMPLES, rng)
        return self.color_at(face, barycentric).mean(0)

    def close_up(self, instance: int) -> Image.Image | None:
        """The instance alone, unlit, cropped and on white; None if it cannot be seen."""

        def draw(view: View, mask: np.ndarray) -> np.ndarray:
            on_white = np.where(mask[..., None], unlit(view, self.paint), 1)
            return np.asarray(to_image(on_white).crop(Image.fromarray(mask).getbbox()))

        pixels = self._from_close("close-up", instance, VIEW_SIZE, draw)
        return None if pixels is None else Image.fromarray(pixels)

    def visible_colors(self, instance: int) -> np.ndarray | None:
        """(P, 3) sRGB in [0, 1] of its pixels in a small close-up; None if it cannot be seen."""

        def colors(view: View, mask: np.ndarray) -> np.ndarray:
            return self.paint(view.face[mask], view.uv[mask])

        return self._from_close("colours", instance, PALETTE_VIEW_SIZE, colors)

    @cached_property
    def _close_cameras(self) -> Arrays:
        """By number, for the instances that can be seen, as `Cameras.to_array` gives them."""

        def compute() -> Arrays:
            found = {
                str(each): self.cameras.close_up(each) for each in range(len(self.scene.names))
            }
            return {
                name: Cameras.stack([camera]).to_array() for name, camera in found.items() if camera
            }

        return self.reuse.of_geometry("close cameras", compute)

    def _from_close(
        self, kind: str, instance: int, size: int, read: Callable[[View, np.ndarray], np.ndarray]
    ) -> np.ndarray | None:
        """What `read` makes of a close view, and of the mask of the instance in it."""
        if str(instance) not in self._close_cameras:
            return None
        [camera] = Cameras.from_array(self._close_cameras[str(instance)])

        def compute() -> Arrays:
            view = self.renderer.view(camera, size)
            mask = view.instance == instance
            return {"seen": read(view, mask)} if mask.any() else {}

        return self.reuse.of_instance(kind, instance, compute, np.array(size)).get("seen")


def _adopt_instances(mesh: Scene, original: Scene) -> tuple[Scene, np.ndarray]:
    """Other tools merge, rescale and remesh. Undo the scale; give each face the nearest instance.

    Also returns the new order of the faces.
    """
    extent = np.ptp(mesh.vertices, axis=0)
    wanted = np.ptp(original.vertices, axis=0)
    scale = wanted.max() / extent.max()
    vertices = (mesh.vertices - mesh.vertices.min(0)) * scale + original.vertices.min(0)
    rng = np.random.default_rng(SCORING_SEED)
    faces = np.concatenate(
        [
            np.arange(len(original.faces)),
            rng.choice(len(original.faces), 500_000, p=original.areas / original.areas.sum()),
        ]
    )
    weights = rng.dirichlet(np.ones(3), len(faces))[:, :2]
    weights[: len(original.faces)] = 1 / 3  # a face that was kept finds itself
    surface = KDTree(original.interpolate(original.vertices, faces, weights))
    distance, nearest = surface.query(vertices[mesh.faces].mean(1))
    box_differs = np.abs(extent * scale - wanted).max() > 0.03 * wanted.max()
    if box_differs or np.quantile(distance, 0.8) > 0.01 * wanted.max():
        raise InputError(
            "the textured mesh does not lie on the scene, even after scaling and shifting; "
            "is it rotated?"
        )
    instance = original.instance[faces[nearest]]
    order = np.argsort(instance, kind="stable")
    adopted = replace(
        mesh,
        names=original.names,
        labels=original.labels,
        part_names=original.part_names,
        vertices=vertices,
        faces=mesh.faces[order],
        instance=instance[order],
        part=original.part[faces[nearest]][order],
    )
    return adopted, order
