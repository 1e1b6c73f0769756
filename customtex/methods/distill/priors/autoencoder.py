"""Pictures to Stable Diffusion's scaled latents and back."""

import torch
import torch.nn.functional as F
from diffusers import AutoencoderTiny
from diffusers.models.attention_processor import Attention
from torch import Tensor

from customtex.models.adapters.diffusers import autoencoder_class
from customtex.models.loading import load_model

MAX_PLAIN_TOKENS = 128**2
"""Beyond this, the attention's matrix would take gigabytes."""


class PlainAttention:
    """The encoder's attention as two matrix products.

    Its one head is 512 wide. No quick fused kernel takes that, and the one that does has a very
    slow gradient.
    """

    def __call__(self, attn: Attention, image: Tensor, temb: None = None, **unused: None) -> Tensor:
        tokens = attn.group_norm(image).flatten(2).mT.contiguous()
        query, key, value = attn.to_q(tokens), attn.to_k(tokens), attn.to_v(tokens)
        if tokens.shape[1] <= MAX_PLAIN_TOKENS:
            attended = ((query * attn.scale) @ key.mT).softmax(-1) @ value
        else:
            attended = F.scaled_dot_product_attention(query[None], key[None], value[None])[0]
        return image + attn.to_out[0](attended).mT.unflatten(2, image.shape[2:])


class Autoencoder:
    """A Stable Diffusion folder's VAE. It computes in `dtype`, and takes and gives float32."""

    def __init__(self, location: str, dtype: torch.dtype, device: torch.device) -> None:
        self.vae = load_model(autoencoder_class(location), location, "vae", dtype, device)
        self.vae.to(memory_format=torch.channels_last)
        self.is_tiny = isinstance(self.vae, AutoencoderTiny)
        if not self.is_tiny and device.type == "cuda":
            for attention in self.vae.encoder.mid_block.attentions:
                attention.set_processor(PlainAttention())
        self.dtype = dtype
        self.scaling_factor = self.vae.config.scaling_factor
        self.downscale = 2 ** (len(self.vae.config.block_out_channels) - 1)
        """Pixels across one latent pixel."""

    def latent_shape(self, size: int) -> tuple[int, ...]:
        """Of one square picture with this side."""
        side = size // self.downscale
        return (1, self.vae.config.latent_channels, side, side)

    def encode(self, image: Tensor, noise: Tensor | None = None) -> Tensor:
        """(B, 3, H, W) in [0, 1] to a sample of the posterior or, with no noise, its mean."""
        encoded = self.vae.encode((2 * image - 1).to(self.dtype))
        if self.is_tiny:
            latents = encoded.latents
        elif noise is not None:
            latents = encoded.latent_dist.mean + encoded.latent_dist.std * noise
        else:
            latents = encoded.latent_dist.mode()
        return latents.float() * self.scaling_factor

    def decode(self, latents: Tensor) -> Tensor:
        """To (B, 3, H, W) in [0, 1]."""
        image = self.vae.decode((latents / self.scaling_factor).to(self.dtype)).sample
        return ((image.float() + 1) / 2).clamp(0, 1)


def to_uint8(image: Tensor) -> Tensor:
    """(3, H, W) in [0, 1] to (H, W, 3) bytes on the CPU."""
    return (image.permute(1, 2, 0) * 255).round().byte().cpu()
