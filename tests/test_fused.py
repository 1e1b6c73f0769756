"""The Triton kernels and rewritten blocks, against torch's and diffusers' own.

Without a GPU, Triton's interpreter runs them.
"""

import os
import subprocess
import sys
from unittest.mock import patch

import pytest
import torch
import torch.nn.functional as F
from diffusers import UNet2DConditionModel
from diffusers.models.attention_processor import Attention
from hypothesis import example, given, settings
from hypothesis import strategies as st

from customtex.methods.distill.fused.switch import fuse_if_sound
from customtex.methods.distill.priors import autoencoder
from tests.helpers import ROOT

pytest.importorskip("triton")

from customtex.methods.distill.fused import blocks, operations

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture(autouse=True)
def full_precision():
    torch.manual_seed(0)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def result_and_gradient(function, image):
    image = image.detach().requires_grad_()
    result = function(image)
    weights = torch.arange(result.numel(), device=DEVICE).sin().view(result.shape)
    return result, torch.autograd.grad(result, image, weights)[0]


def assert_same_function(function, expected, image):
    results = [result_and_gradient(each, image) for each in (function, expected)]
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-3)


@settings(max_examples=10)
@given(st.integers(1, 3), st.integers(2, 13), st.integers(1, 4), st.integers(1, 40), st.booleans())
@example(batch=1, side=70, groups=1, width=2, activate=True)  # more tiles than parts
def test_the_group_norm_is_torchs(batch, side, groups, width, activate):
    channels = groups * width
    norm = torch.nn.GroupNorm(groups, channels, device=DEVICE).requires_grad_(False)
    norm.weight.normal_()
    norm.bias.normal_()
    offset = torch.randn(batch, channels, device=DEVICE)

    def expected(image):
        normed = norm((image + offset[:, None, None]).movedim(-1, 1)).movedim(1, -1)
        return F.silu(normed) if activate else normed

    def fused(image):
        return operations.GroupNorm.apply(image, offset, norm, activate)

    image = 2 + 3 * torch.randn(batch, side, side + 1, channels, device=DEVICE)
    with patch.object(operations, "MAX_PARTS", 66):
        assert_same_function(fused, expected, image)


def test_the_kernels_compile_for_a_gpu(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.compile_kernels"]
    compiled = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    assert len(compiled.split()) == 7


@pytest.mark.parametrize("linear_projection", [False, True], ids=["SD 1.5", "SD 2.1"])
def test_a_fused_unet_is_diffusers_own(linear_projection):
    unet = UNet2DConditionModel(
        block_out_channels=(8, 16),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        layers_per_block=1,
        norm_num_groups=2,
        cross_attention_dim=8,
        attention_head_dim=2,
        use_linear_projection=linear_projection,
    )
    unet.to(DEVICE).requires_grad_(False)
    text = torch.randn(2, 3, 8, device=DEVICE)
    t = torch.tensor([10, 900], device=DEVICE)

    def stock(latents):
        blocks.unfuse_blocks(unet)
        return unet(latents, t, text).sample

    def fused(latents):
        assert fuse_if_sound([unet], torch.float32, DEVICE)
        assert "forward" in vars(unet.mid_block.attentions[0])
        return unet(latents, t, text).sample

    assert_same_function(fused, stock, torch.randn(2, 4, 6, 6, device=DEVICE))


@pytest.mark.parametrize(("fault", "note"), [("wrong", "% off"), ("broken", "C compiler")])
def test_blocks_stay_unfused_if_a_kernel_is_unsound(monkeypatch, caplog, fault, note):
    def faulty(first, second, bias):
        if fault == "broken":
            raise RuntimeError("Failed to find C compiler")
        return first - second

    monkeypatch.setattr(operations.SumWithBias, "apply", faulty)
    network = blocks.GEGLU(4, 4)
    assert not fuse_if_sound([network], torch.float32, DEVICE)
    assert "forward" not in vars(network)
    assert note in caplog.text


@pytest.mark.parametrize("most_tokens", [16, 1000])
def test_the_vaes_plain_attention_is_diffusers_own(monkeypatch, most_tokens):
    monkeypatch.setattr(autoencoder, "MAX_PLAIN_TOKENS", most_tokens)
    attention = Attention(16, heads=1, dim_head=16, norm_num_groups=4, residual_connection=True)
    attention.to(DEVICE)

    def plain(image):
        return autoencoder.PlainAttention()(attention, image)

    assert_same_function(plain, attention, torch.randn(2, 16, 5, 6, device=DEVICE))
