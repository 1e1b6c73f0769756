"""Semantic distillation: variational score distillation (Eq. 2) and its LoRA (Eq. 3)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from customtex.methods.distill.priors.conditioning import Masks, ViewConditioning
from customtex.methods.distill.priors.diffusion import Diffusion, NoiseSchedule, Residuals
from customtex.methods.distill.priors.lora import Lora
from customtex.methods.distill.priors.prompts import Prompts
from customtex.methods.distill.streams import SideStream
from customtex.settings import DistillSettings


class NoisePredictions(NamedTuple):
    """The noise that the frozen model and the LoRA find in one noisy latent."""

    frozen: Tensor
    """After classifier-free guidance."""
    lora: Tensor
    unguided: Tensor
    """The frozen model's, under the LoRA's conditions."""


def semantic_gradient(predictions: NoisePredictions, t: Tensor, schedule: NoiseSchedule) -> Tensor:
    """Eq. 2, with w(t) = sigma²."""
    _, sigma = schedule.levels(t)
    return sigma**2 * (predictions.frozen - predictions.lora)


class SemanticPrior:
    """One UNet is the frozen model and, with its LoRA on, the model of the current renders."""

    def __init__(self, model: Diffusion, prompts: Prompts, settings: DistillSettings) -> None:
        self.model = model
        self.prompts = prompts
        self.guidance = settings.guidance
        self.mask_noise = settings.conditioning == "noise-mask"
        self.lora = Lora(model.unet, settings.lora_rank, settings.seed)

    @torch.no_grad()
    def predict(self, noisy: Tensor, t: Tensor, view: ViewConditioning) -> NoisePredictions:
        """One UNet pass of three rows: frozen negative, frozen positive, LoRA positive."""
        residuals = self.model.control(noisy, t, self.prompts.text, view.depth)
        residuals = [torch.cat([residual, residual[1:]]) for residual in residuals]
        self.lora.apply_to_last(1)
        prediction = self._run_unet(noisy, t, [False, True, True], view, residuals)
        return self._guided(prediction, noisy, t)

    def lora_loss(
        self, latents: Tensor, noise: Tensor, t: Tensor, view: ViewConditioning
    ) -> Tensor:
        """The LoRA's error at denoising these latents."""
        noisy = self.model.schedule.add_noise(latents, noise, t)
        residuals = self.model.control(noisy, t, self.prompts.text[1:], view.depth)
        self.lora.apply_to_last(1)
        prediction = self._run_unet(noisy, t, [True], view, residuals)
        return self._denoising_loss(prediction, latents, noise, t)

    def predict_with_loss(
        self, latents: Tensor, noise: Tensor, t: Tensor, view: ViewConditioning, stream: SideStream
    ) -> tuple[NoisePredictions, Tensor]:
        """Both from three UNet rows and one of the ControlNet, where the paper's take 4 and 3."""
        schedule = self.model.schedule
        noisy = schedule.add_noise(latents, noise, t)
        residuals = self.model.control(noisy, t, self.prompts.text[1:], view.depth)
        self.lora.apply_to_last(1)
        lora_pass = stream.start(self._run_unet, noisy, t, [True], view, residuals)
        with torch.no_grad():
            self.lora.apply_to_last(0)
            frozen = self._run_unet(noisy, t, [False, True], view, residuals)
        self.lora.apply_to_last(1)  # `noise-mask` runs its passes again for their gradient
        lora = lora_pass()
        predictions = self._guided(torch.cat([frozen, lora.detach()]), noisy, t)
        return predictions, self._denoising_loss(lora, latents, noise, t)

    def _denoising_loss(
        self, prediction: Tensor, latents: Tensor, noise: Tensor, t: Tensor
    ) -> Tensor:
        """Eq. 3. Summed, not averaged, so that its gradients survive float16."""
        return (prediction - self.model.schedule.target(latents, noise, t)).square().sum() / 2

    def _guided(self, prediction: Tensor, noisy: Tensor, t: Tensor) -> NoisePredictions:
        negative, positive, lora = self.model.schedule.to_noise(prediction, noisy, t).chunk(3)
        return NoisePredictions(negative + self.guidance * (positive - negative), lora, positive)

    def _run_unet(
        self,
        noisy: Tensor,
        t: Tensor,
        positive: list[bool],
        view: ViewConditioning,
        residuals: Residuals,
    ) -> Tensor:
        def unet(references: Masks, labels: Masks) -> Tensor:
            conditions = self.prompts.conditions(positive, references, labels)
            return self.model.predict(noisy, t, conditions, residuals)

        if not self.mask_noise:
            return unet(view.references, view.labels)
        # The ablation: each reference is shown everywhere, in a pass of its own, and the masks
        # blend the predictions. Recomputing each pass for its gradient keeps memory flat.
        slots, shares = view.references
        nothing = Masks(slots[:0], shares[:0])
        blend = (1 - shares.sum(0)) * unet(nothing, view.labels)
        for slot, share in zip(slots, shares, strict=True):
            everywhere = Masks(slot[None], torch.ones_like(share)[None])
            blend = blend + share * checkpoint(unet, everywhere, nothing, use_reentrant=False)
        return blend
