"""Before any GPU time is spent: can a row's models be had, and which ones are they?"""

from dataclasses import dataclass

from customtex.flow.store import content_key, file_digest
from customtex.priors.files import distillation_models, model_files
from customtex.settings import METRICS, EvaluateSettings, InputError, ModelSettings, Settings

METRIC_MODELS = {"dino_i": "dino_model"}


@dataclass(frozen=True)
class Weights:
    models: dict[str, str]
    """By setting, a hash of the files that distillation will read."""
    metric_models: dict[str, str]
    skipped_metrics: dict[str, str]
    """With the reason for each."""


def weights_key(settings: Settings) -> str:
    """Rows with the same key need only one check."""
    return content_key(
        models=ModelSettings.of(settings),
        metrics=EvaluateSettings.of(settings),
        used=distillation_models(settings),
    )


def check_weights(settings: Settings, *, download: bool = True) -> Weights:
    """Downloads what is missing. `metrics=auto` does without a model that cannot be had."""

    def identity(setting: str) -> str:
        return content_key(
            files=[
                file_digest(file) for file in model_files(setting, settings, download=download)[1]
            ]
        )

    weights = Weights(
        {setting: identity(setting) for setting in distillation_models(settings)}, {}, {}
    )
    for metric in METRICS:
        if settings.metrics != "auto" and metric not in settings.metrics:
            weights.skipped_metrics[metric] = "not asked for"
        elif (setting := METRIC_MODELS.get(metric)) and setting not in weights.metric_models:
            try:
                weights.metric_models[setting] = identity(setting)
            except InputError as error:
                if settings.metrics != "auto":
                    raise InputError(f"metric {metric} cannot be computed. {error}") from error
                weights.skipped_metrics[metric] = str(error)
    return weights


def no_gpu_error(settings: Settings, place: str) -> InputError:
    return InputError(
        f"preset {settings.preset!r} needs an NVIDIA GPU, and {place} has none. Run it where there is one "
        "(RAY_ADDRESS names a cluster), with the model weights that docs/models.md lists; "
        "or use --preset mini, which runs the method on any CPU with the bundled miniature models."
    )
