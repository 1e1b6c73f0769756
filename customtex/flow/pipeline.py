"""One row's way through the stages. It says what to run; the caller decides where."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from customtex import __version__
from customtex.flow import stages
from customtex.flow.manifest import Row
from customtex.flow.store import (
    FORMAT,
    Entry,
    content_key,
    file_digest,
    read_json,
    replacing,
    write_json,
)
from customtex.flow.task import Task
from customtex.flow.weights import Weights
from customtex.references.brief import Brief
from customtex.references.sets import read_reference_set
from customtex.scene.load import scene_files
from customtex.settings import (
    BakeSettings,
    DistillSettings,
    InputError,
    LayoutSettings,
    ModelSettings,
)

VERSIONS = {"prepare": 1, "distill": 1, "bake": 1, "evaluate": 1}
"""Raise a stage's number when a change of code changes its output."""
SCENE_FILES = ("scene.glb", "albedo.png", "scene.obj", "scene.mtl")


@dataclass
class Outcome:
    """What is known of a row so far."""

    error: str | None = None
    scene: dict[str, Any] = field(default_factory=dict)
    instances: list[dict[str, Any]] = field(default_factory=list)
    stage: str = "prepare"


def row_tasks(
    row: Row, weights: Weights, cache: Path, folder: Path | None, outcome: Outcome
) -> Iterator[Task]:
    """Yields each task in turn; go on only once its output exists. Publishes to `folder`, if given."""
    settings = row.settings

    def entry(stage: str, **inputs: Any) -> Entry:
        outcome.stage = stage
        return Entry(cache, stage, content_key(stage=stage, version=VERSIONS[stage], **inputs))

    if (
        folder
        and not row.scene.protocol
        and Path(str(row.scene)).resolve() in [(folder / name).resolve() for name in SCENE_FILES]
    ):
        raise InputError(
            f"the result would overwrite the scene {row.scene}; choose another output folder"
        )
    scene = [file_digest(file) for file in scene_files(row.scene)]
    references = read_reference_set(row.references) if row.references else {}
    if row.references and not references:
        raise InputError(f"reference set {row.references} has no pictures")

    # An OBJ's unnamed faces take the file's name.
    stem = row.scene.stem if row.scene.suffix.lower() == ".obj" else None
    prepared = entry("prepare", scene=scene, stem=stem, settings=LayoutSettings.of(settings))
    yield Task(prepared, stages.prepare, (row.scene, settings))

    outcome.stage = "distill"
    names = read_json(prepared.folder / "names.json")
    brief = Brief.match(names, references, row.overrides)
    digests = {
        file: file_digest(file)
        for file in {f for r in brief.references for f in (r.image, r.mask) if f}
    }
    wanted = [
        [r.image and digests[r.image], r.mask and digests[r.mask], r.prompt]
        for r in brief.references
    ]
    method = {
        key: value
        for key, value in DistillSettings.of(settings).items()
        if key not in ModelSettings.model_fields
    }
    distilled = entry(
        "distill", prepared=prepared.key, references=wanted, models=weights.models, settings=method
    )
    if not distilled.is_complete():
        brief.pictures()  # a picture that cannot be read should not first wait for a GPU
    yield Task(
        distilled,
        stages.distill,
        (prepared.folder, brief, settings),
        "throughout" if settings.needs_gpu else "never",
    )

    baked = entry("bake", distilled=distilled.key, settings=BakeSettings.of(settings))
    yield Task(
        baked,
        stages.bake,
        (prepared.folder, distilled.folder, settings),
        "on request" if settings.needs_gpu else "never",
    )

    coverage = read_json(baked.folder / "instances.json")
    outcome.instances = [
        {
            "instance": name,
            "reference": r.image and str(r.image),
            "prompt": r.prompt or None,
            **coverage[name],
        }
        for name, r in zip(names, brief.references, strict=True)
    ]
    outcome.scene = {
        "unreferenced": ", ".join(
            record["instance"] for record in outcome.instances if not record["reference"]
        ),
        **read_json(distilled.folder / "summary.json"),
    }
    provenance = {
        "format": FORMAT,
        "customtex": __version__,
        "key": baked.key,
        "scene": {"path": str(row.scene), "sha256": scene},
        "pictures": {str(file): digest for file, digest in sorted(digests.items(), key=str)},
        "models": weights.models,
        "settings": settings.model_dump(mode="json"),
    }
    if folder:  # before scoring, so that a failing metric never loses a texture
        _publish_scene(baked, folder, provenance)

    evaluated = entry(
        "evaluate", baked=baked.key, models=weights.metric_models, skipped=weights.skipped_metrics
    )
    yield Task(evaluated, stages.evaluate, (baked.folder, brief, settings, weights.skipped_metrics))

    scores = read_json(evaluated.folder / "scores.json")
    seconds = sum(
        read_json(done.folder / "task.json")["seconds"]
        for done in (prepared, distilled, baked, evaluated)
    )
    outcome.scene |= {**scores["scene"], "seconds": seconds}
    for record, figures in zip(outcome.instances, scores["instances"], strict=True):
        record |= figures
    if folder:
        _copy_missing((evaluated.folder / "views").iterdir(), folder / "views")


def _publish_scene(baked: Entry, folder: Path, provenance: dict[str, Any]) -> None:
    """`provenance.json` goes first and comes back last: where it is, the files are the ones it names."""
    marker = folder / "provenance.json"
    try:
        current = read_json(marker)["key"] == baked.key
    except (OSError, ValueError, KeyError):
        current = False
    if not current:
        for stale in (
            marker,
            *(folder / name for name in SCENE_FILES),
            *folder.glob("views/overview-*.png"),
        ):
            stale.unlink(missing_ok=True)
    _copy_missing((baked.folder / name for name in SCENE_FILES), folder)
    write_json(marker, provenance)


def _copy_missing(files: Iterable[Path], folder: Path) -> None:
    """Copies, not links, so that painting on a result cannot change the cache."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if not (folder / file.name).exists():
            with replacing(folder / file.name) as partial:
                shutil.copyfile(file, partial)
