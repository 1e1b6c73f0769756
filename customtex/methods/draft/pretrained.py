"""The pretrained models that turn `draft` into `transfer`, as a task is given them."""

from dataclasses import dataclass
from typing import Self

from customtex.hashing import content_key
from customtex.models.availability import Weights
from customtex.models.catalog import transfer_models
from customtex.row_settings import Settings
from customtex.settings import TransferConfig


@dataclass(frozen=True)
class Pretrained:
    """Where SAM, DINOv2 and CLIP are, and which ones they are."""

    config: TransferConfig
    identity: str
    """A hash of their files, for cache keys."""

    @classmethod
    def of(cls, settings: Settings, weights: Weights) -> Self | None:
        """None if the settings ask for no such models."""
        models = transfer_models(settings)
        if not models:
            return None
        identity = content_key(models=weights.of(*models), clip=settings.clip_architecture)
        return cls(TransferConfig.select(settings), identity)
