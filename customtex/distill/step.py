"""One step of dual distillation, and the state that it changes."""

from typing import Any

import torch
from torch import Tensor

from customtex.distill.optimizer import GuardedAdam
from customtex.distill.schedule import phase_at
from customtex.distill.views import TrainingView
from customtex.field.texture import TextureField
from customtex.priors.pixel import Restorer, pixel_gradient
from customtex.priors.semantic import SemanticPrior, semantic_gradient
from customtex.settings import DistillSettings


class Distiller:
    def __init__(
        self,
        field: TextureField,
        prior: SemanticPrior,
        restorer: Restorer | None,
        atlas_size: int,
        settings: DistillSettings,
    ) -> None:
        self.field, self.prior, self.restorer, self.settings = field, prior, restorer, settings
        self.device = prior.model.device
        self.field_optimizer = GuardedAdam(
            [
                (field.grid.parameters(), settings.field_rate),
                (field.decoder.parameters(), settings.decoder_rate),
                ([field.tints], settings.tint_rate),
            ],
            self.device,
        )
        self.lora_optimizer = GuardedAdam([(prior.lora.values(), settings.lora_rate)], self.device)
        self.generator = torch.Generator(
            self.device if self.device.type == "cuda" else "cpu"
        ).manual_seed(settings.seed)
        self.seen = torch.zeros(atlas_size, atlas_size, dtype=torch.bool, device=self.device)
        self.steps_done = 0

    def step(self, view: TrainingView) -> None:
        """Nothing here reads a tensor's value, so a GPU runs on while the next step is queued."""
        model, settings = self.prior.model, self.settings
        phase = phase_at(self.steps_done, settings)

        latents = model.autoencoder.encode(self._render(view), self.generator)
        clean = latents.detach()

        noise, t = self._draw(clean, settings.t_min, phase.t_max)
        scores = self.prior.scores(model.schedule.add_noise(clean, noise, t), t, view.guide)
        gradient = semantic_gradient(scores, t, model.schedule)

        if self.restorer and phase.sr_weight:
            lora_error = scores.lora - noise if settings.sr_gradient == "score" else None
            gradient += phase.sr_weight * pixel_gradient(
                self.restorer.residual(clean), t, model.schedule, lora_error
            )

        if latents.requires_grad:  # not when the view shows only frozen instances
            latents.backward(gradient)
            self.field_optimizer.step(phase.rate_factor)

        self.prior.lora_loss(clean, *self._draw(clean, 0, 1), view.guide).backward()
        self.lora_optimizer.step()
        self.steps_done += 1

    def _render(self, view: TrainingView) -> Tensor:
        """(1, 3, H, W), unlit, and white where nothing is hit. Marks the texels that it shows."""
        x, y = (view.points.uv * len(self.seen)).long().clamp(0, len(self.seen) - 1).T
        self.seen.view(-1).index_fill_(0, y * len(self.seen) + x, True)
        size = self.settings.render_size
        image = torch.ones(size * size, 3, device=self.device).index_copy(
            0, view.pixels, self.field(view.points)
        )
        return image.view(1, size, size, 3).permute(0, 3, 1, 2)

    def _draw(self, latents: Tensor, low: float, high: float) -> tuple[Tensor, Tensor]:
        """Noise, and a time between two shares of the noise schedule."""
        steps = self.prior.model.schedule.steps
        first = min(round(low * steps), steps - 1)
        t = torch.randint(
            first,
            max(first + 1, round(high * steps)),
            (1,),
            generator=self.generator,
            device=self.device,
        )
        return torch.randn(latents.shape, generator=self.generator, device=self.device), t

    def state_dict(self) -> dict[str, Any]:
        return {
            "field": self.field.state_dict(),
            "lora": {name: weight.detach() for name, weight in self.prior.lora.items()},
            "field_optimizer": self.field_optimizer.state_dict(),
            "lora_optimizer": self.lora_optimizer.state_dict(),
            "generator": self.generator.get_state(),
            "seen": self.seen,
            "steps_done": self.steps_done,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.field.load_state_dict(state["field"])
        for name, weight in self.prior.lora.items():
            weight.data.copy_(state["lora"][name])
        self.field_optimizer.load_state_dict(state["field_optimizer"])
        self.lora_optimizer.load_state_dict(state["lora_optimizer"])
        self.generator.set_state(state["generator"])
        self.seen.copy_(state["seen"])
        self.steps_done = state["steps_done"]
