"""Checkpoints in the real layouts load strictly, and compute what the stock libraries do."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import (
    AutoencoderKL,
    ControlNetModel,
    DDIMScheduler,
    StableDiffusionControlNetPipeline,
    UNet2DConditionModel,
)
from peft import LoraConfig
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import CLIPTextModel, CLIPTokenizer

from customtex.errors import InputError, is_transient
from customtex.methods.distill import loop
from customtex.methods.distill.priors.conditioning import ViewConditioning
from customtex.methods.distill.priors.diffusion import Diffusion
from customtex.methods.distill.priors.models import Models
from customtex.methods.distill.priors.pixel import Restorer
from customtex.methods.distill.priors.prompts import Prompts
from customtex.methods.distill.priors.semantic import SemanticPrior
from customtex.methods.distill.views import area_masks
from customtex.methods.distill.weights import ModelRecipe
from customtex.models.loading import load_model, load_tensors, square_pixels
from customtex.row_settings import Settings
from customtex.settings import MINIATURE
from tests.checkpoints import (
    ADAPTER_FILES,
    ARCHITECTURES,
    PISA_PARTS,
    _build,
    full_size,
    timing_size,
)
from tests.helpers import RED, brief_of, mini
from tests.test_checkpointer import PASSING_ERRORS

CPU = torch.device("cpu")


def stock_pipeline(settings):
    base = settings.base_model
    pipeline = StableDiffusionControlNetPipeline(
        vae=AutoencoderKL.from_pretrained(base, subfolder="vae"),
        text_encoder=CLIPTextModel.from_pretrained(base, subfolder="text_encoder"),
        tokenizer=CLIPTokenizer.from_pretrained(base, subfolder="tokenizer"),
        unet=UNet2DConditionModel.from_pretrained(base, subfolder="unet"),
        controlnet=ControlNetModel.from_pretrained(settings.controlnet),
        scheduler=DDIMScheduler.from_pretrained(base, subfolder="scheduler"),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    pipeline.load_ip_adapter(settings.ip_adapter, *settings.ip_adapter_file.split("/"))
    return pipeline


@pytest.mark.parametrize("adapter", ADAPTER_FILES)
def test_noise_prediction_equals_stock_diffusers(narrow_models, adapter):
    settings = Settings(**narrow_models, ip_adapter_file=ADAPTER_FILES[adapter], prompt="a room")
    rng = np.random.default_rng(0)
    images = [Image.fromarray(rng.integers(256, size=(28, 28, 3), dtype=np.uint8)) for _ in "abc"]
    # Quadrants, one of them bare: the only masks that resize alike down to the 2 x 2 layer.
    slot = np.kron([[2, 0], [-1, 1]], np.ones((64, 64), int))
    depth = torch.tensor(rng.random((1, 1, 128, 128), np.float32))

    pipeline, calls = stock_pipeline(settings), []
    pipeline.unet.register_forward_hook(lambda _, given, out: calls.append((*given, out[0])))
    masks = torch.tensor(slot == np.arange(3)[:, None, None]).float()[None]
    pipeline(
        f"a room, {settings.prompt_suffix}",
        depth.expand(1, 3, -1, -1),
        negative_prompt=settings.negative_prompt,
        ip_adapter_image=[images],
        cross_attention_kwargs={"ip_adapter_masks": [masks]},
        num_inference_steps=2,
        output_type="latent",
    )

    model = Diffusion.load(settings.base_model, settings.controlnet, torch.float32, CPU)
    prior = SemanticPrior(model, Prompts.encode(model, images, [], settings), settings)
    guide = ViewConditioning(depth, area_masks(slot, 8), area_masks(np.full_like(slot, -1), 8))
    assert len(calls) == 2
    for noisy, t, (negative, positive) in calls:
        ours = prior.predict(noisy[:1], t.view(1), guide)
        guided = negative + 7.5 * (positive - negative)
        torch.testing.assert_close(ours.frozen[0], guided, atol=1e-4, rtol=0)
        torch.testing.assert_close(ours.lora[0], positive, atol=1e-4, rtol=0)
    moved = prior.predict(noisy[:1], t.view(1), guide._replace(references=area_masks(slot.T, 8)))
    assert (moved.lora[0] - positive).abs().max() > 1e-2


def test_latents_equal_stock_diffusers(narrow_models):
    settings, image = Settings(**narrow_models), torch.rand(1, 3, 64, 64)
    ours = Diffusion.load(
        settings.base_model, settings.controlnet, torch.float32, CPU
    ).autoencoder.encode(image)
    stock = stock_pipeline(settings)
    posterior = stock.vae.encode(stock.image_processor.preprocess(image)).latent_dist
    torch.testing.assert_close(ours, 0.18215 * posterior.mean, atol=1e-5, rtol=0)


@pytest.mark.filterwarnings("ignore:Already found a `peft_config`")
def test_merged_pisa_sr_equals_peft(narrow_models):
    settings, latents = Settings(**narrow_models), torch.randn(1, 4, 16, 16)
    saved = torch.load(settings.sr_lora, weights_only=True)
    unet = UNet2DConditionModel.from_pretrained(settings.sr_model, subfolder="unet")
    # The empty prompt is a start token, an end token, and then `!`, which is token 0.
    encoder = CLIPTextModel.from_pretrained(settings.sr_model, subfolder="text_encoder")
    empty = encoder(torch.tensor([[512, 513, *[0] * 75]])).last_hidden_state
    unadapted = unet(latents, 1, empty).sample
    adapters = {
        f"default_{part}_{kind}": saved[f"unet_lora_{part}_modules_{kind}"]
        for kind in ("pix", "sem")
        for part in PISA_PARTS
    }
    for name, modules in adapters.items():
        unet.add_adapter(LoraConfig(r=4, target_modules=modules), name)
    unet.set_adapter(list(adapters))
    assert not unet.load_state_dict(saved["state_dict_unet"], strict=False).unexpected_keys

    ours = Restorer.load(settings, torch.float32, CPU).residual(latents)
    torch.testing.assert_close(ours, unet(latents, 1, empty).sample, atol=1e-4, rtol=0)
    assert (ours - unadapted).abs().max() > 0.1


@pytest.fixture
def load(narrow_models, layout, tmp_path):
    """Loads a copy of the models, which is in `tmp_path / "models"` for the test to spoil."""
    root = shutil.copytree(Path(narrow_models["sr_lora"]).parent, tmp_path / "models")
    copies = {setting: str(root / Path(path).name) for setting, path in narrow_models.items()}
    brief = brief_of(layout.scene, tmp_path, wall=RED)
    return lambda: loop.set_up(
        layout, brief, mini(**copies), Models.load(ModelRecipe.for_run(mini(**copies)))
    )


@pytest.mark.parametrize("fault", ["missing", "unexpected", "misshapen"])
@pytest.mark.parametrize(
    "file",
    [
        "sd15/unet/diffusion_pytorch_model.safetensors",
        "sd15/text_encoder/model.safetensors",
        "ip/models/ip-adapter_sd15.safetensors",
        "pisa_sr.pkl",
    ],
)
def test_a_key_that_is_off_is_an_error(load, tmp_path, file, fault):
    path = tmp_path / "models" / file
    saved = torch.load(path) if file.endswith(".pkl") else load_file(path)
    tensors = saved.get("state_dict_unet", saved)
    key = max(name for name in tensors if name.endswith("weight"))
    if fault == "missing":
        del tensors[key]
    else:
        tensors[f"{key}_too" if fault == "unexpected" else key] = torch.zeros(3)
    path.unlink()
    (torch.save if file.endswith(".pkl") else save_file)(saved, path)
    with pytest.raises(InputError, match=file.split("/")[0]):
        load()


def test_a_pickle_that_holds_code_is_not_run(load, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "models/pisa_sr.pkl").write_bytes(pickle.dumps(Payload(), 2))
    with pytest.raises(InputError, match="as plain tensors"):
        load()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("error", PASSING_ERRORS, ids=repr)
def test_an_error_that_may_pass_is_not_blamed_on_the_model(monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(torch, "load", fail)
    monkeypatch.setattr("safetensors.safe_open", fail)
    with pytest.raises(type(error)):
        load_tensors(MINIATURE / "pisa_sr.pkl")
    # diffusers wraps it in an error of its own.
    with pytest.raises((OSError, type(error))) as raised:
        load_model(ControlNetModel, str(MINIATURE), "controlnet", torch.float32, CPU)
    assert is_transient(raised.value)


def test_a_changed_model_file_changes_the_recipe_by_which_a_worker_keeps_models(tmp_path):
    config = mini(sr_lora=str(shutil.copy(MINIATURE / "pisa_sr.pkl", tmp_path)))
    recipe = ModelRecipe.for_run(config)
    assert ModelRecipe.for_run(config.model_copy(update={"seed": 7, "sr_weight": 2})) == recipe
    (tmp_path / "pisa_sr.pkl").write_bytes(b"another")
    assert ModelRecipe.for_run(config) != recipe


def test_a_fine_tune_with_only_half_precision_files_loads(load, tmp_path):
    whole = load()[0].prior.model.unet.conv_in.weight.clone()
    for path in list((tmp_path / "models/sd15").rglob("*.safetensors")):
        halved = {k: t.half() if t.is_floating_point() else t for k, t in load_file(path).items()}
        save_file(halved, path.with_suffix(".fp16.safetensors"), {"format": "pt"})
        path.unlink()
    assert torch.equal(load()[0].prior.model.unet.conv_in.weight, whole.half().float())


def test_a_wide_reference_keeps_its_ends():
    wide = Image.new("RGB", (400, 100))
    wide.paste("red", (0, 0, 40, 100))
    pixels = square_pixels([wide], 224, (0, 0, 0), (1, 1, 1))
    assert pixels[0, 0].mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.skipif(not ARCHITECTURES.is_dir(), reason="the real configs are not here")
@pytest.mark.parametrize("name", ["sd15_unet", "sd21_base_unet", "sd15_vae", "controlnet_depth"])
def test_the_step_benchmark_times_networks_of_the_real_shapes(name):
    with torch.device("meta"):
        timed, real = (_build(configs()[name]).state_dict() for configs in (timing_size, full_size))
    assert {key: t.shape for key, t in timed.items()} == {key: t.shape for key, t in real.items()}
