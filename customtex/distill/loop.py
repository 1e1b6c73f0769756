"""Distil one scene: load the models, restore a checkpoint if there is one, and step to the end."""

import logging
import os
import pickle
from collections.abc import Callable
from pathlib import Path

import torch

from customtex.distill.step import Distiller
from customtex.distill.views import TrainingViews
from customtex.field.texture import TextureField
from customtex.layout.record import Layout
from customtex.priors.catalog import texturing_models
from customtex.priors.diffusion import Diffusion
from customtex.priors.files import localize
from customtex.priors.pixel import Restorer
from customtex.priors.precision import compute_dtype
from customtex.priors.prompts import Prompts
from customtex.priors.semantic import SemanticPrior
from customtex.references.brief import Brief
from customtex.references.collage import collage
from customtex.settings import InputError, Settings

LOOK_EVERY = 10
"""Steps between the host's looks at the device, for progress and for divergence."""
NON_FINITE_LIMIT = 20

log = logging.getLogger(__name__)


def set_up(
    layout: Layout, brief: Brief, settings: Settings, device: torch.device
) -> tuple[Distiller, TrainingViews]:
    settings = localize(settings, texturing_models(settings))
    dtype = compute_dtype(settings.precision, device)
    (pictures, picture_slots), (labels, label_slots) = brief.pictures(), brief.labels()
    images = [picture.image for picture in pictures]
    if settings.conditioning in ("collage", "text"):  # no masks: the whole view has one prompt
        images = [collage(images)] if images and settings.conditioning == "collage" else []
        picture_slots, labels, label_slots = (
            [len(images) - 1] * len(picture_slots),
            [],
            [-1] * len(label_slots),
        )
    model = Diffusion.load(settings, dtype, device)
    prompts = Prompts.encode(model, images, labels, settings)
    restorer = Restorer.load(settings, dtype, device) if settings.sr_weight else None
    torch.manual_seed(settings.seed)
    field = TextureField(layout.scene, settings, dtype=dtype).to(device)
    prior, downscale = SemanticPrior(model, prompts, settings), model.autoencoder.downscale
    return (
        Distiller(field, prior, restorer, len(layout.texel_faces), settings),
        TrainingViews(
            layout.scene, layout.cameras, picture_slots, label_slots, downscale, settings
        ),
    )


def distill(
    layout: Layout,
    brief: Brief,
    settings: Settings,
    checkpoint: Path | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Distiller:
    device = torch.device(settings.device)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "PyTorch finds no CUDA device here: check the driver, and that torch is a CUDA build"
        )
    torch.backends.cudnn.benchmark = True
    distiller, views = set_up(layout, brief, settings, device)
    if checkpoint and checkpoint.exists():
        _restore(distiller, checkpoint)
    for view in views.stream(
        range(distiller.steps_done, settings.steps), settings.view_workers, device
    ):
        distiller.step(view)
        done = distiller.steps_done
        if done % LOOK_EVERY == 0 or done == settings.steps:
            _require_finite(distiller)
            progress(done / settings.steps)
        if checkpoint and done % settings.checkpoint_every == 0 and done < settings.steps:
            partial = checkpoint.with_suffix(f".{os.getpid()}")
            torch.save(distiller.state_dict(), partial)
            partial.replace(checkpoint)
    return distiller


def _restore(distiller: Distiller, checkpoint: Path) -> None:
    try:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
        log.warning("Starting over, because %s is damaged: %s", checkpoint, error)
    else:
        distiller.load_state_dict(state)


def _require_finite(distiller: Distiller) -> None:
    streak = int(max(distiller.field_optimizer.streak, distiller.lora_optimizer.streak))
    if streak >= min(NON_FINITE_LIMIT, distiller.settings.steps):
        raise FloatingPointError(
            f"the gradient was not finite for {streak} steps in a row, "
            f"up to step {distiller.steps_done}; "
            "try precision=float32 or lower learning rates"
        )
