"""`evaluate`: scores and previews, from the exported mesh."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field
from upath import UPath

from customtex.hashing import content_key
from customtex.metrics.catalog import METRICS, PROTOCOL, QALIGN_MODEL
from customtex.scene.front.future import PICTURE, TEXTURE, open_assets
from customtex.scene.load import load
from customtex.scene.source import Source
from customtex.settings import EvaluateConfig
from customtex.tasks.artifact import Artifact
from customtex.tasks.bake import PARTS, BakeResult
from customtex.tasks.base import Task, TaskResult
from customtex.tasks.context import TaskContext
from customtex.tasks.inputs import HashedReferences, Hasher, InputFile
from customtex.tasks.prepare import SceneFacts

FEATURES = "features.npz"
HASHED_SETTINGS = {"cameras", "prompt", "clip_architecture"}


class ScoreResult(TaskResult):
    """The scores of one row, from `evaluate` or from Q-Align."""

    scene: dict[str, int | float | str | None]
    """Columns of the results table."""
    instances: dict[str, dict[int, float]]
    """By metric, then by instance."""
    provisional: bool = False
    """Whether a metric failed."""
    pictured: dict[str, Any] = Field(default_factory=dict)
    """What the report needs to know of the previews."""


@dataclass(frozen=True)
class ExternalMesh:
    """A mesh that another tool has textured."""

    path: UPath
    files: tuple[InputFile, ...]
    original: Source | None
    """The untextured scene, if that is another file."""


@dataclass(frozen=True)
class ArtistsFiles:
    """The artists' textures of the instances that are textured from their own model's picture."""

    room: Source
    textures: dict[int, InputFile]
    """By instance."""

    @classmethod
    def find(
        cls, room: Source, facts: SceneFacts, references: HashedReferences, hasher: Hasher
    ) -> Self | None:
        """A picture counts as the model's own by its content, wherever it has been copied to."""
        if not facts.models:
            return None
        assets = open_assets(room.assets, room.path)
        matched = references.references
        textures = {}
        for instance, name in enumerate(facts.names):
            given = matched.references[instance].image
            if name not in facts.models or not given or instance in matched.parts:
                continue
            picture = assets.file(facts.models[name], PICTURE)
            texture = assets.file(facts.models[name], TEXTURE)
            if picture and texture and hasher(picture).sha256 == hasher(given).sha256:
                textures[instance] = hasher(texture)
        return cls(room, textures) if textures else None


@dataclass(frozen=True)
class EvaluateTask(Task[ScoreResult]):
    """Computes every metric that a CPU can, and leaves the views for those that want a GPU."""

    name = "evaluate"
    stage = "evaluate"
    version = 2
    result_type = ScoreResult

    prepared: Artifact[SceneFacts]
    mesh: Artifact[BakeResult] | ExternalMesh
    references: HashedReferences
    metrics: list[str]
    models: dict[str, str | None]
    """Hashes of the metrics' models, by setting."""
    config: EvaluateConfig
    artists: ArtistsFiles | None = None
    previews: str = "all"
    """`all`, `one` or `none`, as the setting."""

    @property
    def mesh_identity(self) -> str:
        if isinstance(self.mesh, Artifact):
            return self.mesh.identity
        digests = [file.sha256 for file in self.mesh.files]
        return content_key(prepared=self.prepared.key, mesh=digests)

    @property
    def qalign_metrics(self) -> list[str]:
        return [name for name in self.metrics if METRICS[name].model == QALIGN_MODEL]

    def key_inputs(self) -> dict[str, Any]:
        artists = None
        if self.artists:
            textures = [[number, file.sha256] for number, file in self.artists.textures.items()]
            artists = [self.prepared.key, textures]  # the key covers the models' UVs
        return {
            "protocol": PROTOCOL,
            "artists": artists,
            "mesh": self.mesh_identity,
            "references": self.references.contents,
            "metrics": self.metrics,
            "previews": self.previews,
            "models": self.models,
            "settings": self.config.model_dump(include=HASHED_SETTINGS),
        }

    @classmethod
    def is_cheap(cls, result: Any) -> bool:
        return True

    def input_files(self) -> tuple[InputFile, ...]:
        files = self.references.files
        if isinstance(self.mesh, ExternalMesh):
            files += self.mesh.files
        if self.artists:
            files += tuple(self.artists.textures.values())
        return files

    def is_final(self, result: ScoreResult) -> bool:
        return not result.provisional

    def run(self, context: TaskContext) -> ScoreResult:
        facts = self.prepared.result
        # `export` reads the GLB in this frame, so it is recorded even if nothing is drawn.
        exported = facts.exported(UPath("scene.glb"))
        frame = {"up": exported.up, "metres": exported.unit}
        if not self.metrics and self.previews == "none":
            return ScoreResult(scene={"metric_protocol": PROTOCOL}, instances={}, pictured=frame)

        from customtex.export.part_record import PartRecord
        from customtex.metrics.artists import ArtistsTextures
        from customtex.metrics.inputs import ScoringInputs
        from customtex.metrics.score import score_scene
        from customtex.metrics.textured import VIEWS, TexturedScene
        from customtex.render.preview.finishes import Finishes
        from customtex.report.pictures import draw_pictures

        original = None
        parts = None
        if isinstance(self.mesh, Artifact):
            baked = context.folder(self.mesh)
            path = UPath(baked / "scene.glb")
            parts = PartRecord.load(baked / PARTS) if PARTS in self.mesh.files else None
        else:
            path = self.mesh.path
            if self.mesh.original:
                original = load(self.mesh.original).scene
        source = Source(path, up=facts.up, unit=facts.metres)
        if isinstance(self.mesh, Artifact):
            source = facts.exported(path)
        textured = TexturedScene.load(
            source, self.config.cameras, original, facts.names, context.recent
        )
        references = self.references.references
        needs_pictures = self.metrics or self.previews == "all"
        pictures, slots = references.pictures(context.memo) if needs_pictures else ([], [])
        config = self.config.model_copy(update={"low_memory": context.low_memory})
        inputs = ScoringInputs(
            textured, pictures, slots, config, memo=context.memo, models=self.models
        )
        if self.artists:
            paths = {number: file.path for number, file in self.artists.textures.items()}
            inputs.artists = ArtistsTextures(self.artists.room, paths, context.memo)

        on_cpu = [name for name in self.metrics if name not in self.qalign_metrics]
        scores = score_scene(inputs, on_cpu)
        scores.scene |= {
            "scored_views": VIEWS,
            "scored_references": len(references.main_pictures()[0]),
            "metric_protocol": PROTOCOL,
        }
        if scores.features:
            np.savez(context.out / FEATURES, allow_pickle=False, **scores.features)
        if self.qalign_metrics:
            for number, image in enumerate(inputs.views):
                image.save(context.out / f"scored-{number}.png", compress_level=1)
        if self.previews == "none":
            return ScoreResult(**scores.result(), pictured=frame)
        finishes = Finishes.read(path, textured.scene)
        draws_all = self.previews == "all"
        pictured = draw_pictures(inputs, context.out / "views", finishes, parts, draws_all, on_cpu)
        return ScoreResult(**scores.result(), pictured=pictured)
