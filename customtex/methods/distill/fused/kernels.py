# mypy: disable-error-code="no-untyped-def"
"""Triton kernels on (batch, pixels, channels) tensors. `operations.py` launches them.

A group norm takes three: sums for each channel, a line for each channel from its group's sums,
and that line applied to every pixel. Its gradient takes the same three steps.
"""

import triton
import triton.language as tl

TILE = tl.constexpr(64)
"""Pixels, and channels, that a program reads at once."""
MAX_GROUP_WIDTH = tl.constexpr(128)


@triton.jit
def _tile(first_pixel, pixels, channels):
    """The offsets of this program's tile in an image, and which of them are inside it."""
    pixel = first_pixel + tl.arange(0, TILE)[:, None]
    channel = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    offsets = (tl.program_id(2) * pixels + pixel) * channels + channel
    return offsets, (pixel < pixels) & (channel < channels)


@triton.jit
def _pair(pairs, channels):
    """From (batch, 2, channels), both values for each channel of this program's tile."""
    channel = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    first = pairs + tl.program_id(2) * 2 * channels + channel
    return tl.load(first, channel < channels, 0), tl.load(first + channels, channel < channels, 0)


@triton.jit
def _before_silu(gradient, normed):
    """The gradient on SiLU's input."""
    gate = tl.sigmoid(normed)
    return gradient * gate * (1 + normed * (1 - gate))


@triton.jit(do_not_specialize=["pixels", "activate"])
def channel_sums(image, gradient, lines, sums, pixels, channels, activate):
    """Of p and of p x, over every so many tiles. x is the image, and p its gradient or x again."""
    plain = tl.zeros((TILE, TILE), tl.float32)
    weighted = tl.zeros((TILE, TILE), tl.float32)
    if gradient is not None:
        scale, shift = _pair(lines, channels)
    for first_pixel in range(tl.program_id(0) * TILE, pixels, tl.num_programs(0) * TILE):
        offsets, inside = _tile(first_pixel, pixels, channels)
        x = tl.load(image + offsets, inside, 0).to(tl.float32)
        p = x
        if gradient is not None:
            p = tl.load(gradient + offsets, inside, 0).to(tl.float32)
            if activate:
                p = _before_silu(p, x * scale + shift)
        plain += p
        weighted += p * x
    channel = tl.program_id(1) * TILE + tl.arange(0, TILE)
    part = tl.program_id(2) * tl.num_programs(0) + tl.program_id(0)
    first = sums + part * 2 * channels + channel
    tl.store(first, tl.sum(plain, 0), channel < channels)
    tl.store(first + channels, tl.sum(weighted, 0), channel < channels)


@triton.jit
def _group(sums, parts, channels):
    """This program's channels, which of them exist, and their two sums over all the parts."""
    width = channels // tl.num_programs(0)
    lane = tl.arange(0, MAX_GROUP_WIDTH)
    channel = tl.program_id(0) * width + lane
    plain = tl.zeros((TILE, MAX_GROUP_WIDTH), tl.float32)
    weighted = tl.zeros((TILE, MAX_GROUP_WIDTH), tl.float32)
    for first_part in range(0, parts, TILE):
        part = first_part + tl.arange(0, TILE)[:, None]
        first = sums + (tl.program_id(1) * parts + part) * 2 * channels + channel[None, :]
        inside = (part < parts) & (lane < width)[None, :]
        plain += tl.load(first, inside, 0)
        weighted += tl.load(first + channels, inside, 0)
    return channel, lane < width, tl.sum(plain, 0), tl.sum(weighted, 0)


@triton.jit(do_not_specialize=["parts", "pixels", "offset_stride"])
def norm_lines(
    sums, offsets, weights, biases, lines, moments, parts, pixels, channels, offset_stride, eps
):
    """Each channel's scale and shift, and for the gradient its centre and inverse deviation."""
    channel, exists, total, squares = _group(sums, parts, channels)
    count = pixels * (channels // tl.num_programs(0))
    offset = tl.load(offsets + tl.program_id(1) * offset_stride + channel, exists, 0).to(tl.float32)
    centre = tl.where(exists, offset - tl.sum(total + pixels * offset) / count, 0)
    variance = tl.sum(squares + centre * (2 * total + pixels * centre)) / count
    inverse_deviation = tl.rsqrt(tl.maximum(variance, 0) + eps)
    scale = tl.load(weights + channel, exists, 0) * inverse_deviation
    first = tl.program_id(1) * 2 * channels + channel
    tl.store(lines + first, scale, exists)
    tl.store(lines + first + channels, tl.load(biases + channel, exists) + scale * centre, exists)
    tl.store(moments + first, centre, exists)
    tl.store(moments + first + channels, inverse_deviation, exists)


@triton.jit(do_not_specialize=["parts", "pixels"])
def gradient_lines(sums, lines, moments, corrections, parts, pixels, channels):
    """The gradient that passes through the mean and the variance, as a line in each pixel's x."""
    channel, exists, total, weighted = _group(sums, parts, channels)
    count = pixels * (channels // tl.num_programs(0))
    first = tl.program_id(1) * 2 * channels + channel
    scale = tl.load(lines + first, exists, 0)
    centre = tl.load(moments + first, exists, 0)
    inverse_deviation = tl.load(moments + first + channels, exists, 0)
    through_mean = tl.sum(scale * total) / count
    through_variance = tl.sum(scale * (weighted + centre * total)) / count
    slope = -through_variance * inverse_deviation * inverse_deviation
    tl.store(corrections + first, slope, exists)
    tl.store(corrections + first + channels, slope * centre - through_mean, exists)


@triton.jit(do_not_specialize=["pixels", "activate"])
def apply_norm(image, lines, out, pixels, channels, activate):
    offsets, inside = _tile(tl.program_id(0) * TILE, pixels, channels)
    scale, shift = _pair(lines, channels)
    normed = tl.load(image + offsets, inside).to(tl.float32) * scale + shift
    if activate:
        normed *= tl.sigmoid(normed)
    tl.store(out + offsets, normed, inside)


@triton.jit(do_not_specialize=["pixels", "activate"])
def apply_gradient(image, gradient, lines, corrections, out, pixels, channels, activate):
    offsets, inside = _tile(tl.program_id(0) * TILE, pixels, channels)
    scale, shift = _pair(lines, channels)
    slope, constant = _pair(corrections, channels)
    x = tl.load(image + offsets, inside).to(tl.float32)
    p = tl.load(gradient + offsets, inside).to(tl.float32)
    if activate:
        p = _before_silu(p, x * scale + shift)
    tl.store(out + offsets, p * scale + x * slope + constant, inside)


@triton.jit(do_not_specialize=["pixels"])
def add_with_bias(first, second, biases, out, pixels, channels):
    offsets, inside = _tile(tl.program_id(0) * TILE, pixels, channels)
    channel = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.load(first + offsets, inside).to(tl.float32) + tl.load(second + offsets, inside)
    tl.store(out + offsets, total + tl.load(biases + channel, channel < channels), inside)
