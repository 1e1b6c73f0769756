"""One row's way through the stages. It says what to run; the caller decides where."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from upath import UPath

from customtex import __version__
from customtex.flow import stages
from customtex.flow.publish import SCENE_FILES, copy_files, publish, require_apart
from customtex.flow.row import Row
from customtex.flow.store import FORMAT, Entry, content_key, read_json
from customtex.flow.task import Task
from customtex.flow.weights import Weights
from customtex.priors.catalog import METRIC_MODELS, SR_MODELS, licence
from customtex.priors.staging import file_digest
from customtex.references.brief import Brief
from customtex.references.sets import Reference
from customtex.scene.load import scene_files
from customtex.scene.source import Source
from customtex.settings import (
    METRICS,
    BakeSettings,
    DistillSettings,
    LayoutSettings,
    ModelSettings,
)

VERSIONS = {"prepare": 1, "generate": 1, "distill": 1, "bake": 1, "evaluate": 1}
"""Raise a stage's number when a change of code changes its output."""
GENERATION = {"seed", "guidance", "negative_prompt", "picture_suffix", "precision"}


@dataclass
class Outcome:
    """What is known of a row so far."""

    error: str | None = None
    scene: dict[str, Any] = field(default_factory=dict)
    instances: list[dict[str, Any]] = field(default_factory=list)
    stage: str = "prepare"


