"""Which pretrained models a distillation needs. Nothing here imports torch."""

from typing import Self

from customtex.models.files import file_stamps, model_files
from customtex.row_settings import Settings
from customtex.settings import DistillConfig, ModelSettings

DIFFUSION_MODELS = ("base_model", "controlnet", "ip_adapter")
SR_MODELS = ("sr_lora", "sr_model")
"""The one that is fetched by hand is first, so that its absence is known before any download."""


def _models(super_resolution: bool) -> list[str]:
    if super_resolution:
        return [*SR_MODELS, *DIFFUSION_MODELS]
    return list(DIFFUSION_MODELS)


def distillation_models(config: DistillConfig) -> list[str]:
    """The settings that locate the models of the training loop."""
    return _models(config.sr_weight > 0)


def method_models(settings: Settings) -> list[str]:
    """The settings that locate the models of the training loop and of the bake."""
    return _models(settings.sr_weight > 0 or settings.post_sr)


class ModelRecipe(ModelSettings):
    """All that decides how the networks are loaded. Rows with equal recipes share their models.

    The location of each model that is needed is a path on this machine.
    """

    super_resolution: bool
    """Whether PiSA-SR is loaded too."""
    device: str
    precision: str
    fused_kernels: bool
    stamps: tuple
    """Of the models' files, so that one that has changed is read again."""

    @classmethod
    def for_run(cls, config: DistillConfig) -> Self:
        """Call it on the machine that will load the models. It fetches those that are missing."""
        found = {name: model_files(name, config) for name in distillation_models(config)}
        values = cls.of(config)
        values.update({name: str(model.path) for name, model in found.items()})
        return cls(
            **values,
            super_resolution=config.sr_weight > 0,
            stamps=tuple(file_stamps(model.files) for model in found.values()),
        )
