"""Score a textured scene against its references."""

from typing import Any

import numpy as np

from customtex.metrics.color import color_error
from customtex.metrics.textured import TexturedScene
from customtex.priors.files import localize
from customtex.references.brief import Brief
from customtex.settings import METRICS, Settings

Record = dict[str, Any]


def score_scene(
    textured: TexturedScene, brief: Brief, settings: Settings, skipped: dict[str, str]
) -> tuple[Record, list[Record]]:
    """The scene's scores, which are means over its referenced instances, and each instance's.

    `skipped` gives the metrics to leave out, and why. A null always has its `<metric>_reason`.
    """
    pictures, slots = brief.pictures()
    referenced = {instance: pictures[slot] for instance, slot in enumerate(slots) if slot >= 0}
    instances: list[Record] = [dict.fromkeys(METRICS) for _ in slots]
    if "color_error" not in skipped:
        for instance, picture in referenced.items():
            instances[instance]["color_error"] = color_error(
                textured.mean_color(instance), picture.mean_color()
            )
    if "dino_i" not in skipped and referenced:
        from customtex.metrics.dino import Dino  # imports torch, which color_error does without

        dino = Dino(localize(settings, ["dino_model"]).dino_model)
        for instance, picture in referenced.items():
            if close_up := textured.close_up(instance):
                instances[instance]["dino_i"] = dino.similarity(close_up, picture.object_on_white())
    scene: Record = {}
    for metric in METRICS:
        values = [record[metric] for record in instances if record[metric] is not None]
        scene[metric] = float(np.mean(values)) if values else None
        scene[f"{metric}_reason"] = (
            None if values else skipped.get(metric, "no visible instance has a reference")
        )
    return scene, instances
