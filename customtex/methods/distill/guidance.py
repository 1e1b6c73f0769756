"""From a rendered image to the gradients of Eq. 2 to 5.

Shapes are fixed here, nothing is random, no state changes and the host reads no tensor, so that
a CUDA graph can capture it.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.profiler import record_function

from customtex.methods.distill.priors.conditioning import ViewConditioning
from customtex.methods.distill.priors.pixel import Restorer, pixel_gradient, without_low_frequencies
from customtex.methods.distill.priors.semantic import SemanticPrior, semantic_gradient
from customtex.methods.distill.streams import SideStream
from customtex.settings import DistillSettings


class Noising(NamedTuple):
    """A draw of noise, and the time step at which it is added to a latent."""

    noise: Tensor
    t: Tensor


class Draws(NamedTuple):
    """All that is random in one step's guidance."""

    posterior: Tensor
    """Noise that samples the VAE's posterior."""
    scoring: Noising
    training: Noising | None
    """For the LoRA's update, unless that shares the scoring pass."""


class Gradients(NamedTuple):
    """What one view teaches."""

    image: Tensor
    lora: list[Tensor]
    """One for each of the LoRA's weights."""
    sizes: Tensor
    """The RMS of the semantic gradient, the pixel gradient and the LoRA's error."""
    error_ratio: Tensor
    """The LoRA's error at finding the noise, over the frozen model's.

    It starts at 1, and falls as the LoRA learns the renders."""


class DualGuidance:
    """Semantic and pixel distillation of one view."""

    def __init__(
        self, prior: SemanticPrior, restorer: Restorer | None, config: DistillSettings
    ) -> None:
        self.prior = prior
        self.restorer = restorer
        self.config = config
        self._pixel_stream = SideStream(prior.model.device)
        self._lora_stream = SideStream(prior.model.device)

    def __call__(
        self, image: Tensor, view: ViewConditioning, draws: Draws, sr_weight: float
    ) -> Gradients:
        """`image` is (1, 3, H, W) in [0, 1]."""
        prior = self.prior
        schedule = prior.model.schedule

        # 1. Encode.
        image = image.detach().requires_grad_()
        with record_function("VAE"):
            latents = prior.model.autoencoder.encode(image, draws.posterior)
        clean = latents.detach()

        # PiSA-SR and the LoRA's training need only the latent, so they run beside the rest.
        restored = None
        if self.restorer and sr_weight:
            restored = self._pixel_stream.start(self._restorers_residual, self.restorer, clean)
        if draws.training is not None:
            trained = self._lora_stream.start(self._train_apart, clean, draws.training, view)

        # 2, 3. Semantic distillation, with each instance attending to its own reference.
        noise, t = draws.scoring
        with record_function("semantic prior"):
            if draws.training is None:
                predictions, loss = prior.predict_with_loss(
                    clean, noise, t, view, self._lora_stream
                )
            else:
                predictions = prior.predict(schedule.add_noise(clean, noise, t), t, view)
            semantic = semantic_gradient(predictions, t, schedule)
        if draws.training is None:
            trained = self._lora_stream.start(self._train, loss)

        # 4. Pixel distillation.
        pixel = torch.zeros_like(semantic)
        if restored:
            lora_error = predictions.lora - noise if self.config.sr_gradient == "score" else None
            pixel = pixel_gradient(restored(), t, schedule, lora_error)
        with record_function("VAE"):
            (image_gradient,) = torch.autograd.grad(latents, image, semantic + sr_weight * pixel)

        # 5. The LoRA has learnt to denoise the render.
        lora_loss, lora_gradients = trained()

        sizes = torch.stack([semantic.norm(), pixel.norm(), (2 * lora_loss).sqrt()])
        sizes /= clean.numel() ** 0.5
        frozen_error = (predictions.unguided - noise).norm()
        error_ratio = (predictions.lora - noise).norm() / frozen_error
        return Gradients(image_gradient, lora_gradients, sizes, error_ratio)

    @record_function("pixel prior")
    def _restorers_residual(self, restorer: Restorer, clean: Tensor) -> Tensor:
        residual = restorer.residual(clean)
        return without_low_frequencies(residual) if self.config.sr_color_fix else residual

    def _train_apart(
        self, clean: Tensor, noising: Noising, view: ViewConditioning
    ) -> tuple[Tensor, list[Tensor]]:
        """In a pass of its own, as the paper does."""
        with record_function("LoRA"):
            loss = self.prior.lora_loss(clean, *noising, view)
        return self._train(loss)

    @record_function("LoRA")
    def _train(self, loss: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The loss, and its gradient on each of the LoRA's weights."""
        gradients = torch.autograd.grad(loss, list(self.prior.lora.weights.values()))
        return loss.detach(), [gradient.contiguous() for gradient in gradients]
