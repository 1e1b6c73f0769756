"""Add labels and lights to a glTF, whichever way it was made."""

from collections.abc import Collection
from typing import Self

from pydantic import BaseModel

from customtex.export.gltf_builder import Json
from customtex.export.gltf_lights import add_lights
from customtex.export.lights import Light, place_lights
from customtex.scene.annotation import Annotation, annotate
from customtex.scene.record import Scene

OURS = {"semantic_id", "box_size"}
"""Extras that have these keys are labels of an earlier result, and no longer the user's."""


class SceneLabels(BaseModel):
    """What an export adds to a scene whatever its look: labels, and a 3D-FRONT room's lights."""

    annotations: dict[str, Annotation]
    """By instance, in the scene's order."""
    lights: list[Light]

    @classmethod
    def of(cls, scene: Scene) -> Self:
        annotations = annotate(scene)
        return cls(
            annotations=dict(zip(scene.names, annotations, strict=True)),
            lights=place_lights(scene, annotations) if any(scene.models) else [],
        )


def add_labels(tree: Json, labels: SceneLabels, untouched: Collection[str] = ()) -> None:
    """Each instance's node, by name, gets its labels as `extras`.

    Those that are to stay `untouched` only have the labels of an earlier result renewed.
    """
    for node in tree["nodes"]:
        if node.get("name") in labels.annotations:
            _label(node, labels.annotations[node["name"]], node["name"] in untouched)
    if labels.lights:
        add_lights(tree, labels.lights)


def _label(node: Json, annotation: Annotation, only_renew: bool) -> None:
    """What the user has put there wins."""
    extras = node.get("extras", {})
    labels = annotation.model_dump(exclude_none=True)
    if not isinstance(extras, dict):
        return
    if extras.keys() >= OURS:
        node["extras"] = extras | labels
    elif not only_renew:
        node["extras"] = labels | extras
