"""Loading the frozen networks of a distillation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import torch

from customtex.errors import InputError
from customtex.methods.distill.fused.switch import fuse_if_sound
from customtex.methods.distill.priors.diffusion import Diffusion
from customtex.methods.distill.priors.pixel import Restorer
from customtex.methods.distill.weights import ModelRecipe
from customtex.models.gpu import why_torch_sees_no_gpu
from customtex.models.precision import compute_dtype


@dataclass
class Models:
    """The frozen networks. They hold nothing of a row, so a worker can keep them for the next."""

    diffusion: Diffusion
    restorer: Restorer | None
    recipe: ModelRecipe
    fused: bool = False
    """Whether their blocks run as Triton kernels."""

    @classmethod
    def load(cls, recipe: ModelRecipe, device: torch.device | None = None) -> Self:
        device = device or torch.device(recipe.device)
        if device.type == "cuda" and not torch.cuda.is_available():
            raise InputError(f"PyTorch finds no CUDA device. {why_torch_sees_no_gpu()}")
        torch.backends.cudnn.benchmark = True
        dtype = compute_dtype(recipe.precision, device)
        restorer = Restorer.load(recipe, dtype, device) if recipe.super_resolution else None
        diffusion = Diffusion.load(recipe.base_model, recipe.controlnet, dtype, device)
        models = cls(diffusion, restorer, recipe)
        if recipe.fused_kernels and device.type == "cuda":
            models.fused = fuse_if_sound(models.networks, dtype, device)
        return models

    @property
    def networks(self) -> list[torch.nn.Module]:
        """Those that a step runs."""
        diffusion = self.diffusion
        networks = [diffusion.autoencoder.vae.encoder, diffusion.unet]
        if diffusion.controlnet:
            networks.append(diffusion.controlnet)
        if self.restorer:
            networks.append(self.restorer.unet)
        return networks

    def set_gradient_checkpointing(self, enabled: bool) -> None:
        """The VAE's activations are computed again for the gradient, instead of being kept."""
        autoencoder = self.diffusion.autoencoder
        # With checkpointing, diffusers' tiny VAE skips rescaling its input.
        if enabled and not autoencoder.is_tiny:
            autoencoder.vae.enable_gradient_checkpointing()
        else:
            autoencoder.vae.disable_gradient_checkpointing()


@contextmanager
def loaded_models(recipe: ModelRecipe) -> Iterator[Models]:
    """`Models.load`, in the form in which a worker keeps a model from task to task."""
    yield Models.load(recipe)
