"""Distil one scene: restore a checkpoint if there is one, and step to the end."""

import logging
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from customtex.export.original import KeptPaint
from customtex.files import AnyPath
from customtex.heartbeat import heartbeat
from customtex.layout.record import Layout
from customtex.methods.distill.checkpointer import Checkpointer
from customtex.methods.distill.compilation import compiled_lookup, with_eager_fallback
from customtex.methods.distill.field.fused import fused_lookup
from customtex.methods.distill.field.texture import TextureField
from customtex.methods.distill.plan import MAX_WORKERS, ViewPlan, cameras_for
from customtex.methods.distill.priors.models import Models
from customtex.methods.distill.priors.prompts import Prompts
from customtex.methods.distill.priors.semantic import SemanticPrior
from customtex.methods.distill.regions import RegionPrompts
from customtex.methods.distill.step import Distiller
from customtex.methods.distill.views import TrainingViews
from customtex.models.precision import compute_dtype
from customtex.references.instances import InstanceReferences
from customtex.scene.record import Scene
from customtex.settings import DistillConfig, ModelSettings

LOG_EVERY = 10
"""Steps between reads of the device, for losses, progress and divergence."""
MAX_NON_FINITE_STEPS = 20
MAX_LORA_BEHIND = 0.9
"""A LoRA that is always behind reaches this after 230 steps."""
PREVIEWS = 10
MIN_REDO_SHARE = 0.1
"""The least share of the steps, however small a redone instance is: the LoRA has to learn too."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    """The texture that a distillation starts from, and the instances that it may change."""

    base: np.ndarray | None = None
    """uint8 (H, W, 3), over which the field is a residual; grey if None."""
    only: Collection[int] | None = None
    """If given, the other instances are frozen."""
    kept: KeptPaint | None = None
    """The faces that are seen in their own materials, and not through the field."""

    def changing(self, scene: Scene) -> Collection[int] | None:
        """The instances that are trained; None if all are."""
        if self.kept is None:
            return self.only
        textured = set(np.unique(scene.instance[~self.kept.faces]).tolist())
        if self.only is not None:
            textured &= set(self.only)
        return textured if len(textured) < len(scene.names) else None

    def field(self, layout: Layout, config: DistillConfig, device: torch.device) -> TextureField:
        """An untrained field."""
        frozen: set[int] = set()
        if self.only is not None:
            frozen = set(range(len(layout.scene.names))) - set(self.only)
        dtype = compute_dtype(config.precision, device)
        field = TextureField(layout.scene, config, self.base, frozen, dtype).to(device)
        if config.grid == "tinycudann":
            field.fast_lookup = fused_lookup(field.grid, config)
        elif config.compile:
            field.fast_lookup = compiled_lookup(field.grid)
        return field


def set_up(
    layout: Layout,
    references: InstanceReferences,
    config: DistillConfig,
    models: Models,
    start: Start | None = None,
) -> tuple[Distiller, TrainingViews]:
    """Encode the prompts, and build the field and the views that it is trained on."""
    diffusion = models.diffusion
    start = start or Start()
    if (changing := start.changing(layout.scene)) is not None:
        cameras = cameras_for(layout, changing)
        share = max(len(cameras) / len(layout.cameras), MIN_REDO_SHARE)
        layout = replace(layout, cameras=cameras)
        config = config.model_copy(update={"steps": math.ceil(config.steps * share)})

    regions = RegionPrompts.of(layout.scene, references, config)
    with_local_paths = config.model_copy(update=ModelSettings.of(models.recipe))
    prompts = Prompts.encode(diffusion, regions.images, regions.labels, with_local_paths)
    prior = SemanticPrior(diffusion, prompts, config)

    if config.compile and config.grid == "torch":
        log.warning("The first step compiles the grid, which may take a minute")
    torch.manual_seed(config.seed)
    field = start.field(layout, config, diffusion.device)
    models.set_gradient_checkpointing(config.low_memory)
    plan = ViewPlan(layout, config, diffusion.device)
    distiller = Distiller(field, prior, models.restorer, plan, len(layout.texel_faces), config)
    downscale = diffusion.autoencoder.downscale
    views = TrainingViews(regions, layout.cameras, downscale, config, start.kept)
    return distiller, views


def distill(
    layout: Layout,
    references: InstanceReferences,
    config: DistillConfig,
    models: Models,
    scratch: AnyPath,
    start: Start | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Distiller:
    """Train the field. Checkpoints and previews go to `scratch`, and a rerun resumes from there."""
    distiller, views = set_up(layout, references, config, models, start)
    steps = distiller.config.steps
    workers = min(config.view_workers, 1 if config.low_memory else MAX_WORKERS)
    preview = views.previewer(layout.overview, distiller.field)
    with Checkpointer(scratch) as checkpointer:
        _resume(distiller, checkpointer)
        cameras = distiller.plan.cameras(distiller.steps_done)
        for view in views.stream(cameras, workers, distiller.device):
            with_eager_fallback(partial(distiller.step, view))
            heartbeat()
            done = distiller.steps_done
            distiller.plan.update(done)
            if done % LOG_EVERY == 0 or done == steps:
                _require_finite(distiller)
                _require_sound_lora(distiller)
                distiller.record_losses()
                progress(done / steps)
            if done * PREVIEWS // steps > (done - 1) * PREVIEWS // steps:
                checkpointer.save_progress(done, preview(), distiller.losses)
            if done % config.checkpoint_every == 0 and done < steps:
                checkpointer.save(done, distiller.state_dict())
    return distiller


def _resume(distiller: Distiller, checkpointer: Checkpointer) -> None:
    if state := checkpointer.restore():
        distiller.load_state_dict(state)
        log.info("Resumed from step %d", distiller.steps_done)


def _require_finite(distiller: Distiller) -> None:
    streak = int(max(distiller.field_optimizer.streak, distiller.lora_optimizer.streak))
    if streak >= min(MAX_NON_FINITE_STEPS, distiller.config.steps):
        raise FloatingPointError(
            f"the gradient was not finite for {streak} steps in a row, "
            f"up to step {distiller.steps_done}; "
            "try precision=float32 or lower learning rates"
        )


def _require_sound_lora(distiller: Distiller) -> None:
    """In bfloat16 a diverged LoRA stays finite, and its error would go into the texture."""
    if distiller.lora_behind > MAX_LORA_BEHIND:
        raise FloatingPointError(
            f"the LoRA has diverged: up to step {distiller.steps_done}, its error has stayed above "
            f"the frozen model's; try a lora_rate below {distiller.config.lora_rate:g}"
        )
