"""The paper's step as a competent user would write it on stock diffusers: the baseline.

It is in half precision, with fused attention, fused AdamW and cuDNN's benchmarking on CUDA.
Embeddings are computed once, and only the instances in view are attended to. The views and the
field are customtex's own. With `compile`, the grid and the VAE's encoder are compiled.
"""

import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, ControlNetModel, DDIMScheduler, UNet2DConditionModel
from peft import LoraConfig
from safetensors.torch import load_file

from customtex.methods.distill.compilation import compiled_lookup
from customtex.methods.distill.field.texture import TextureField


class PlainDistiller:
    def __init__(self, scene, settings, device, dtype):
        def load(kind, location, folder=""):
            model = kind.from_pretrained(location, subfolder=folder, torch_dtype=dtype)
            return model.to(device).requires_grad_(False)

        torch.backends.cudnn.benchmark = True
        self.settings, self.dtype = settings, dtype
        self.vae = load(AutoencoderKL, settings.base_model, "vae")
        self.unet = load(UNet2DConditionModel, settings.base_model, "unet")
        self.controlnet = load(ControlNetModel, settings.controlnet)
        self.sr = load(UNet2DConditionModel, settings.sr_model, "unet")
        self.scheduler = DDIMScheduler.from_pretrained(settings.base_model, subfolder="scheduler")
        self.signal = self.scheduler.alphas_cumprod.to(device)
        adapter = {"image_proj": {}, "ip_adapter": {}}
        for name, weight in load_file(f"{settings.ip_adapter}/{settings.ip_adapter_file}").items():
            adapter[name.partition(".")[0]][name.partition(".")[2]] = weight
        self.unet._load_ip_adapter_weights([adapter])
        targets = ["to_q", "to_k", "to_v", "to_out.0"]
        self.unet.add_adapter(LoraConfig(r=settings.lora_rank, target_modules=targets))
        lora = [weight for weight in self.unet.parameters() if weight.requires_grad]
        for weight in lora:
            weight.data = weight.data.float()
        self.field = TextureField(scene, settings, dtype=dtype).to(device)
        self.field_optimizer = torch.optim.AdamW(
            self.field.parameters(), settings.field_rate, fused=True
        )
        self.lora_optimizer = torch.optim.AdamW(lora, settings.lora_rate, fused=True)
        if settings.compile:
            self.vae.encoder.compile(dynamic=False)
            self.field.fast_lookup = compiled_lookup(self.field.grid)
        # Their values do not change the time.
        shapes = [
            (2, 77, self.unet.config.cross_attention_dim),
            (1, 77, self.sr.config.cross_attention_dim),
            (2, len(scene.names), adapter["image_proj"]["proj.weight"].shape[1]),
        ]
        self.text, self.empty, self.images = (torch.randn(s).to(device, dtype) for s in shapes)

    def predict(self, noisy, t, rows, guide):
        text, slots = self.text[rows], guide.references.slots
        noisy = noisy.to(self.dtype).expand(len(text), -1, -1, -1)
        with torch.no_grad():
            depth = guide.depth.to(self.dtype).expand(len(text), 3, -1, -1)
            down, middle = self.controlnet(noisy, t, text, depth, return_dict=False)
        return self.unet(
            noisy,
            t,
            text,
            down_block_additional_residuals=down,
            mid_block_additional_residual=middle,
            added_cond_kwargs={"image_embeds": [self.images[rows][:, slots]]},
            cross_attention_kwargs={"ip_adapter_masks": [guide.references.shares[None]]},
        ).sample.float()

    def step(self, view):
        size, device, both, positive = (
            self.settings.render_size,
            view.pixels.device,
            slice(2),
            slice(1, 2),
        )
        image = torch.ones(size * size, 3, device=device)
        image = image.index_copy(0, view.pixels, self.field(view.points))
        image = image.view(1, size, size, 3).permute(0, 3, 1, 2).contiguous()
        latents = self.vae.encode((2 * image - 1).to(self.dtype)).latent_dist.sample().float()
        latents = latents * self.vae.config.scaling_factor
        with torch.no_grad():
            t = torch.randint(20, 500, (1,), device=device)
            noisy = self.scheduler.add_noise(latents, torch.randn_like(latents), t)
            self.unet.disable_adapters()
            negative, frozen = self.predict(noisy, t, both, view.conditioning).chunk(2)
            self.unet.enable_adapters()
            lora = self.predict(noisy, t, positive, view.conditioning)
            residual = self.sr(latents.to(self.dtype), torch.ones_like(t), self.empty).sample
            signal, guided = self.signal[t], negative + self.settings.guidance * (frozen - negative)
            gradient = (1 - signal) * (guided - lora)
            gradient += self.settings.sr_weight * (signal * (1 - signal)).sqrt() * residual
        latents.backward(gradient)
        self.field_optimizer.step()
        self.field_optimizer.zero_grad()
        t, noise = torch.randint(1000, (1,), device=device), torch.randn_like(latents)
        noisy = self.scheduler.add_noise(latents.detach(), noise, t)
        F.mse_loss(self.predict(noisy, t, positive, view.conditioning), noise).backward()
        self.lora_optimizer.step()
        self.lora_optimizer.zero_grad()
