"""Named groups of settings. The defaults, which they change, are the paper's."""

from typing import Any

FAST_SCHEDULE: dict[str, Any] = {
    "start": "draft",
    "anchors": 0,
    "view_choice": "unsettled",
    "share_passes": True,
    "t_max": 0.5,
    "anneal_start": 0,
    "anneal_end": 0.1,
    "tint_rate": 0,
    "final_rate_factor": 0.1,
}
"""The part of `fast` that does not depend on the models' size."""

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "fast": {
        **FAST_SCHEDULE,
        "steps": 3000,
        "render_size": 512,
        "grid_levels": 12,
        "grid_features": 2,
        "grid_coarsest": 64,
        "decoder_width": 64,
        "decoder_layers": 2,
        "field_rate": 3e-3,
        "decoder_rate": 3e-4,
        "lora_rate": 1e-3,
        "compile": False,
        "checkpoint_every": 500,
    },
    "draft": {"start": "draft", "distill": False, "device": "cpu"},
    "mini": {
        "compile": False,
        "base_model": "mini:base",
        "controlnet": "mini:controlnet",
        "ip_adapter": "mini:ip-adapter",
        "sr_model": "mini:sr-base",
        "sr_lora": "mini:pisa_sr.pkl",
        "picture_suffix": "",
        "device": "cpu",
        "view_workers": 0,
        "atlas_size": 1024,
        "texture_size": 1024,
        "views": 1000,
        "grid_levels": 6,
        "grid_features": 2,
        "grid_coarsest": 48,
        "grid_finest": 384,
        "anchors": 32,
        "attention_heads": 1,
        "attention_width": 16,
        "decoder_width": 32,
        "decoder_layers": 1,
        "steps": 600,
        "render_size": 96,
        "guidance": 1.3,
        "field_rate": 1e-2,
        "decoder_rate": 3e-4,
        "tint_rate": 3e-2,
        "final_rate_factor": 0.1,
        "lora_rate": 1e-2,
        "checkpoint_every": 100,
    },
}

VARIANTS: dict[str, dict[str, Any]] = {
    "full": {},
    "no-sr": {"sr_weight": 0},
    "post-sr": {"sr_weight": 0, "post_sr": True},
    "stitched": {"conditioning": "collage"},
    "noise-mask": {"conditioning": "noise-mask"},
    "scenetex-ipa": {"conditioning": "collage", "sr_weight": 0},
    "scenetex": {"conditioning": "text", "sr_weight": 0},
}