class Pipeline:
    def __init__(self, row: Row, weights: Weights, cache: Path, folder: Path | None) -> None:
        """Results are published to `folder`, if there is one."""
        self.row, self.settings, self.weights, self.cache, self.folder = (
            row,
            row.settings,
            weights,
            cache,
            folder,
        )
        self.outcome = Outcome()
        self._entries: list[Entry] = []
        self._inputs: dict[str, str] = {}
        self._files: dict[str, Path] = {}

    def tasks(self) -> Iterator[Task]:
        """Yields each task in turn; go on only once its output exists."""
        row = self.row
        if self.folder:
            require_apart(self.folder, row.scene, row.textured)
        references = row.reference_set()
        prepared = yield from self._prepare()
        facts = read_json(prepared.folder / "facts.json")
        brief = self._match(references, facts)
        if row.textured:
            mesh = row.textured
            key = content_key(
                prepared=prepared.key,
                mesh=list(map(self._digest, scene_files(Source(mesh), materials=True))),
            )
        else:
            brief = yield from self._generate(brief)
            distilled = yield from self._distill(prepared, brief)
            baked = yield from self._bake(prepared, distilled)
            mesh, key = UPath(baked.folder / "scene.glb"), baked.key
        self._publish(key, brief)  # before scoring, so that a failing metric never loses a texture
        yield from self._evaluate(Source(mesh, up=facts["up"], unit=facts["metres"]), key, brief)
        self.outcome.scene["seconds"] = sum(
            read_json(entry.folder / "task.json")["seconds"] for entry in self._entries
        )

    def _prepare(self) -> Generator[Task, None, Entry]:
        source = self.row.source
        inputs = {
            "scene": list(map(self._digest, scene_files(source))),
            "room": source.room,
            # Faces that have no name take the file's.
            "stem": source.path.suffix.lower() in (".obj", ".ply", ".stl") and source.path.stem,
        }
        if self.row.textured:
            entry = self._entry("prepare", **inputs, up=source.up, unit=source.unit)
            yield Task(entry, stages.list_instances, (source,))
        else:
            entry = self._entry("prepare", **inputs, settings=LayoutSettings.of(self.settings))
            yield Task(entry, stages.prepare, (source, self.settings))
        return entry

    def _match(self, references: dict[str, Reference], facts: dict[str, Any]) -> Brief:
        self.outcome.stage = "evaluate" if self.row.textured else "distill"
        names, brief = facts["names"], self.row.brief(references, facts)
        self.outcome.instances = [
            {"instance": name, "reference": r.image and str(r.image), "prompt": r.prompt or None}
            for name, r in zip(names, brief.references, strict=True)
        ]
        self.outcome.scene["unreferenced"] = ", ".join(names[i] for i in brief.unreferenced())
        self.outcome.scene["notes"] = "; ".join(facts["notes"]) or None
        return brief

    def _generate(self, brief: Brief) -> Generator[Task, None, Brief]:
        if not (wanted := brief.to_generate()):
            return brief
        prompts, settings = (
            sorted(set(wanted.values())),
            self.settings.model_dump(include=GENERATION),
        )
        entry = self._entry(
            "generate", prompts=prompts, models=self.weights.of("base_model"), settings=settings
        )
        yield Task(entry, stages.generate, (prompts, self.settings), self._gpu("throughout"))
        pictures = {
            key: entry.folder / f"{prompts.index(words)}.png" for key, words in wanted.items()
        }
        published = {
            key: f"generated/{n:02}-{re.sub(r'[^0-9A-Za-z]+', '-', key)[:60]}.png"
            for n, key in enumerate(wanted)
        }
        self._files |= {published[key]: picture for key, picture in pictures.items()}
        for record, key in zip(self.outcome.instances, brief.keys, strict=True):
            if key in published:
                record["reference"] = published[key]
        return brief.with_pictures({key: UPath(picture) for key, picture in pictures.items()})

    def _distill(self, prepared: Entry, brief: Brief) -> Generator[Task, None, Entry]:
        settings = self.settings
        # Models count by their content, not by where they are.
        models = self.weights.of(
            "base_model", "controlnet", "ip_adapter", *(SR_MODELS if settings.sr_weight else ())
        )
        method = {
            key: value
            for key, value in DistillSettings.of(settings).items()
            if key not in ModelSettings.model_fields
        }
        entry = self._entry(
            "distill",
            prepared=prepared.key,
            references=self._contents(brief),
            models=models,
            settings=method,
        )
        if not entry.is_complete():
            brief.pictures()  # a picture that cannot be read should not first wait for a GPU
        yield Task(
            entry, stages.distill, (prepared.folder, brief, settings), self._gpu("throughout")
        )
        self.outcome.scene |= read_json(entry.folder / "summary.json")
        return entry

    def _bake(self, prepared: Entry, distilled: Entry) -> Generator[Task, None, Entry]:
        models = self.weights.of(*(SR_MODELS if self.settings.post_sr else ()))
        entry = self._entry(
            "bake", distilled=distilled.key, models=models, settings=BakeSettings.of(self.settings)
        )
        yield Task(
            entry,
            stages.bake,
            (prepared.folder, distilled.folder, self.settings),
            self._gpu("on request"),
        )
        coverage = read_json(entry.folder / "instances.json")
        for record in self.outcome.instances:
            record |= coverage[record["instance"]]
        self._files |= {name: entry.folder / name for name in SCENE_FILES}
        return entry

    def _evaluate(self, mesh: Source, key: str, brief: Brief) -> Iterator[Task]:
        row, settings, skipped = self.row, self.settings, self.weights.skipped_metrics
        metrics = [metric for metric in METRICS if metric not in skipped]
        models = {METRIC_MODELS[metric] for metric in metrics if metric in METRIC_MODELS}
        protocol = settings.model_dump(include={"cameras", "prompt", "clip_architecture"})
        entry = self._entry(
            "evaluate",
            mesh=key,
            references=self._contents(brief),
            metrics=metrics,
            models=self.weights.of(*models),
            settings=protocol,
        )
        original = row.source if row.textured and row.textured != row.scene else None
        yield Task(entry, stages.evaluate, (mesh, original, brief, settings, metrics))
        self.outcome.scene |= {f"{metric}_reason": reason for metric, reason in skipped.items()}
        self.outcome.scene["metric_models"] = (
            ", ".join(getattr(settings, model) for model in sorted(models)) or None
        )
        self._take_scores(entry)
        if self.folder:
            files = [*entry.folder.glob("views/*"), entry.folder / "features.npz"]
            copy_files(self.folder, {str(file.relative_to(entry.folder)): file for file in files})
        if large := [metric for metric in metrics if METRIC_MODELS.get(metric) == "qalign_model"]:
            judged = self._entry("evaluate", evaluated=entry.key)
            yield Task(
                judged,
                stages.judge,
                (entry.folder, settings, large),
                "throughout" if self.weights.gpu else "never",
                batched=True,
            )
            self._take_scores(judged)

    def _take_scores(self, entry: Entry) -> None:
        scores = read_json(entry.folder / "scores.json")
        self.outcome.scene |= scores["scene"]
        for metric, values in scores["instances"].items():
            for instance, value in values.items():
                self.outcome.instances[int(instance)][metric] = value

    def _publish(self, key: str, brief: Brief) -> None:
        self._contents(brief)
        models = {
            name: {
                "location": getattr(self.settings, name),
                "content": digest,
                "licence": licence(name, self.settings),
            }
            for name, digest in self.weights.models.items()
        }
        provenance = {
            "format": FORMAT,
            "customtex": __version__,
            "key": key,
            "sha256": dict(sorted(self._inputs.items())),
            "models": models,
            "settings": self.settings.model_dump(mode="json"),
        }
        if self.folder:
            publish(self.folder, self._files, provenance)

    def _entry(self, stage: str, **inputs: Any) -> Entry:
        self.outcome.stage = stage
        self._entries.append(
            Entry(self.cache, stage, content_key(stage=stage, version=VERSIONS[stage], **inputs))
        )
        return self._entries[-1]

    def _digest(self, file: UPath) -> str:
        if str(file) not in self._inputs:
            self._inputs[str(file)] = file_digest(file)
        return self._inputs[str(file)]

    def _contents(self, brief: Brief) -> list[list[str | None]]:
        return [
            [*(self._digest(file) if file else None for file in (r.image, r.mask)), r.prompt]
            for r in brief.references
        ]

    def _gpu(
        self, need: Literal["throughout", "on request"]
    ) -> Literal["never", "throughout", "on request"]:
        return need if self.settings.needs_gpu else "never"
