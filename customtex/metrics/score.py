"""Run the scorers. Each is imported only if it is used, because most of them load torch."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from customtex.metrics.subject import NotApplicable, Score, Subject

MODULES = {
    "color_error": "color",
    "dino_i": "dino",
    **dict.fromkeys(("clip_i", "clip_t", "clip_fid"), "clip"),
    "inception_score": "inception",
    "shading": "shading",
    "sharpness": "sharpness",
    "seam_error": "seams",
}
"""Each has a function with the metric's name. Q-Align is apart, because it wants a GPU."""

log = logging.getLogger(__name__)


@dataclass
class Scores:
    scene: dict[str, Any] = field(default_factory=dict)
    instances: dict[str, dict[int, float]] = field(default_factory=dict)
    """By metric, then by instance."""
    features: dict[str, np.ndarray] = field(default_factory=dict)
    failed: bool = False

    def result(self) -> dict[str, Any]:
        """One that is provisional is used, and tried again by the next run."""
        return {"scene": self.scene, "instances": self.instances, "provisional": self.failed}

    def add(self, metric: str, scorer: Callable[[], Score]) -> None:
        """A metric that cannot be had leaves its reason, and costs no other metric."""
        try:
            score = scorer()
            if not np.isfinite(list(score.columns.values())).all():
                raise FloatingPointError("the score is not finite")
        except NotApplicable as reason:
            self.scene[f"{metric}_reason"] = str(reason)
        except Exception as error:
            log.exception("%s failed", metric)
            self.scene[f"{metric}_reason"], self.failed = (
                f"failed: {type(error).__name__}: {error}",
                True,
            )
        else:
            self.scene |= {**score.columns, f"{metric}_reason": None}
            self.instances[metric] = dict(score.instances)
            self.features |= score.features


def score_scene(subject: Subject, metrics: Iterable[str]) -> Scores:
    scores = Scores()
    for metric in metrics:
        scores.add(metric, partial(_score, metric, subject))
    return scores


def _score(metric: str, subject: Subject) -> Score:
    return getattr(import_module(f"customtex.metrics.{MODULES[metric]}"), metric)(subject)
