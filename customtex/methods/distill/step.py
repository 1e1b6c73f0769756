"""One step of dual distillation, and the state that it changes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.profiler import record_function

from customtex.methods.distill.field.texture import TextureField, texel_at
from customtex.methods.distill.graphs import Graphed
from customtex.methods.distill.guidance import Draws, DualGuidance, Gradients, Noising
from customtex.methods.distill.hold import held_gradient
from customtex.methods.distill.optimizer import GuardedAdam
from customtex.methods.distill.plan import ViewPlan
from customtex.methods.distill.priors.conditioning import ViewConditioning
from customtex.methods.distill.priors.pixel import Restorer
from customtex.methods.distill.priors.semantic import SemanticPrior
from customtex.methods.distill.schedule import Phase, phase_at
from customtex.methods.distill.views import TrainingView
from customtex.settings import DistillConfig

RECENT_STEPS = 100
CLEARLY_WORSE = 1.1
"""A sound LoRA's error is seldom so many times the frozen model's."""


def _can_capture(config: DistillConfig, device: torch.device) -> bool:
    """`noise-mask` makes a pass for each mask, so padding its masks would multiply its cost."""
    wanted = config.cuda_graphs and not config.low_memory
    return wanted and device.type == "cuda" and config.conditioning != "noise-mask"


class Distiller:
    """Trains a texture field and a LoRA, one view a step. Its state is what a checkpoint holds."""

    def __init__(
        self,
        field: TextureField,
        prior: SemanticPrior,
        restorer: Restorer | None,
        plan: ViewPlan,
        atlas_size: int,
        config: DistillConfig,
    ) -> None:
        self.field = field
        self.prior = prior
        self.guidance = DualGuidance(prior, restorer, config)
        self.graph = Graphed(self.guidance) if _can_capture(config, prior.model.device) else None
        self._mask_counts = (0, 0)
        """The most references, and labels, that a view has been padded to."""
        self.plan = plan
        self.config = config
        self.device = prior.model.device
        self.field_optimizer = GuardedAdam(
            [
                (field.grid.parameters(), config.field_rate),
                (field.decoder.parameters(), config.decoder_rate),
                ([field.tints], config.tint_rate),
            ],
            self.device,
        )
        self.lora_optimizer = GuardedAdam(
            [(prior.lora.weights.values(), config.lora_rate)], self.device
        )
        generator_device = self.device if self.device.type == "cuda" else "cpu"
        self.generator = torch.Generator(generator_device).manual_seed(config.seed)
        self.seen = torch.zeros(atlas_size, atlas_size, dtype=torch.bool, device=self.device)
        """The atlas texels that some view has shown."""
        self.steps_done = 0
        self.losses: list[list[float]] = []
        """Rows of a step, the RMS of both gradients and that of the LoRA's error."""
        self._loss_sums = torch.zeros(3, device=self.device)
        self.lora_behind = torch.zeros((), device=self.device)
        """The share of recent steps at which the LoRA denoised worse than the frozen model."""

    def step(self, view: TrainingView) -> None:
        """Nothing here reads a tensor's value, so a GPU runs on while the next step is queued."""
        phase = phase_at(self.steps_done, self.config)
        with record_function("field"):
            image = self.render(view)
        conditioning = view.conditioning
        guidance: Callable[..., Gradients] = self.guidance
        if self.graph:
            conditioning = self.padded(conditioning)
            guidance = self.graph
        gradients = guidance(image, conditioning, self.draw(phase), phase.sr_weight)

        if image.requires_grad:  # not when the view shows only frozen instances
            with record_function("field"):
                image.backward(gradients.image)
        for weight, gradient in zip(self.prior.lora.weights.values(), gradients.lora, strict=True):
            weight.grad = gradient
        with record_function("optimisers"):
            self.field_optimizer.step(phase.rate_factor)
            self.lora_optimizer.step()
        self._loss_sums += gradients.sizes.nan_to_num(0, 0)
        is_behind = gradients.error_ratio > CLEARLY_WORSE
        self.lora_behind.lerp_(is_behind.float(), 1 / RECENT_STEPS)
        self.steps_done += 1

    def record_losses(self) -> None:
        """Append the means since the last call. This waits for the device."""
        since = self.steps_done - (self.losses[-1][0] if self.losses else 0)
        self.losses.append([self.steps_done, *(self._loss_sums / since).tolist()])
        self._loss_sums.zero_()

    def render(self, view: TrainingView) -> Tensor:
        """(1, 3, H, W), unlit, and white where nothing is hit. Marks the texels that it shows."""
        y, x = texel_at(view.points.uv, len(self.seen))
        self.seen.view(-1).index_fill_(0, y * len(self.seen) + x, True)
        size = self.config.render_size
        colors = self.field(view.points, self._choose_anchors())
        if view.patches is not None and colors.requires_grad:
            base = self.field.base_color(view.points.uv)
            hold = partial(held_gradient, colors=colors.detach(), base=base, patches=view.patches)
            colors.register_hook(hold)
        if self.config.view_choice == "unsettled" and colors.requires_grad:
            colors.register_hook(partial(self.plan.record, view.points.uv))
        backdrop = view.backdrop
        if backdrop is None:
            backdrop = torch.ones(size * size, 3, device=self.device)
        image = backdrop.index_copy(0, view.pixels, colors)
        return image.view(1, size, size, 3).permute(0, 3, 1, 2)

    def draw(self, phase: Phase) -> Draws:
        """The noise and the time steps of one step."""
        posterior = self._latent_noise()
        scoring = self._noising(self.config.t_min, phase.t_max)
        training = None if self.config.share_passes else self._noising(0, 1)
        return Draws(posterior, scoring, training)

    def _noising(self, low: float, high: float) -> Noising:
        """At a time between two shares of the noise schedule."""
        steps = self.prior.model.schedule.steps
        first = min(round(low * steps), steps - 1)
        end = max(first + 1, round(high * steps))
        t = torch.randint(first, end, (1,), generator=self.generator, device=self.device)
        return Noising(self._latent_noise(), t)

    def _latent_noise(self) -> Tensor:
        shape = self.prior.model.autoencoder.latent_shape(self.config.render_size)
        return torch.randn(shape, generator=self.generator, device=self.device)

    def _choose_anchors(self) -> Tensor | None:
        """Which of each instance's anchors this step attends to; None for all."""
        config = self.config
        if not 0 < config.anchors_per_step < config.anchors:
            return None
        order = torch.randperm(config.anchors, generator=self.generator, device=self.device)
        return order[: config.anchors_per_step]

    def padded(self, view: ViewConditioning) -> ViewConditioning:
        """With as many masks as any view before it, so that the shapes soon stop changing."""
        references = view.references.padded(self._mask_counts[0])
        labels = view.labels.padded(self._mask_counts[1])
        self._mask_counts = (len(references.slots), len(labels.slots))
        return view._replace(references=references, labels=labels)

    def state_dict(self) -> dict[str, Any]:
        return {
            "field": self.field.state_dict(),
            "lora": {name: weight.detach() for name, weight in self.prior.lora.weights.items()},
            "field_optimizer": self.field_optimizer.state_dict(),
            "lora_optimizer": self.lora_optimizer.state_dict(),
            "generator": self.generator.get_state(),
            "plan": self.plan.state_dict(),
            "losses": self.losses,
            "loss_sums": self._loss_sums,
            "lora_behind": self.lora_behind,
            "seen": self.seen,
            "steps_done": self.steps_done,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.field.load_state_dict(state["field"])
        for name, weight in self.prior.lora.weights.items():
            weight.data.copy_(state["lora"][name])
        self.field_optimizer.load_state_dict(state["field_optimizer"])
        self.lora_optimizer.load_state_dict(state["lora_optimizer"])
        self.generator.set_state(state["generator"])
        self.seen.copy_(state["seen"])
        self.plan.load_state_dict(state["plan"])
        self._loss_sums.copy_(state["loss_sums"])
        self.lora_behind.fill_(state.get("lora_behind", 0))  # 0.1 stored none
        self.losses = state["losses"]
        self.steps_done = state["steps_done"]
