"""The UNet, ControlNet, text encoder and IP-Adapter, trained together from scratch."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderTiny, ControlNetModel, DDIMScheduler, UNet2DConditionModel
from diffusers.models.embeddings import ImageProjection
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers import CLIPVisionModelWithProjection

from customtex.methods.distill.priors.attention import (
    Conditions,
    Regions,
    cross_attention_layers,
    install_instance_attention,
    text_projection,
)
from customtex.row_settings import Settings
from training import pictures, views
from training.encoders import IMAGE_ENCODER, normalize
from training.fit import fit
from training.materials import random_caption, random_material
from training.text import LENGTH, build_text_encoder, build_tokenizer

WIDTH = 32
BATCH = 16
CAPTIONS = 6000
SHAPE = {
    "block_out_channels": (32, 64),
    "layers_per_block": 1,
    "norm_num_groups": 4,
    "cross_attention_dim": WIDTH,
}


def build_scheduler(prediction_type: str) -> DDIMScheduler:
    return DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        clip_sample=False,
        prediction_type=prediction_type,
    )


@torch.no_grad()
def build_examples(
    out: Path, rng: np.random.Generator, count: int
) -> tuple[dict[str, Tensor], Tensor, list[str]]:
    """Encoded views, the embeddings of a library of references, and a library of captions.

    Each region of a view points into one library or the other (`labelled`). A `swatch` is one
    captioned material with no masks or depth, which teaches the model to draw from words alone.
    A `negative` is spoilt as the negative prompt says, so that guidance has something to avoid.
    """
    vae = AutoencoderTiny.from_pretrained(out / "base/vae")
    encoder = CLIPVisionModelWithProjection.from_pretrained(out / IMAGE_ENCODER)
    materials = [random_material(rng) for _ in range(count // 3)]
    images = torch.from_numpy(np.stack([pictures.reference_picture(m, rng) for m in materials]))
    embeddings = torch.cat([encoder(normalize(part)).image_embeds for part in images.split(64)])
    captions = [random_caption(rng, described=i >= CAPTIONS // 3) for i in range(CAPTIONS)]

    def example() -> dict[str, Tensor]:
        geometry = views.random_geometry(rng)
        kind = rng.random()
        swatch = kind < 0.06
        negative = kind > 0.88
        labelled = rng.random(views.REGIONS) < rng.choice([0, 0.2, 0.6])
        reference, caption = (
            rng.integers(len(c), size=views.REGIONS) for c in (materials, captions)
        )
        chosen = [
            captions[c][1] if by_label else materials[r]
            for by_label, r, c in zip(labelled, reference, caption, strict=True)
        ]
        image = views.paint(geometry, chosen, rng)
        if swatch:
            image = captions[caption[0]][1].swatch(
                views.SIZE, rng.uniform(3, 5), rng.uniform(0, 50)
            )
            image = image.transpose(2, 0, 1).astype(np.float32) * 2 - 1
        if negative:
            image = views.spoil(image, geometry.region, rng)
        masks = torch.from_numpy(geometry.region == np.arange(views.REGIONS)[:, None, None])
        if swatch:
            masks = torch.zeros_like(masks)
        return {
            "latents": vae.encode(torch.from_numpy(image)[None]).latents[0],
            "masks": F.avg_pool2d(masks.float(), 4),
            "depth": torch.from_numpy(geometry.depth).half()[None],
            "swatch": torch.tensor(swatch),
            "negative": torch.tensor(negative),
            "labelled": torch.from_numpy(labelled),
            "reference": torch.from_numpy(reference),
            "caption": torch.from_numpy(caption),
        }

    examples = {name: value.new_empty(count, *value.shape) for name, value in example().items()}
    for row in range(count):
        for name, value in example().items():
            examples[name][row] = value
    return examples, embeddings, [text for text, _ in captions]


def train_denoiser(out: Path, rng: np.random.Generator, steps: int = 6000) -> None:
    examples, embeddings, captions = build_examples(out, rng, count=4 * steps)
    unet = UNet2DConditionModel(
        sample_size=16,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        attention_head_dim=2,
        **SHAPE,
    )
    install_instance_attention(unet)
    controlnet = ControlNetModel(
        down_block_types=("DownBlock2D", "DownBlock2D"),
        mid_block_type="UNetMidBlock2D",
        conditioning_embedding_out_channels=(4, 8, 16),
        **SHAPE,
    )
    tokenizer = build_tokenizer()
    text_encoder = build_text_encoder(tokenizer, WIDTH)
    image_projection = ImageProjection(embeddings.shape[1], WIDTH, num_image_text_embeds=4)
    to_keys_values = nn.Linear(WIDTH, len(text_projection(unet)), bias=False)
    # Predicting v, a model this small learns colour at high noise far sooner than predicting noise.
    scheduler = build_scheduler("v_prediction")

    defaults = Settings()
    room_prompts = [", ".join(rng.choice(captions, 3)) for _ in range(200)]
    texts = [*captions, defaults.negative_prompt, *[defaults.prompt_suffix] * 200, *room_prompts]
    ids = tokenizer(
        texts, padding="max_length", max_length=LENGTH, truncation=True, return_tensors="pt"
    ).input_ids

    def loss() -> Tensor:
        rows = torch.randint(len(examples["latents"]), (BATCH,))
        batch = {name: values[rows] for name, values in examples.items()}
        negative = batch["negative"]
        prompt = torch.where(
            batch["swatch"], batch["caption"][:, 0], torch.randint(CAPTIONS + 1, len(ids), (BATCH,))
        )
        prompt[negative] = CAPTIONS
        text = text_encoder(ids[torch.cat([prompt[:, None], batch["caption"]], 1).flatten()])[0]
        text = text.unflatten(0, (BATCH, -1))
        image_embeds = embeddings[batch["reference"]] * ~negative[:, None, None]
        tokens = image_projection(image_embeds.flatten(0, 1)).unflatten(0, (BATCH, -1))
        labelled = batch["labelled"][..., None, None]
        conditions = Conditions(
            text[:, 0],
            Regions(to_keys_values(tokens), batch["masks"] * ~labelled),
            Regions(
                text[:, 1:] @ text_projection(unet).T,
                batch["masks"] * labelled * ~negative[:, None, None, None],
            ),
        )
        t = ((torch.arange(BATCH) + torch.rand(BATCH)) * 999 / BATCH).long()
        noise = torch.randn_like(batch["latents"])
        noisy = scheduler.add_noise(batch["latents"], noise, t)
        depth = batch["depth"].float().expand(-1, 3, -1, -1)
        down, mid = controlnet(noisy, t, conditions.text, depth, return_dict=False)
        keep = ~batch["swatch"][:, None, None, None]
        prediction = unet(
            noisy,
            t,
            conditions,
            down_block_additional_residuals=[residual * keep for residual in down],
            mid_block_additional_residual=mid * keep,
        ).sample
        return F.mse_loss(prediction, scheduler.get_velocity(batch["latents"], noise, t))

    def save() -> None:
        parts = {
            "unet": unet,
            "text_encoder": text_encoder,
            "tokenizer": tokenizer,
            "scheduler": scheduler,
        }
        for name, part in parts.items():
            part.save_pretrained(out / "base" / name)
        controlnet.save_pretrained(out / "controlnet")
        adapter = {
            f"image_proj.{name.replace('image_embeds', 'proj')}": weight
            for name, weight in image_projection.state_dict().items()
        }
        for i, layer in enumerate(cross_attention_layers(unet)):
            key, value = to_keys_values.weight.detach()[layer.processor.columns].chunk(2)
            adapter[f"ip_adapter.{2 * i + 1}.to_k_ip.weight"] = key.clone()
            adapter[f"ip_adapter.{2 * i + 1}.to_v_ip.weight"] = value.clone()
        save_file(adapter, out / "ip-adapter" / defaults.ip_adapter_file)

    models = nn.ModuleList([unet, controlnet, text_encoder, image_projection, to_keys_values])
    fit("denoiser", models.parameters(), loss, steps, 4e-3, save)
