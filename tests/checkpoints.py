"""Checkpoints with random weights, written file by file as the published ones are laid out.

Nothing here calls `save_pretrained` or customtex, so the files keep the quirks of their time.
"""

import json
import re
from pathlib import Path

import diffusers
import numpy as np
import torch
import transformers
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel

ARCHITECTURES = Path(__file__).parents[2] / "shared/reference/architectures"
ADAPTERS = {"base": "ip_adapter_sd15_shapes", "plus": "ip_adapter_plus_sd15_shapes"}
ADAPTER_FILES = {"base": "models/ip-adapter_sd15.safetensors", "plus": "models/plus_sd15.bin"}
OLD_VAE_NAMES = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}
PISA_PARTS = {
    "encoder": ("down_blocks", "conv_in"),
    "decoder": ("up_blocks", "conv_out"),
    "others": ("mid_block",),
}


def full_size():
    return {path.stem: json.loads(path.read_text()) for path in ARCHITECTURES.glob("*.json")}


def narrow():
    """The same blocks in the same order as the real models, a few channels wide."""
    blocks = {"block_out_channels": [16, 16, 32, 32], "norm_num_groups": 4}
    trunk = {**blocks, "attention_head_dim": 2, "cross_attention_dim": 24}
    unet = {"_class_name": "UNet2DConditionModel", "sample_size": 16, **trunk}
    clip = {"intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    text = {
        **clip,
        "architectures": ["CLIPTextModel"],
        "model_type": "clip_text_model",
        "vocab_size": 514,
        "bos_token_id": 0,
        "eos_token_id": 2,
    }
    vae = {
        "_class_name": "AutoencoderKL",
        "down_block_types": ["DownEncoderBlock2D"] * 4,
        "up_block_types": ["UpDecoderBlock2D"] * 4,
        **blocks,
    }
    scheduler = {
        "_class_name": "PNDMScheduler",
        "beta_start": 0.00085,
        "beta_end": 0.012,
        "beta_schedule": "scaled_linear",
        "skip_prk_steps": True,
        "steps_offset": 1,
    }
    configs = {
        "sd15_unet": unet,
        "sd21_base_unet": {**unet, "cross_attention_dim": 32, "use_linear_projection": True},
        "sd15_text_encoder": {**text, "hidden_size": 24},
        "sd21_base_text_encoder": {**text, "hidden_size": 32, "hidden_act": "gelu"},
        **dict.fromkeys(("sd15_vae", "sd21_base_vae"), vae),
        **dict.fromkeys(("sd15_scheduler", "sd21_base_scheduler"), scheduler),
        "controlnet_depth": {"_class_name": "ControlNetModel", **trunk},
        "ip_adapter_image_encoder": {
            **clip,
            "architectures": ["CLIPVisionModelWithProjection"],
            "model_type": "clip_vision_model",
            "hidden_size": 20,
            "projection_dim": 12,
            "image_size": 28,
            "patch_size": 14,
        },
    }
    widths = [16] * 4 + [32] * 5 + [16] * 6 + [32]  # down, up, mid
    layers = _adapter_layers(widths, 24)
    base = {"proj.weight": [96, 12], "proj.bias": [96], "norm.weight": [24], "norm.bias": [24]}
    plus = {"latents": [1, 16, 24], "proj_in.weight": [24, 20], "proj_out.weight": [24, 24]}
    for name in ("proj_in.bias", "proj_out.bias", "norm_out.weight", "norm_out.bias"):
        plus[name] = [24]
    resampler = {
        **{f"{n}.{p}": [24] for n in ("0.norm1", "0.norm2", "1.0") for p in ("weight", "bias")},
        "0.to_q.weight": [64, 24],
        "0.to_kv.weight": [128, 24],
        "0.to_out.weight": [24, 64],
        "1.1.weight": [96, 24],
        "1.3.weight": [24, 96],
    }
    plus |= {f"layers.{i}.{name}": shape for i in range(4) for name, shape in resampler.items()}
    modules = _build(configs["sd21_base_unet"]).named_modules()
    targets = {
        name: list(module.weight.shape)
        for name, module in modules
        if isinstance(module, torch.nn.Conv2d | torch.nn.Linear) and "time_emb" not in name
    }
    return configs | {
        ADAPTERS["base"]: {"image_proj": base, "ip_adapter": layers},
        ADAPTERS["plus"]: {"image_proj": plus, "ip_adapter": layers},
        "pisa_sr_target_shapes": {
            part: {name: shape for name, shape in targets.items() if name.startswith(prefixes)}
            for part, prefixes in PISA_PARTS.items()
        },
    }


