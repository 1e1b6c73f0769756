"""Operations on (batch, rows, columns, channels) images. Only images get a gradient."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from triton import cdiv

from customtex.methods.distill.fused import kernels

MAX_PARTS = 512
"""A channel is summed in at most so many parts: enough to fill a GPU, and quick to add up."""


def _tiles(image: Tensor) -> tuple[tuple[int, int, int], int, int]:
    """The grid of tiles that covers an image, its pixels and its channels."""
    batch, rows, columns, channels = image.shape
    tile = kernels.TILE.value
    return (cdiv(rows * columns, tile), cdiv(channels, tile), batch), rows * columns, channels


def _pairs(image: Tensor) -> Tensor:
    """Room for two numbers for each channel of each image in the batch."""
    return image.new_empty(len(image), 2, image.shape[-1], dtype=torch.float32)


def _channel_sums(
    image: Tensor, gradient: Tensor | None = None, lines: Tensor | None = None, activate: int = 0
) -> Tensor:
    """(batch, parts, 2, channels)."""
    (down, across, batch), pixels, channels = _tiles(image)
    parts = min(down, MAX_PARTS)
    sums = image.new_empty(batch, parts, 2, channels, dtype=torch.float32)
    launch = kernels.channel_sums[parts, across, batch]
    launch(image, gradient, lines, sums, pixels, channels, activate, num_warps=8)
    return sums


class GroupNorm(torch.autograd.Function):
    """The group norm of an image plus a (batch or 1, channels) offset, then SiLU if `activate`."""

    @staticmethod
    def forward(
        context: Any, image: Tensor, offset: Tensor, norm: nn.GroupNorm, activate: bool
    ) -> Tensor:
        image = image.contiguous()
        grid, pixels, channels = _tiles(image)
        sums = _channel_sums(image)
        lines = _pairs(image)
        moments = _pairs(image)
        offset_stride = offset.expand(len(image), -1).stride(0)
        tensors = (sums, offset, norm.weight, norm.bias, lines, moments)
        launch = kernels.norm_lines[norm.num_groups, len(image)]
        launch(*tensors, sums.shape[1], pixels, channels, offset_stride, norm.eps, num_warps=8)
        out = torch.empty_like(image)
        kernels.apply_norm[grid](image, lines, out, pixels, channels, int(activate))
        context.save_for_backward(image, lines, moments)
        context.groups = norm.num_groups
        context.activate = int(activate)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        image, lines, moments = context.saved_tensors
        gradient = gradient.contiguous()
        grid, pixels, channels = _tiles(image)
        sums = _channel_sums(image, gradient, lines, context.activate)
        corrections = _pairs(image)
        launch = kernels.gradient_lines[context.groups, len(image)]
        launch(sums, lines, moments, corrections, sums.shape[1], pixels, channels, num_warps=8)
        out = torch.empty_like(image)
        launch = kernels.apply_gradient[grid]
        launch(image, gradient, lines, corrections, out, pixels, channels, context.activate)
        return out, None, None, None


class SumWithBias(torch.autograd.Function):
    """Two images and a bias for each channel, added in one pass."""

    @staticmethod
    def forward(context: Any, first: Tensor, second: Tensor, bias: Tensor) -> Tensor:
        first = first.contiguous()
        grid, pixels, channels = _tiles(first)
        out = torch.empty_like(first)
        kernels.add_with_bias[grid](first, second.contiguous(), bias, out, pixels, channels)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, gradient, None


class Convolution(torch.autograd.Function):
    """3 x 3, without a bias. torch's own keeps its input, which frozen weights do not need."""

    @staticmethod
    def forward(context: Any, image: Tensor, weight: Tensor) -> Tensor:
        context.weight = weight
        return F.conv2d(image.permute(0, 3, 1, 2), weight, padding=1).permute(0, 2, 3, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        result = F.conv_transpose2d(gradient.permute(0, 3, 1, 2), context.weight, padding=1)
        return result.permute(0, 2, 3, 1), None
