"""`texels`: evaluate a trained field into a texture. It is the part of baking that needs a GPU."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from customtex.arrays import append_array
from customtex.methods.distill.tasks.distill import FIELD, DistillResult, DistillTask
from customtex.settings import BakeSettings
from customtex.tasks.artifact import Artifact
from customtex.tasks.base import Task, TaskResult
from customtex.tasks.context import TaskContext

if TYPE_CHECKING:
    from customtex.layout.record import Layout

TEXELS = "texels.npy"


def read_texels(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The albedo and the seen texels that the task stored."""
    with (folder / TEXELS).open("rb") as file:
        albedo = np.load(file)
        bits = np.load(file)
    return albedo, np.unpackbits(bits, axis=1, count=len(bits)).astype(bool)


@dataclass(frozen=True)
class TexelsTask(Task[TaskResult]):
    """Stores the texture as a raw array, so that the GPU is given back before any encoding."""

    name = "texels"
    stage = "bake"
    version = 1
    result_type = TaskResult
    intermediates = (TEXELS,)

    distillation: DistillTask
    """How the field was made. The identity of `distilled` covers it."""
    distilled: Artifact[DistillResult]
    config: BakeSettings
    models: dict[str, str | None]
    """Hashes of the super-resolution models, if `post_sr` runs them."""

    @property
    def needs_gpu(self) -> bool:
        return self.distillation.needs_gpu

    def key_inputs(self) -> dict[str, Any]:
        return {
            "texture": self.distilled.identity,
            "models": self.models,
            "settings": self.config.model_dump(),
        }

    def evaluate(self, layout: Layout, context: TaskContext) -> tuple[np.ndarray, np.ndarray]:
        """The albedo, and the atlas texels that training views showed."""
        import torch
        from safetensors.torch import load_file

        from customtex.methods.distill.bake.texels import bake_texture, widen
        from customtex.methods.distill.compilation import with_eager_fallback
        from customtex.models.precision import compute_dtype

        config = self.distillation.config.model_copy(update={"low_memory": context.low_memory})
        if config.low_memory:
            context.models.close()  # the diffusion models of the last distillation
        device = torch.device(config.device)
        state = load_file(context.folder(self.distilled) / FIELD)
        seen = state.pop("seen").to(device)
        start = self.distillation.start(context)
        field = start.field(layout, config, device)
        field.load_state_dict(state)
        size = self.config.texture_size
        albedo = with_eager_fallback(
            lambda: bake_texture(field, layout, seen, size, context.progress)
        )
        if self.config.post_sr:
            from customtex.methods.distill.bake.restore import super_resolve

            albedo = super_resolve(albedo, config, compute_dtype(config.precision, device), device)
        if start.only is not None:
            assert start.base is not None
            redone = np.isin(layout.scene.instance, list(start.only))[layout.faces_at(len(albedo))]
            albedo = np.where(redone[..., None], albedo, start.base)
        return albedo, widen(seen).cpu().numpy()

    def run(self, context: TaskContext) -> TaskResult:
        from customtex.layout.record import Layout

        layout = Layout.load(context.folder(self.distillation.prepared))
        albedo, seen = self.evaluate(layout, context)
        with (context.out / TEXELS).open("wb") as file:
            append_array(file, albedo)
            append_array(file, np.packbits(seen, axis=1))
        return TaskResult()