def timing_size():
    """What a step runs is full size. The encoders, which run once before it, are shallow."""
    configs, heads = narrow(), [5, 10, 20, 20]
    blocks = {"block_out_channels": [320, 640, 1280, 1280], "norm_num_groups": 32}
    sd15 = {**blocks, "attention_head_dim": 8, "cross_attention_dim": 768}
    vae = {"block_out_channels": [128, 256, 512, 512], "layers_per_block": 2, "norm_num_groups": 32}
    changes = {
        **dict.fromkeys(("sd15_unet", "controlnet_depth"), sd15),
        **dict.fromkeys(("sd15_vae", "sd21_base_vae"), vae),
        "sd21_base_unet": {**blocks, "attention_head_dim": heads, "cross_attention_dim": 1024},
        "sd15_text_encoder": {"hidden_size": 768},
        "sd21_base_text_encoder": {"hidden_size": 1024},
    }
    widths = np.repeat([320, 640, 1280, 640, 320, 1280], [2, 2, 5, 3, 3, 1]).tolist()
    projection = {"proj.weight": [3072, 12], "proj.bias": [3072]}
    return configs | {
        **{name: configs[name] | change for name, change in changes.items()},
        ADAPTERS["base"]: {
            "image_proj": projection | {"norm.weight": [768], "norm.bias": [768]},
            "ip_adapter": _adapter_layers(widths, 768),
        },
        "pisa_sr_target_shapes": {part: {} for part in PISA_PARTS},  # merged, they cost nothing
    }


def _adapter_layers(widths, tokens):
    return {
        f"{2 * i + 1}.to_{kind}_ip.weight": [width, tokens]
        for i, width in enumerate(widths)
        for kind in "kv"
    }


def _build(config):
    if "architectures" in config:
        cls = getattr(transformers, config["architectures"][0])
        return cls(cls.config_class(**config))
    return getattr(diffusers, config["_class_name"]).from_config(config)


def _random(shape):
    return torch.randn(shape) * torch.Size(shape[1:]).numel() ** -0.5


def _write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def _write_model(folder, config):
    _write_json(folder / "config.json", config)
    tensors = _build(config).state_dict()
    for name, tensor in tensors.items():
        if tensor.ndim > 1 and not tensor.any():  # a new ControlNet's outputs are all zero
            tensors[name] = _random(tensor.shape)
    if config.get("_class_name") == "AutoencoderKL":
        for new, old in OLD_VAE_NAMES.items():
            tensors = {name.replace(f".{new}.", f".{old}."): t for name, t in tensors.items()}
    if config.get("model_type") == "clip_text_model":
        tensors = {f"text_model.{n.removeprefix('text_model.')}": t for n, t in tensors.items()}
    for name in [name for name in tensors if name.endswith("position_embedding.weight")]:
        ids = re.sub("embedding.weight$", "ids", name)
        tensors[ids] = torch.arange(len(tensors[name]))[None]
    name = "model" if "architectures" in config else "diffusion_pytorch_model"
    save_file(tensors, folder / f"{name}.safetensors", {"format": "pt"})


def _write_tokenizer(folder, pad):
    letters = sorted(ByteLevel.alphabet())
    start, end = "<|startoftext|>", "<|endoftext|>"
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), start, end]
    special = {"bos_token": start, "eos_token": end, "unk_token": end, "pad_token": end}
    _write_json(folder / "vocab.json", {token: i for i, token in enumerate(tokens)})
    (folder / "merges.txt").write_text("#version: 0.2\n")
    _write_json(
        folder / "tokenizer_config.json",
        {**special, "model_max_length": 77, "tokenizer_class": "CLIPTokenizer"},
    )
    # Stable Diffusion 2's two files disagree on the padding, and it was trained with this one's.
    _write_json(folder / "special_tokens_map.json", {**special, "pad_token": pad})


def write_checkpoints(root, configs):
    """Gives the settings that name them."""
    torch.manual_seed(0)
    for model, pad in (("sd15", "<|endoftext|>"), ("sd21_base", "!")):
        for part in ("unet", "vae", "text_encoder"):
            _write_model(root / model / part, configs[f"{model}_{part}"])
        _write_json(root / model / "scheduler/scheduler_config.json", configs[f"{model}_scheduler"])
        _write_tokenizer(root / model / "tokenizer", pad)
    _write_model(root / "depth", configs["controlnet_depth"])
    _write_model(root / "ip/models/image_encoder", configs["ip_adapter_image_encoder"])
    base, plus = (
        {
            group: {name: _random(shape) for name, shape in shapes.items()}
            for group, shapes in configs[adapter].items()
        }
        for adapter in ADAPTERS.values()
    )
    flat = {f"{group}.{name}": t for group in base for name, t in base[group].items()}
    save_file(flat, root / "ip" / ADAPTER_FILES["base"])
    torch.save(plus, root / "ip" / ADAPTER_FILES["plus"])

    pisa = {"state_dict_unet": {}}
    for kind in ("pix", "sem"):
        pisa[f"lora_rank_unet_{kind}"] = 4
        for part, shapes in configs["pisa_sr_target_shapes"].items():
            pisa[f"unet_lora_{part}_modules_{kind}"] = list(shapes)
            for module, (out, *inner) in shapes.items():
                for side, shape in (("A", [4, *inner]), ("B", [out, 4, *[1] * len(inner[1:])])):
                    key = f"{module}.lora_{side}.default_{part}_{kind}.weight"
                    pisa["state_dict_unet"][key] = 0.2 * _random(shape)
    torch.save(pisa, root / "pisa_sr.pkl")
    names = {
        "base_model": "sd15",
        "controlnet": "depth",
        "ip_adapter": "ip",
        "sr_model": "sd21_base",
        "sr_lora": "pisa_sr.pkl",
    }
    return {setting: str(root / name) for setting, name in names.items()}
