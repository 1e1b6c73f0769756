"""Training views, rendered on the CPU ahead of the loop."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from customtex.export.original import KeptPaint
from customtex.methods.distill.field.texture import Points, TextureField, sort_points
from customtex.methods.distill.hold import Patches
from customtex.methods.distill.priors.conditioning import Masks, ViewConditioning
from customtex.methods.distill.priors.depth import depth_condition
from customtex.methods.distill.regions import RegionPrompts
from customtex.models.adapters.torch import map_tensors
from customtex.render.camera import Camera, Cameras
from customtex.render.raycast import Renderer, View
from customtex.render.shade import lighting, to_image
from customtex.scene.record import Scene
from customtex.settings import DistillConfig

PREVIEW_SIZE = 256


class TrainingView(NamedTuple):
    """All that one step needs of its camera."""

    points: Points
    pixels: Tensor
    """(P,) the pixel of each point, counted row by row."""
    conditioning: ViewConditioning
    backdrop: Tensor | None = None
    """(pixels, 3) what the pixels that have no point show, if not all of them are white."""
    patches: Tensor | None = None
    """(P,) the patch of each point, with `hold_colors`."""


def area_masks(slot: np.ndarray, downscale: int, strength: float = 1) -> Masks:
    """From each pixel's slot (-1 for none) to each slot's share of each latent pixel."""
    side = len(slot) // downscale
    block = np.arange(len(slot)) // downscale
    cells = (slot + 1) * side**2 + block[:, None] * side + block
    counts = np.bincount(cells.ravel(), minlength=(slot.max() + 2) * side**2)
    counts = counts.reshape(-1, side, side)[1:]
    present = np.flatnonzero(counts.any((1, 2)))
    return Masks(
        torch.from_numpy(present),
        torch.tensor(counts[present] * (strength / downscale**2), dtype=torch.float32),
    )


@dataclass
class TrainingViews(Dataset[TrainingView]):
    """A dataset whose item n is the view of camera n."""

    regions: RegionPrompts
    cameras: Cameras
    downscale: int
    """Pixels across one latent pixel."""
    settings: DistillConfig
    kept: KeptPaint | None = None

    @property
    def scene(self) -> Scene:
        return self.regions.scene

    @cached_property
    def renderer(self) -> Renderer:
        if self.settings.visibility == "pytorch3d":
            from customtex.render.rasterize import Rasterizer

            return Rasterizer(self.scene, self.settings.device, self.cameras[:3])
        return Renderer(self.scene)

    @cached_property
    def patches(self) -> Patches:
        return Patches(self.scene)

    def __getitem__(self, camera: int) -> TrainingView:
        settings = self.settings
        view = self.renderer.view(self.cameras[camera], settings.render_size)
        label_slot = np.append(self.regions.label_slots, [-1])[view.part]
        conditioning = ViewConditioning(
            depth=torch.from_numpy(depth_condition(view.depth))[None, None],
            references=self._picture_masks(view),
            labels=area_masks(label_slot, self.downscale),
        )
        points, pixels, backdrop = self._divided(view)
        patches = None
        if settings.hold_colors:
            patches = self.patches.in_view(self.cameras[camera], view, pixels.numpy(), seed=camera)
        return TrainingView(points, pixels, conditioning, backdrop, patches)

    def _divided(self, view: View) -> tuple[Points, Tensor, Tensor | None]:
        """The points that the field colours and their pixels, and the kept faces on white."""
        uv = torch.from_numpy(view.uv).flatten(0, 1)
        instance = view.instance.ravel()
        if self.kept is None:
            return *sort_points(uv, torch.from_numpy(instance)), None
        face = view.face.ravel()
        is_kept = (face >= 0) & self.kept.faces[face]
        backdrop = np.ones((len(face), 3), np.float32)
        backdrop[is_kept] = self.kept(face[is_kept], view.barycentric.reshape(-1, 2)[is_kept])
        instance = np.where(is_kept, -1, instance)
        return *sort_points(uv, torch.from_numpy(instance)), torch.from_numpy(backdrop)

    def _picture_masks(self, view: View) -> Masks:
        """The m_i of Eq. 1. Several pictures of one region each get an equal share of its mask."""
        regions = self.regions
        strength = self.settings.reference_strength
        if self.settings.divide_by_instances:
            strength /= max(1, sum(slot >= 0 for slot in regions.image_slots))
        set_slot = np.append(regions.image_slots, [-1])[view.part]
        slots, shares = area_masks(set_slot, self.downscale, strength)
        image_sets = [regions.image_sets[slot] for slot in slots]
        counts = torch.tensor([len(images) for images in image_sets], dtype=torch.long)
        return Masks(
            torch.tensor([image for images in image_sets for image in images], dtype=torch.long),
            (shares / counts[:, None, None]).repeat_interleave(counts, dim=0),
        )

    def previewer(self, camera: Camera, field: TextureField) -> Callable[[], Image.Image]:
        """Gives a function that pictures the field."""
        view = Renderer(self.scene).view(camera, PREVIEW_SIZE)
        points, pixels, backdrop = self._divided(view)
        behind = torch.ones(PREVIEW_SIZE**2, 3) if backdrop is None else backdrop
        light = lighting(self.scene, camera, view)
        points = points._replace(uv=points.uv.to(field.base.device))

        @torch.no_grad()
        def preview() -> Image.Image:
            colors = behind.index_copy(0, pixels, field(points).cpu())
            return to_image(colors.view(PREVIEW_SIZE, -1, 3).numpy() * light)

        return preview

    def stream(
        self, cameras: Iterable[int], workers: int, device: torch.device
    ) -> Iterator[TrainingView]:
        """Workers are processes, because Embree holds the interpreter lock while it casts."""
        if self.settings.visibility == "pytorch3d":
            workers = 0  # it renders on the GPU, which this process holds
        workers = min(workers, os.cpu_count() or 1)
        loader = DataLoader(
            # Without the renderer, as Embree cannot be pickled, and without the pictures.
            replace(self, regions=replace(self.regions, images=[])),
            batch_size=None,
            sampler=cameras,
            num_workers=workers,
            collate_fn=_unchanged,
            pin_memory=device.type == "cuda",
            # Threads and CUDA do not survive a fork.
            multiprocessing_context="spawn" if workers else None,
        )
        for view in loader:
            yield map_tensors(lambda tensor: tensor.to(device, non_blocking=True), view)


def _unchanged(view: Any) -> Any:
    return view
