"""Turns the fused blocks on, if they work on this machine."""

import logging
from collections.abc import Iterable

import torch
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor, nn

from customtex.methods.distill.graphs import relative_error

MAX_RELATIVE_ERROR = 0.03
"""bfloat16's own rounding makes about a sixth of this."""

log = logging.getLogger(__name__)


def fuse_if_sound(networks: Iterable[nn.Module], dtype: torch.dtype, device: torch.device) -> bool:
    """Whether they were fused. One block is first compared with diffusers' own."""
    try:
        from customtex.methods.distill.fused.blocks import fuse_blocks

        block = ResnetBlock2D(in_channels=64, out_channels=128, temb_channels=8)
        block.to(device, dtype, memory_format=torch.channels_last).requires_grad_(False)
        expected = _result_and_gradient(block)
        fuse_blocks(block)
        error = relative_error(_result_and_gradient(block), expected)
    except Exception as failure:  # Triton may be missing, or lack a C compiler or this GPU
        log.warning("The run goes on without fused kernels, and more slowly: %s", failure)
        return False
    if not error <= MAX_RELATIVE_ERROR:
        log.warning("The run goes on without fused kernels, which are %.0f%% off", 100 * error)
        return False
    for network in networks:
        fuse_blocks(network)
    return True


@torch.enable_grad()
def _result_and_gradient(block: ResnetBlock2D) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(0)
    weight = block.conv1.weight
    image = torch.randn(2, 64, 12, 12, generator=generator).to(weight).requires_grad_()
    time = torch.randn(2, 8, generator=generator).to(weight)
    result = block(image, time)
    (gradient,) = torch.autograd.grad(result, image, result.detach())
    return result.detach().float(), gradient.float()
