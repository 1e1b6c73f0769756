"""`distill`: train the texture field."""

import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from customtex.files import copy, sizes
from customtex.methods.distill.tasks.start import BASE_TEXTURE
from customtex.methods.distill.weights import ModelRecipe
from customtex.methods.draft.tasks.draft import DraftResult
from customtex.settings import DistillConfig, DistillSettings, ModelSettings
from customtex.tasks.artifact import Artifact
from customtex.tasks.base import Task, TaskResult
from customtex.tasks.context import TaskContext
from customtex.tasks.inputs import HashedReferences, InputFile
from customtex.tasks.keeping import Keeping
from customtex.tasks.prepare import SceneFacts

if TYPE_CHECKING:
    from customtex.methods.distill.loop import Start

FIELD = "field.safetensors"
HASHED_SETTINGS = DistillSettings.model_fields.keys() - ModelSettings.model_fields.keys()
NEWER_SETTINGS = ("anchors_per_step", "cut_out_references", "hold_colors", "sr_color_fix")
"""While one is off, a field from before it existed is as good, and has the same key."""


class DistillResult(TaskResult):
    """How a distillation went."""

    steps: int
    step_seconds: float | None
    skipped_updates: int
    """Those whose gradient was not finite."""


@dataclass(frozen=True)
class DistillTask(Task[DistillResult]):
    """Runs the loop, from its checkpoint if it has one, and stores the field and its previews."""

    name = "distill"
    stage = "distill"
    version = 1
    result_type = DistillResult
    intermediates = (FIELD,)

    prepared: Artifact[SceneFacts]
    drafted: Artifact[DraftResult] | None
    only: list[int] | None
    """The instances that are redone. The identity of `drafted` covers them."""
    references: HashedReferences
    models: dict[str, str | None]
    """Hashes of the diffusion models, by setting."""
    config: DistillConfig
    keeping: Keeping | None = None
    """Only if some faces keep their own materials."""

    @property
    def needs_gpu(self) -> bool:
        return self.config.needs_gpu

    def key_inputs(self) -> dict[str, Any]:
        settings = self.config.model_dump(include=HASHED_SETTINGS)
        if self.config.conditioning == "text":
            settings["cut_out_references"] = False
        if not self.config.sr_weight:
            settings["sr_color_fix"] = False
        for name in NEWER_SETTINGS:
            if not settings[name]:
                del settings[name]
        kept = {"kept": self.keeping.key_inputs()} if self.keeping else {}
        return kept | {
            "prepared": self.prepared.identity,
            "draft": self.drafted and self.drafted.identity,
            "references": self.references.contents,
            "models": self.models,
            "settings": settings,
        }

    def input_files(self) -> tuple[InputFile, ...]:
        return (*self.references.files, *(self.keeping.files if self.keeping else ()))

    def check(self) -> None:
        self.references.references.check_pictures()

    def start(self, context: TaskContext) -> Start:
        from customtex.methods.distill.loop import Start

        if self.drafted is None:
            return Start(None, self.only)
        base = Image.open(context.folder(self.drafted) / BASE_TEXTURE)
        return Start(np.asarray(base), self.only)

    def run(self, context: TaskContext) -> DistillResult:
        from safetensors.torch import save_file

        from customtex.layout.record import Layout
        from customtex.methods.distill.loop import distill
        from customtex.methods.distill.priors.models import loaded_models
        from customtex.methods.draft.parts import referenced_parts

        config = self.config.model_copy(update={"low_memory": context.low_memory})
        models = context.models.get(loaded_models, ModelRecipe.for_run(config))
        layout = Layout.load(context.folder(self.prepared))
        references = self.references.references
        reports: list[tuple[float, float]] = []

        def progress(share: float) -> None:
            reports.append((time.monotonic(), share))
            context.progress(share)

        start = self.start(context)
        if self.keeping:
            parts, _ = referenced_parts(layout.scene, references, context.memo)
            original = self.keeping.original(layout.scene, parts, context.memo)
            start = replace(start, kept=original.paint())
        distiller = distill(layout, references, config, models, context.scratch, start, progress)
        save_file({**distiller.field.state_dict(), "seen": distiller.seen}, context.out / FIELD)
        for name in sizes(context.scratch / "progress"):
            copy(context.scratch / "progress" / name, context.out / "progress" / name)

        # Between the first report and the last, which leaves out loading and compiling.
        seconds, share = np.subtract(reports[-1], reports[0]).tolist()
        return DistillResult(
            steps=distiller.steps_done,
            step_seconds=seconds / share / distiller.steps_done if share else None,
            skipped_updates=int(
                distiller.field_optimizer.skipped + distiller.lora_optimizer.skipped
            ),
        )
