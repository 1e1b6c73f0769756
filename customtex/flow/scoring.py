"""The task that scores a row and draws its previews."""

from typing import Any

from upath import UPath

from customtex.flow.manifest.row import Row
from customtex.flow.row_inputs import RowInputs
from customtex.metrics.catalog import METRICS, models_of
from customtex.models.availability import Weights
from customtex.scene.source import Source
from customtex.settings import EvaluateConfig
from customtex.tasks.artifact import Artifact
from customtex.tasks.evaluate import ArtistsFiles, EvaluateTask, ExternalMesh
from customtex.tasks.inputs import HashedReferences, Hasher
from customtex.tasks.prepare import SceneFacts


def external_mesh(row: Row, path: UPath, inputs: RowInputs) -> ExternalMesh:
    original = None if path == row.scene else row.source
    return ExternalMesh(path, inputs.hash_scene(Source(path), materials=True), original)


def scoring_task(
    row: Row,
    weights: Weights,
    prepared: Artifact[SceneFacts],
    mesh: Artifact[Any] | ExternalMesh,
    references: HashedReferences,
    hasher: Hasher,
) -> EvaluateTask:
    """With every metric that is asked for and has its weights."""
    metrics = [name for name in METRICS if name not in weights.skipped_metrics]
    artists = None
    if "surface_error" in metrics:
        artists = ArtistsFiles.find(row.source, prepared.result, references, hasher)
    return EvaluateTask(
        prepared=prepared,
        mesh=mesh,
        references=references,
        metrics=metrics,
        models=weights.of(*sorted(models_of(metrics))),
        config=EvaluateConfig.select(row.settings),
        artists=artists,
        previews=row.settings.drawn_previews,
    )
