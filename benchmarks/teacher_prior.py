"""A prior that knows the answer, in place of Stable Diffusion and its LoRA."""

from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F

from customtex.methods.distill.priors.semantic import NoisePredictions

SPREAD = 0.05
"""The Gaussians' deviation, in latents whose own is about 1."""
SHIFT = 1 / 128
"""The most by which a varying teacher moves the patterns of a view, as a share of its side."""
LIGHT = 0.15
"""The deviation of a varying teacher's brightness, at 3 x 3 points of a view."""


class Teacher:
    """The exact scores of a narrow Gaussian about a view's true render and about its current one.

    The second is what a perfect LoRA would learn. It needs `share_passes`, to be given that render.
    """

    def __init__(self, model, answer, size, varying=False, seed=0):
        """`answer` is the true uint8 texture, and `size` the side of a view."""
        device = model.device
        self.model = model
        self.answer = torch.tensor(answer, device=device).permute(2, 0, 1)[None] / 255
        self.size = size
        self.varying = varying
        self.rng = np.random.default_rng(seed)
        self.idle = torch.zeros((), device=device, requires_grad=True)
        self.lora = SimpleNamespace(weights={"idle": self.idle})
        # Changed in place, so that a CUDA graph reads each view's.
        self.true_latents = torch.zeros(model.autoencoder.latent_shape(size), device=device)

    @torch.no_grad()
    def look_at(self, view):
        """Call it before each step."""
        uv = 2 * view.points.uv[None, None] - 1
        colors = F.grid_sample(self.answer, uv, padding_mode="border", align_corners=False)[0, :, 0]
        image = self._image(colors, view.pixels, background=1)
        if self.varying:
            runs = zip(view.points.instances, view.points.counts, strict=True)
            instances = torch.cat([colors.new_full((count,), index) for index, count in runs])
            instance = self._image(instances[None], view.pixels, background=-1)
            lit = (self._shifted(image, instance) * self._light()).clip(0, 1)
            image = torch.where(instance >= 0, lit, image)
        self.true_latents.copy_(self.model.autoencoder.encode(image))

    def _image(self, values, pixels, background):
        """(1, C, size, size) from the (C, P) values of some pixels."""
        image = values.new_full((len(values), self.size**2), background)
        return image.index_copy(1, pixels, values).view(1, -1, self.size, self.size)

    def _shifted(self, image, instance):
        """Patterns move, and outlines stay where the depth puts them."""
        most = max(1, round(SHIFT * self.size))
        left, top = self.rng.integers(-most, most + 1, 2).tolist()
        margins = (left, -left, top, -top)
        same_instance = F.pad(instance, margins, value=-1) == instance
        return torch.where(same_instance, F.pad(image, margins, value=1), image)

    def _light(self):
        coarse = torch.tensor(self.rng.normal(1, LIGHT, (1, 1, 3, 3)), dtype=torch.float32)
        coarse = coarse.to(self.model.device, non_blocking=True)
        return F.interpolate(coarse, self.size, mode="bicubic", align_corners=True)

    def predict_with_loss(self, latents, noise, t, view, stream):
        schedule = self.model.schedule
        alpha, sigma = schedule.levels(t)
        noisy = schedule.add_noise(latents, noise, t)

        def noise_given(mean):
            return sigma * (noisy - alpha * mean) / (alpha**2 * SPREAD**2 + sigma**2)

        true = noise_given(self.true_latents)
        return NoisePredictions(true, noise_given(latents), true), 0 * self.idle
