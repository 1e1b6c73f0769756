"""Before any GPU time is spent: can a row's models be had, and which ones are they?"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from customtex.errors import InputError
from customtex.hashing import content_key, file_digest
from customtex.metrics.catalog import METRICS, QALIGN_MODEL, models_of
from customtex.models.catalog import transfer_models
from customtex.models.files import hub_answers, is_on_hub_only, model_files
from customtex.row_settings import Settings
from customtex.settings import EvaluateSettings, ModelSettings

QALIGN_EXTRA = "Q-Align needs the qalign extra: pip install '.[qalign]' (pyiqa is non-commercial)"
WITHOUT_TRANSFER = "Or use --set start=draft, which does without this model"
OFFLINE = "the Hugging Face hub cannot be reached for the weights; run again when it can"
NOT_ASKED_FOR = "not asked for"
QALIGN_NEEDS_GPU = "Q-Align is too slow without a GPU; name it in `metrics` to run it anyway"


@dataclass
class Weights:
    """What `check_weights` found: a row's models, and the metrics that it must do without."""

    models: dict[str, str] = field(default_factory=dict)
    """By setting, a hash of the files that will be read."""
    skipped_metrics: dict[str, str] = field(default_factory=dict)
    """By metric, the reason why it is not computed."""
    gpu: bool = False
    """Whether there is a GPU for large scoring models."""

    def of(self, *settings: str) -> dict[str, str | None]:
        """The hashes of these models, for a cache key."""
        return {setting: self.models.get(setting) for setting in settings}


def weights_key(settings: Settings, texturing_models: Sequence[str]) -> str:
    """Rows with the same key need only one `check_weights`."""
    return content_key(
        models=ModelSettings.of(settings),
        metrics=EvaluateSettings.of(settings),
        used={name: getattr(settings, name) for name in texturing_models},
        staged=settings.weights,
        extras=[settings.only_scored, settings.usd, settings.grid, settings.visibility],
        path_traced=settings.path_traced,
    )


def check_weights(
    settings: Settings,
    texturing_models: Sequence[str],
    *,
    gpu: bool,
    download: bool = True,
    digest: Callable[[Path], str] = file_digest,
) -> Weights:
    """Find and hash the method's and the metrics' models, downloading those that are missing.

    `metrics=auto` does without a model that cannot be had.
    """
    _require_packages(settings)
    weights = Weights(gpu=gpu)
    for model in texturing_models:
        try:
            weights.models[model] = _identify(model, settings, download, digest)
        except InputError as error:
            if model not in transfer_models(settings):
                raise
            raise InputError(f"{error}. {WITHOUT_TRANSFER}") from error

    auto = settings.metrics == "auto"
    if auto and not texturing_models and not settings.only_scored:
        download = False  # a method that needs no download gets none unasked
    unavailable: dict[str, str] = {}
    if not find_spec("pyiqa"):
        unavailable[QALIGN_MODEL] = QALIGN_EXTRA
    elif auto and not gpu:
        unavailable[QALIGN_MODEL] = QALIGN_NEEDS_GPU
    if auto and download:
        wanted = [model for model in models_of(METRICS) if model not in unavailable]
        missing = [model for model in wanted if is_on_hub_only(model, settings)]
        if missing and not hub_answers():
            unavailable |= dict.fromkeys(missing, OFFLINE)

    for name, metric in METRICS.items():
        if not auto and name not in settings.metrics:
            weights.skipped_metrics[name] = NOT_ASKED_FOR
            continue
        if metric.model and metric.model not in unavailable | weights.models:
            try:
                weights.models[metric.model] = _identify(metric.model, settings, download, digest)
            except InputError as error:
                unavailable[metric.model] = str(error)
        if metric.model in unavailable:
            if not auto:
                raise InputError(f"metric {name} cannot be computed. {unavailable[metric.model]}")
            weights.skipped_metrics[name] = unavailable[metric.model]
    return weights


def explain_skips(checked: Iterable[Weights]) -> list[str]:
    """A line for each reason why metrics are left out, though the user did not leave them out."""
    reasons: dict[str, str] = {}
    for weights in checked:
        for metric, reason in weights.skipped_metrics.items():
            if reason != NOT_ASKED_FOR:
                reasons.setdefault(metric, reason)
    return [
        f"Skipping {', '.join(name for name in reasons if reasons[name] == reason)}: {reason}"
        for reason in dict.fromkeys(reasons.values())
    ]


def _identify(model: str, settings: Settings, download: bool, digest: Callable[[Path], str]) -> str:
    files = model_files(model, settings, download=download).files
    return content_key(files=[digest(file) for file in files])


def _require_packages(settings: Settings) -> None:
    if settings.usd and not find_spec("pxr"):
        raise InputError("usd=true needs the usd extra: pip install '.[usd]'")
    if settings.path_traced and not (find_spec("mitsuba") and find_spec("pyoidn")):
        raise InputError(
            "lit frames need the frames extra: pip install '.[frames]'. "
            "Or add --set frame_samples=0, for frames whose colour is unlit"
        )
    for package in {settings.grid, settings.visibility} & {"tinycudann", "pytorch3d"}:
        if not find_spec(package):
            raise InputError(f"the settings ask for {package}, which is not installed")
