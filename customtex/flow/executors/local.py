"""Run one row in this process, without Ray."""

from dataclasses import replace
from itertools import count

from upath import UPath

from customtex.errors import InputError
from customtex.files import AnyPath
from customtex.flow.attempt import Attempt
from customtex.flow.cache.digests import DigestCache
from customtex.flow.cache.lease import Lease
from customtex.flow.executors.runner import run_job
from customtex.flow.job import Job
from customtex.flow.manifest.row import Row
from customtex.flow.pipeline import Pipeline
from customtex.flow.progress import ProgressMeter
from customtex.flow.rates import Rates
from customtex.flow.results.outcome import Outcome
from customtex.flow.results.scene_folder import SceneFolder, require_apart
from customtex.flow.workspace import Workspace
from customtex.hashing import content_key
from customtex.methods.registry import texturing_models
from customtex.models.availability import Weights, check_weights
from customtex.models.gpu import free_gpu_memory, has_gpu, no_local_gpu_error
from customtex.row_settings import Settings
from customtex.tasks.context import ModelCache


def texture_scene(row: Row, out: AnyPath) -> Outcome:
    """Raises InputError for a fault in the inputs."""
    digests = DigestCache(out / "cache")
    weights = _check_weights(row.settings, digests)
    # Before the lease as well, so that a refusal leaves nothing behind in a folder of the user's.
    Pipeline(row, weights, Workspace.open(out, [row], dry_run=True), out).check_folder()
    with Lease(out) as lease:
        return _run_row(row, weights, lease, digests, out)


def evaluate_mesh(row: Row, out: AnyPath, id_is_given: bool) -> Outcome:
    """Score another tool's mesh, and add it to the folder's tables.

    An id that another mesh has is refused if it was given, and else is numbered.
    """
    # These need pandas, whose import would slow every `texture`.
    from customtex.flow.manifest.reader import id_faults
    from customtex.flow.results.overviews import write_overviews
    from customtex.flow.results.tables import RUN_FILES, Tables, require_free_of_tables

    if faults := id_faults(row.id):
        raise InputError(faults[0])
    require_apart(out, RUN_FILES, row.locations())
    require_free_of_tables(out)
    digests = DigestCache(out / "cache")
    weights = _check_weights(row.settings, digests)
    with Lease(out) as lease:
        tables = Tables(out)
        presets = tables.presets()
        if id_is_given and not _is_id_free(row, out, presets):
            raise InputError(f"{out} already has a row named {row.id!r}; choose another --id")
        ids = (row.id if number == 1 else f"{row.id}-{number}" for number in count(1))
        candidates = (replace(row, id=row_id) for row_id in ids)
        row = next(candidate for candidate in candidates if _is_id_free(candidate, out, presets))
        outcome = _run_row(row, weights, lease, digests, out / "scenes" / row.id)
        tables.add_row(outcome)
        write_overviews(out)
    return outcome


def _is_id_free(row: Row, out: AnyPath, presets: dict[str, str]) -> bool:
    """Whether no row has the id, or only an earlier scoring of the same mesh."""
    for row_id, preset in presets.items():
        if row_id.casefold() == row.id.casefold() and (row_id != row.id or preset != "external"):
            return False
    earlier = SceneFolder(out / "scenes" / row.id, out / "cache").provenance()
    if earlier is None:
        return True
    if earlier["files"]:
        return False
    assert row.textured
    if "mesh_location" in earlier:
        return earlier["mesh_location"] == content_key(location=str(row.textured))
    return str(row.textured) in earlier["sha256"]  # as customtex 0.1 recorded it


def _check_weights(settings: Settings, digests: DigestCache) -> Weights:
    gpu = has_gpu()
    if settings.device == "cuda" and not gpu:
        raise no_local_gpu_error(settings)
    return check_weights(
        settings,
        texturing_models(settings),
        gpu=gpu,
        digest=lambda file: digests.hash(UPath(file)).sha256,
    )


def _run_row(
    row: Row, weights: Weights, lease: Lease, digests: DigestCache, folder: AnyPath
) -> Outcome:
    workspace = replace(Workspace.open(lease.out, [row]), digests=digests)
    pipeline = Pipeline(row, weights, workspace, folder)
    outcome = pipeline.outcome
    with ProgressMeter([row], lease) as meter:
        job = pipeline.next_job()
        while job:
            attempt = _run_job(job, row, meter)
            lease.require_held()
            if retry := job.retry(attempt):
                pipeline.note(attempt)
                job = retry
            else:
                job = pipeline.next_job(attempt)
        if pipeline.cache.attempts[-1].fault == "input":
            raise InputError(outcome.error)
        meter.count_row(row.id, outcome)
    workspace.digests.save()
    if outcome.error is None:
        rates = Rates()
        rates.measure(pipeline)
        rates.save()
    return outcome


def _run_job(job: Job, row: Row, meter: ProgressMeter) -> Attempt:
    def show(share: float) -> None:
        meter.update({row.id: (job.task, share)})

    meter.update({row.id: (job.task, 0.0)})
    with ModelCache() as models:
        attempt = run_job(replace(job, keeps_recent=not row.textured), models, show)
    free_gpu_memory()
    return attempt
