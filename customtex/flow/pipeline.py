"""One row's way through its tasks. It says what to run; an executor decides where."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from customtex.files import AnyPath
from customtex.flow.attempt import Attempt
from customtex.flow.cache.row_cache import RowCache
from customtex.flow.earlier import on_earlier_atlas, redo_record
from customtex.flow.job import Job
from customtex.flow.keeping import export_notes, row_keeping
from customtex.flow.manifest.row import Row
from customtex.flow.preparation import label, prepare
from customtex.flow.recognition import Recognition
from customtex.flow.results.outcome import Outcome, trace_row
from customtex.flow.results.publisher import Publisher
from customtex.flow.results.recorder import Recorder
from customtex.flow.results.records import TraceRow
from customtex.flow.results.row_flags import own_flags
from customtex.flow.results.scene_folder import SceneFolder
from customtex.flow.row_inputs import RowInputs
from customtex.flow.row_log import RowLog
from customtex.flow.scoring import external_mesh, scoring_task
from customtex.flow.workspace import Workspace
from customtex.methods.base import Textured, TextureRequest
from customtex.methods.registry import method_for, task_types
from customtex.models.availability import Weights
from customtex.references.instances import InstanceReferences
from customtex.references.roster import Roster
from customtex.settings import FrameSettings, LayoutSettings, RuntimeSettings
from customtex.tasks.artifact import Artifact, OutputFile
from customtex.tasks.bake import PARTS
from customtex.tasks.base import Steps
from customtex.tasks.evaluate import EvaluateTask
from customtex.tasks.frames import FramesTask
from customtex.tasks.inputs import EarlierTexture, HashedReferences
from customtex.tasks.pack import PackTask
from customtex.tasks.prepare import PrepareTask, SceneFacts
from customtex.tasks.qalign import QAlignTask

STALE = "its stored distillation is stale, and the old result stays until the new one is complete"


class Pipeline:
    """Prepares, textures, publishes and scores one row, a job at a time."""

    def __init__(self, row: Row, weights: Weights, workspace: Workspace, folder: AnyPath) -> None:
        """The row's files are published to `folder`."""
        self.row = row
        self.outcome = Outcome.unfinished(row)
        self.cache = RowCache(
            workspace.out,
            row.id,
            RuntimeSettings.select(row.settings),
            partial(workspace.retention.hold, row),
            workspace.dry_run,
        )
        self._weights = weights
        self._workspace = workspace
        self._folder = SceneFolder(folder, self.cache.folder)
        self._redact = row.redactor(workspace.out)
        self._inputs = RowInputs(workspace.digests, self._folder, self._redact)
        self._record = Recorder(self.outcome, self._redact)
        self._publish = Publisher(
            row, weights, self._folder, self.cache.folder, self._redact, workspace.dry_run
        )
        self._steps = self._run()

    @property
    def published_bytes(self) -> int:
        return self._publish.scene_bytes or 0

    def next_job(self, last: Attempt | None = None) -> Job | None:
        """Given how the last job ended, the next that has to run; None at the row's end."""
        if last:
            self.note(last)
            if last.status == "failed":
                self._end(last.reason)
                return None
        try:
            task = next(self._steps, None)
        except Exception as error:
            return self.next_job(Attempt.failure(self.cache.current, error))
        if task is None:
            self._end(None)
            return None
        job = self.cache.job
        if job and self._outdates_distillation(job):
            return replace(job, reason=f"{job.reason}; {STALE}")
        return job

    def _outdates_distillation(self, job: Job) -> bool:
        """Whether the job means doing again a distillation that the row has published."""
        settings = self.row.settings
        method = method_for(settings)
        main_task = method.main_task.name
        if self.row.textured or not method.steps(settings):
            return False
        if main_task not in self.cache.record.published:
            return False
        comes_before = job.task.stage in ("prepare", "distill")
        return job.task.name == main_task or (comes_before and job.reason.startswith("changed"))

    def note(self, attempt: Attempt) -> None:
        self.cache.attempts.append(attempt)
        if not self._workspace.dry_run:
            RowLog(self._workspace.out, self.row.id).append(attempt, self._redact)

    def trace(self) -> list[TraceRow]:
        return [trace_row(self.row.id, attempt, self._redact) for attempt in self.cache.attempts]

    def check_folder(self) -> None:
        """Refuses, before any work, to publish over the row's inputs or over a stranger's files."""
        row = self.row
        self._folder.require_apart(row.locations())
        if row.textured:
            self._folder.require_no_texture()
        if not self.cache.record.latest:
            self._folder.require_free()

    def _run(self) -> Steps[None]:
        row = self.row
        inputs = self._inputs
        reference_set = row.reference_set()
        self.check_folder()
        self._folder.require_apart(row.locations(reference_set))
        prepared = yield from self._prepare()
        recognition = yield from Recognition(row, prepared.result, reference_set).cached(
            prepared, self._weights.models.get("clip_model"), self.cache, inputs.hash
        )
        self.cache.current = EvaluateTask if row.textured else method_for(row.settings).main_task
        references = row.match(recognition.references, recognition.facts.model_dump())
        self._record.references(recognition.facts, references)
        frames: dict[str, OutputFile] = {}
        if row.textured:
            hashed = HashedReferences.of(references, prepared.result.names, inputs.hash)
            mesh = external_mesh(row, row.textured, inputs)
            scoring = scoring_task(row, self._weights, prepared, mesh, hashed, inputs.hash)
            self._publish.scene(scoring.mesh_identity, prepared.result, inputs.files, {}, {})
        else:
            roster = recognition.roster
            prepared = yield from label(row, prepared, roster.labels, self.cache)
            textured = yield from self._texture(prepared, references, roster)
            scoring = scoring_task(
                row, self._weights, prepared, textured.baked, textured.references, inputs.hash
            )
            if row.settings.frames:
                task = FramesTask(prepared, textured.baked, FrameSettings.select(row.settings))
                frames = (yield from self.cache.require(task)).outputs()
        self.outcome.result.flags = own_flags(row.source, prepared.result, self.outcome.instances)
        yield from self._score(scoring, frames)
        self.cache.close()

    def _prepare(self) -> Steps[Artifact[SceneFacts]]:
        row = self.row
        config = None if row.textured else LayoutSettings.select(row.settings)
        unwraps = row.settings.textures == "atlas"
        task = PrepareTask(row.source, self._inputs.hash_scene(row.source), config, unwraps)
        return prepare(row, task, self.cache, self._workspace.dry_run)

    def _texture(
        self, prepared: Artifact[SceneFacts], references: InstanceReferences, roster: Roster
    ) -> Steps[Textured]:
        """It publishes the scene too, so that a failing metric never loses a texture."""
        settings = self.row.settings
        facts = prepared.result
        hasher = self._inputs.hash
        keeping = row_keeping(
            self.row, facts, references, roster, hasher, self._inputs.hash_scene_files
        )
        layout = prepared
        earlier = None
        if redo := self.row.redo:
            earlier = EarlierTexture(
                albedo=hasher(redo.albedo),
                instances=redo.instances(roster),
                maps={name: hasher(file) for name, file in redo.maps.items()},
            )
            layout, earlier = yield from on_earlier_atlas(
                redo, prepared, earlier, keeping.whole, self.cache
            )
        request = TextureRequest(
            settings, self._weights, layout, references, earlier, self.cache, hasher, keeping
        )
        textured = yield from method_for(settings).texture(request)
        layout = self.cache.artifacts.get(PackTask.name, layout)
        self._record.notes(layout.result.notes[len(facts.notes) :])
        self._record.notes(export_notes(facts, keeping))
        self._record.texture(textured)

        files = textured.baked.outputs() | textured.files
        files.pop(PARTS, None)
        for_redo = redo_record(prepared, layout, keeping, textured.baked.result)
        self._publish.scene(textured.baked.key, facts, self._inputs.files, files, for_redo)
        self.outcome.result.glb_sha256 = textured.baked.digests.get("scene.glb")
        return textured

    def _score(self, task: EvaluateTask, frames: dict[str, OutputFile]) -> Steps[None]:
        evaluated = yield from self.cache.require(task)
        self._record.metrics(task, self._weights.skipped_metrics)
        self._record.scores(evaluated.result)
        if task.qalign_metrics:
            qalign = QAlignTask(evaluated, task.qalign_metrics, task.config, self._weights.gpu)
            self._record.scores((yield from self.cache.require(qalign)).result)
        artifacts = self.cache.artifacts.values()
        self.outcome.result.seconds = sum(artifact.seconds for artifact in artifacts)
        self._publish.scores(evaluated, task.prepared.result, self.outcome.scores(), frames)

    def _end(self, error: str | None) -> None:
        self.outcome.notices = list(dict.fromkeys(self._folder.notices))
        if error is not None and self._publish.scene_bytes is None:
            with suppress(Exception):  # the storage that failed the row may fail again
                if self._folder.provenance():
                    self.outcome.result.notes = "its folder holds the result of an earlier run"
        self.outcome.end(error, self._redact)
        if self._workspace.dry_run:
            return
        unwanted = {}
        if error is None and not self.row.settings.keep_field:
            for task, artifact in self.cache.artifacts.items():
                if names := task_types()[task].intermediates:
                    unwanted[artifact.key] = [artifact.folder / name for name in names]
        self._workspace.retention.finish(self.row, unwanted)
