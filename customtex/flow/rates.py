"""What rows have cost this user, from which a dry run estimates what more will."""

from contextlib import suppress
from typing import NamedTuple

from customtex.files import read_json, user_cache, write_json
from customtex.flow.format import FORMAT
from customtex.flow.pipeline import Pipeline
from customtex.hashing import content_key
from customtex.methods.registry import method_for, task_types
from customtex.row_settings import Settings

PROFILE = {"preset", "variant", "device", "render_size", "textures", "texture_size", "keep_field"}
"""Rows that agree in these settings cost about the same."""
MEMORY = 0.8
"""The weight of earlier rows against the latest."""


class Rate(NamedTuple):
    """What one row took."""

    step_seconds: float
    other_gpu_seconds: float
    size: float
    """In bytes, cached and published."""


class Cost(NamedTuple):
    """What one row is expected to take."""

    gpu_hours: float
    size: float


class Rates:
    """A moving average of the rate of each profile, kept in the user's cache."""

    def __init__(self) -> None:
        self._path = user_cache() / f"rates-{FORMAT}.json"
        self._rates: dict[str, list[float]] = read_json(self._path) or {}

    def measure(self, pipeline: Pipeline) -> None:
        """Of a row that succeeded. One that was all cached may be from other hardware."""
        settings = pipeline.row.settings
        main_task = method_for(settings).main_task.name
        ran = [attempt for attempt in pipeline.cache.attempts if attempt.status == "done"]
        if not any(attempt.task == main_task for attempt in ran):
            return
        size = pipeline.published_bytes
        for task, artifact in pipeline.cache.artifacts.items():
            dropped = () if settings.keep_field else task_types()[task].intermediates
            size += sum(length for name, length in artifact.files.items() if name not in dropped)
        latest = Rate(0, 0, size)
        result = pipeline.outcome.result
        if result.steps:
            step = result.step_seconds or pipeline.cache.artifacts[main_task].seconds / result.steps
            on_gpu = sum(a.seconds for a in ran if a.gpu_ids or a.task == main_task)
            latest = Rate(step, max(0, on_gpu - step * result.steps), size)
        key = _profile(settings)
        pairs = zip(self._rates.get(key, latest), latest, strict=True)
        self._rates[key] = [MEMORY * old + (1 - MEMORY) * new for old, new in pairs]

    def estimate(self, settings: Settings, only_bakes: bool) -> Cost | None:
        """None if no such row has been measured."""
        measured = self._rates.get(_profile(settings))
        if not measured:
            return None
        rate = Rate(*measured)
        if only_bakes or not settings.needs_gpu:
            return Cost(0, rate.size)
        seconds = rate.step_seconds * method_for(settings).steps(settings) + rate.other_gpu_seconds
        return Cost(seconds / 3600, rate.size)

    def save(self) -> None:
        with suppress(OSError):  # a read-only home costs only the estimate
            write_json(self._path, self._rates)


def _profile(settings: Settings) -> str:
    return content_key(**settings.model_dump(include=PROFILE))
