"""CLIP-I, CLIP-T and CLIP-FID, through open_clip."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from PIL import Image

from customtex.metrics.distributions import frechet_distance
from customtex.metrics.subject import NotApplicable, Score, Subject, unit

CLIPSCORE_SCALE = 2.5


@lru_cache(1)
def _load(architecture: str, weights: Path) -> tuple[Any, Any]:
    """OpenAI's weights need the `-quickgelu` architecture, which a file does not tell open_clip."""
    model, _, transform = open_clip.create_model_and_transforms(
        architecture, str(weights), require_pretrained=True
    )
    return model.eval().requires_grad_(False), transform


def _model(subject: Subject) -> tuple[Any, Any]:
    return _load(subject.settings.clip_architecture, subject.model("clip_model")[1])


def _embed(subject: Subject, images: list[Image.Image]) -> np.ndarray:
    """Not normalised, as CLIP-FID wants them."""
    model, transform = _model(subject)
    pixels = torch.stack([transform(image) for image in images])
    return torch.cat([model.encode_image(part) for part in pixels.split(16)]).numpy()


def _shared(subject: Subject, name: str) -> np.ndarray:
    if name not in subject.embeddings:
        images = (
            subject.views
            if name == "clip_views"
            else [picture.image for picture in subject.pictures]
        )
        if not images:
            raise NotApplicable("the row has no references")
        subject.embeddings[name] = _embed(subject, images)
    return subject.embeddings[name]


def clip_i(subject: Subject) -> Score:
    """Every view against every reference; and each instance against its own."""
    pairs = unit(_shared(subject, "clip_references")) @ unit(_shared(subject, "clip_views")).T
    score = Score.mean("clip_i_instance", subject.likeness(partial(_embed, subject)))
    score.columns["clip_i"] = float(pairs.mean())
    return score


def clip_t(subject: Subject) -> Score:
    if not subject.settings.prompt:
        raise NotApplicable("the row has no prompt")
    tokens = open_clip.get_tokenizer(subject.settings.clip_architecture)([subject.settings.prompt])
    cosines = unit(_shared(subject, "clip_views")) @ unit(
        _model(subject)[0].encode_text(tokens)[0].numpy()
    )
    return Score(
        {
            "clip_t": float(cosines.mean()),
            "clip_t_scaled": CLIPSCORE_SCALE * float(cosines.clip(0).mean()),
        }
    )


def clip_fid(subject: Subject) -> Score:
    if len(subject.pictures) < 2:
        raise NotApplicable("a covariance needs two or more references")
    features = {name: _shared(subject, name) for name in ("clip_views", "clip_references")}
    return Score({"clip_fid": frechet_distance(*features.values())}, features=features)
