"""All of one row's settings, and how a preset, a variant and the user's choices combine."""

import os
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import ValidationError, model_validator

from customtex.errors import InputError
from customtex.presets import PRESETS, VARIANTS
from customtex.settings import (
    BakeSettings,
    DistillConfig,
    EvaluateConfig,
    FrameSettings,
    GenerateConfig,
    LabelSettings,
    LayoutSettings,
    StartSettings,
    TransferConfig,
)


class Settings(
    DistillConfig,
    GenerateConfig,
    EvaluateConfig,
    TransferConfig,
    BakeSettings,
    StartSettings,
    FrameSettings,
    LabelSettings,
    LayoutSettings,
):
    """All of one row's settings. The defaults are the paper's."""

    preset: str = "paper"
    variant: str = "full"
    previews: Literal["auto", "all", "one", "none"] = "auto"
    """`all` is four views and each object. `auto` is `one` if tiled and without metrics."""

    @property
    def drawn_previews(self) -> str:
        if self.previews != "auto":
            return self.previews
        return "all" if self.textures != "tiled" or self.metrics else "one"

    @property
    def only_scored(self) -> bool:
        """Whether another tool textured the mesh, so that no method runs."""
        return self.preset == "external"

    @property
    def path_traced(self) -> bool:
        return self.frames > 0 and self.frame_samples > 0

    def for_tool(self, tool: str) -> Self:
        """For a mesh that another tool has textured, which is only scored."""
        return self.model_copy(
            update={"preset": "external", "variant": tool, "device": "cpu", "reserve_gpu": False}
        )

    @model_validator(mode="before")
    @classmethod
    def _grey_is_not_held(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("start", "grey") == "grey":
            return values | {"hold_colors": False}
        return values

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for low, high in (
            ("t_min", "t_max_final"),
            ("t_max_final", "t_max"),
            ("anneal_start", "anneal_end"),
            ("grid_coarsest", "grid_finest"),
        ):
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} must not exceed {high}")
        if not self.distill and (self.start == "grey" or self.variant != "full" or self.post_sr):
            raise ValueError(
                "without distillation, start must be draft or transfer, and there are no variants"
            )
        if self.textures == "tiled" and self.distill:
            raise ValueError("textures=tiled needs the preset draft or transfer")
        if self.textures == "tiled" and self.occlusion:
            raise ValueError("occlusion needs textures=atlas")
        return self


def resolve_settings(*layers: Mapping[str, Any]) -> Settings:
    """The preset, then the variant, then each of `layers`; later ones win."""
    given = {key: value for layer in layers for key, value in layer.items()}
    named: dict[str, Any] = {"weights": os.environ.get("CUSTOMTEX_WEIGHTS", "")}
    for kind, choices in (("preset", PRESETS), ("variant", VARIANTS)):
        name = str(given.get(kind, Settings.model_fields[kind].default))
        if name not in choices:
            raise InputError(f"unknown {kind} {name!r}; choose from {', '.join(choices)}")
        named |= choices[name]
    try:
        return Settings.model_validate(named | given)
    except ValidationError as error:
        faults = (
            f"unknown setting {fault['loc'][0]!r}"
            if fault["type"] == "extra_forbidden"
            else ": ".join(
                [*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")]
            )
            for fault in error.errors()
        )
        raise InputError("; ".join(faults)) from None
