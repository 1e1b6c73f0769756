"""diffusers' blocks rewritten to keep their channels last, as convolutions want them."""

from functools import partial
from typing import Any

import torch.nn.functional as F
from diffusers.models.activations import GEGLU
from diffusers.models.modeling_outputs import Transformer2DModelOutput
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.transformers.transformer_2d import Transformer2DModel
from torch import Tensor, nn

from customtex.methods.distill.fused.kernels import MAX_GROUP_WIDTH
from customtex.methods.distill.fused.operations import Convolution, GroupNorm, SumWithBias


def fuse_blocks(network: nn.Module) -> None:
    """Blocks of a kind that Stable Diffusion does not have are left as they are."""
    for block in network.modules():
        if isinstance(block, ResnetBlock2D) and _is_plain(block):
            _replace_forward(block, _resnet)
        elif isinstance(block, Transformer2DModel) and _fits(block.norm):
            _replace_forward(block, _transformer)
        elif isinstance(block, GEGLU):
            _replace_forward(block, _geglu)


def unfuse_blocks(network: nn.Module) -> None:
    """Go back to diffusers' own."""
    for block in network.modules():
        vars(block).pop("forward", None)


def _replace_forward(block: nn.Module, forward: Any) -> None:
    block.forward = partial(forward, block)


def _fits(norm: nn.GroupNorm) -> bool:
    return norm.num_channels // norm.num_groups <= MAX_GROUP_WIDTH.value


def _is_plain(block: ResnetBlock2D) -> bool:
    if block.up or block.down or block.skip_time_act or block.output_scale_factor != 1:
        return False
    if block.time_embedding_norm != "default" or not isinstance(block.nonlinearity, nn.SiLU):
        return False
    return _fits(block.norm1) and _fits(block.norm2)


def _resnet(block: ResnetBlock2D, image: Tensor, temb: Tensor | None) -> Tensor:
    """A convolution's bias would take a pass of its own, so the next operation adds it."""
    image = image.permute(0, 2, 3, 1)
    hidden = _norm(block.norm1, image, activate=True)
    hidden = Convolution.apply(hidden, block.conv1.weight)
    offset = block.conv1.bias[None]
    if temb is not None:
        offset = offset + block.time_emb_proj(F.silu(temb))
    hidden = _norm(block.norm2, hidden, activate=True, offset=offset)
    hidden = Convolution.apply(hidden, block.conv2.weight)
    if block.conv_shortcut is not None:
        image = _pointwise(block.conv_shortcut, image)
    return SumWithBias.apply(image, hidden, block.conv2.bias).permute(0, 3, 1, 2)


def _transformer(
    block: Transformer2DModel,
    image: Tensor,
    encoder_hidden_states: Any,
    return_dict: bool = True,
    **unused: None,
) -> Transformer2DModelOutput | tuple[Tensor]:
    image = image.permute(0, 2, 3, 1)
    tokens = _pointwise(block.proj_in, _norm(block.norm, image, activate=False)).flatten(1, 2)
    for layer in block.transformer_blocks:
        tokens = layer(tokens, encoder_hidden_states=encoder_hidden_states)
    result = (_pointwise(block.proj_out, tokens).view(image.shape) + image).permute(0, 3, 1, 2)
    return Transformer2DModelOutput(result) if return_dict else (result,)


def _geglu(block: GEGLU, tokens: Tensor) -> Tensor:
    """As two products. The halves of one are strided, and arithmetic on those is slow."""
    value_weight, gate_weight = block.proj.weight.chunk(2)
    value_bias, gate_bias = block.proj.bias.chunk(2)
    gate = F.gelu(F.linear(tokens, gate_weight, gate_bias))
    return F.linear(tokens, value_weight, value_bias) * gate


def _pointwise(layer: Any, image: Tensor) -> Tensor:
    """A linear layer, or a 1 x 1 convolution."""
    return F.linear(image, layer.weight.flatten(1), layer.bias)


def _norm(
    norm: nn.GroupNorm, image: Tensor, activate: bool, offset: Tensor | None = None
) -> Tensor:
    if offset is None:
        offset = image.new_zeros(1, norm.num_channels)
    return GroupNorm.apply(image, offset, norm, activate)
