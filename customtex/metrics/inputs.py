"""What every metric is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from customtex.hashing import array_key, content_key
from customtex.heartbeat import heartbeat
from customtex.memo import Memo, no_memo
from customtex.metrics.artists import ArtistsTextures
from customtex.metrics.catalog import PROTOCOL
from customtex.metrics.textured import TexturedScene
from customtex.references.picture import Picture
from customtex.settings import EvaluateConfig

Embed = Callable[[list[Image.Image]], np.ndarray]


@dataclass
class ScoringInputs:
    """A textured scene and its references. Each view is rendered when first asked for, and once."""

    textured: TexturedScene
    pictures: list[Picture]
    """The distinct reference pictures."""
    slots: list[int]
    """Each instance's index into `pictures`, or -1."""
    settings: EvaluateConfig
    artists: ArtistsTextures | None = None
    """For the instances that are textured from their own model's picture."""
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    """A cache for metrics that share a model."""
    memo: Memo = no_memo
    models: Mapping[str, str | None] = field(default_factory=dict)
    """By setting, the hash of each model whose embeddings `memo` may keep."""

    @property
    def views(self) -> list[Image.Image]:
        return [image for image, _ in self.textured.views]

    @property
    def references(self) -> dict[int, Picture]:
        """By instance, for those that have one."""
        return {
            instance: self.pictures[slot] for instance, slot in enumerate(self.slots) if slot >= 0
        }

    @cached_property
    def close_ups(self) -> dict[int, Image.Image]:
        """By instance, for those that have a reference and can be seen."""
        close_ups = {}
        for instance in self.references:
            if image := self.textured.close_up(instance):
                close_ups[instance] = image
            heartbeat()
        return close_ups

    def embed_once(self, model: str, embed: Embed, images: list[Image.Image]) -> np.ndarray:
        """For references, which many rows have in common. `model` is the setting of `embed`."""
        return np.stack(
            [self._embedding(model, embed, image, self.memo, model) for image in images]
        )

    def _embedding(
        self, model: str, embed: Embed, image: Image.Image, memo: Memo, kind: str
    ) -> np.ndarray:
        """One at a time, since a batch's other images would change its last digits."""
        if not self.models.get(model):
            return embed([image])[0]
        recipe = [self.models[model], self.settings.clip_architecture, PROTOCOL]
        key = content_key(pixels=array_key(np.asarray(image)), recipe=recipe)
        return memo(kind, key, lambda: {"vector": embed([image])[0]})["vector"]

    def likeness(self, model: str, embed: Embed) -> dict[int, float]:
        """The cosine between the embeddings of each close-up and of its reference's object."""
        if not self.close_ups:
            return {}
        objects = [picture.object_on_white() for picture in self.pictures]
        references = normalize(self.embed_once(model, embed, objects))
        cosines = {}
        for instance, image in self.close_ups.items():
            kind = f"{model} {instance}"
            vector = self._embedding(model, embed, image, self.textured.recent, kind)
            cosines[instance] = float(normalize(vector) @ references[self.slots[instance]])
        return cosines


def normalize(vectors: np.ndarray) -> np.ndarray:
    """To length 1 along the last axis."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
