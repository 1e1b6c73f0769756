"""`draft`: find each reference's material, and decide where it lies."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field

from customtex.methods.draft.memo import VERSION
from customtex.methods.draft.pretrained import Pretrained
from customtex.tasks.artifact import Artifact
from customtex.tasks.base import Task, TaskResult
from customtex.tasks.context import TaskContext
from customtex.tasks.inputs import EarlierTexture, HashedReferences, InputFile
from customtex.tasks.prepare import SceneFacts

if TYPE_CHECKING:
    from customtex.layout.record import Layout
    from customtex.methods.draft.plan import Draft

PLACEMENT = "placement.npz"


def canvas(size: int, earlier: EarlierTexture | None) -> np.ndarray:
    """What a draft is painted over: the earlier texture, or black."""
    if earlier is None:
        return np.zeros((size, size, 3), np.uint8)
    return earlier.read_albedo()


class DraftResult(TaskResult):
    """What a draft has found, beside its placement."""

    treatments: dict[int, str] = Field(default_factory=dict)
    """By instance, how its reference was used."""
    notes: list[str] = Field(default_factory=list)
    kind_scores: dict[int, dict[str, float]] = Field(default_factory=dict)
    """By instance, a classifier's probability of each kind of material."""
    weights: list[float] | None = None
    """The relative texel density that each instance's detail calls for."""

    @classmethod
    def of(cls, draft: Draft, weights: list[float] | None = None) -> Self:
        return cls(
            treatments=draft.treatments,
            notes=draft.notes,
            kind_scores=draft.kind_scores,
            weights=weights,
        )


@dataclass(frozen=True)
class DraftTask(Task[DraftResult]):
    """Writes a placement, which can be painted at any size."""

    name = "draft"
    stage = "distill"
    version = VERSION
    result_type = DraftResult

    prepared: Artifact[SceneFacts]
    references: HashedReferences
    earlier: EarlierTexture | None
    pretrained: Pretrained | None
    """With these models, the draft is a `transfer`."""

    def key_inputs(self) -> dict[str, Any]:
        matched = self.references.references
        return {
            "prepared": self.prepared.identity,
            "references": self.references.contents,
            "placing": [
                (reference.scale, key == "default")
                for reference, key in zip(matched.references, matched.keys, strict=True)
            ],
            "distill": False,
            "pretrained": self.pretrained and self.pretrained.identity,
            "earlier": self.earlier and [self.earlier.albedo.sha256, self.earlier.instances],
        }

    @classmethod
    def is_cheap(cls, result: Any) -> bool:
        return True

    def input_files(self) -> tuple[InputFile, ...]:
        if self.earlier:
            return (*self.references.files, self.earlier.albedo)
        return self.references.files

    def plan(self, layout: Layout, context: TaskContext) -> Draft:
        from customtex.methods.draft.plan import GEOMETRY, plan_draft
        from customtex.methods.draft.transfer import Transfer

        perception = GEOMETRY
        if self.pretrained:
            perception = Transfer(self.pretrained, context.memo).perception
        # Models use every core as it is, and so do the rows of a dataset.
        has_spare_core = context.recent.folder and not self.pretrained
        return plan_draft(
            layout,
            self.references.references,
            only=self.earlier.instances if self.earlier else None,
            perception=perception,
            memo=context.memo,
            low_memory=context.low_memory,
            threads=2 if has_spare_core and not context.low_memory else 1,
        )

    def run(self, context: TaskContext) -> DraftResult:
        from customtex.layout.record import Layout
        from customtex.methods.draft.density import texel_weights

        layout = Layout.load(context.folder(self.prepared), texels=False)
        draft = self.plan(layout.with_sides(self.prepared.identity, context.memo), context)
        is_packed_next = self.prepared.result.atlas and not self.earlier
        with ThreadPoolExecutor(1) as pool:
            saving = pool.submit(draft.placement.save, context.out / PLACEMENT)
            weights = texel_weights(layout, draft) if is_packed_next else None
            saving.result()
        return DraftResult.of(draft, weights)
