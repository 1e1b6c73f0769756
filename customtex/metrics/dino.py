"""`dino_i`: the cosine between DINOv2's class tokens of an instance and of its reference."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from transformers import Dinov2Model
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from customtex.priors.checkpoints import load_model, square_pixels

SIZE = 224


class Dino:
    def __init__(self, location: str) -> None:
        self.model = load_model(Dinov2Model, location, "", torch.float32, torch.device("cpu"))

    @torch.no_grad()
    def embed(self, images: Sequence[Image.Image]) -> Tensor:
        """Unit vectors."""
        pixels = square_pixels(images, SIZE, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        return F.normalize(torch.cat([self.model(part).pooler_output for part in pixels.split(8)]))

    def similarity(self, first: Image.Image, second: Image.Image) -> float:
        return float(self.embed([first, second]).prod(0).sum())
