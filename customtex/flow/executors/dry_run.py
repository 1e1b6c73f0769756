"""A dry run: what a run would do with each row and why, and what that would cost."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from customtex.errors import InputError
from customtex.files import AnyPath
from customtex.flow.executors.ray.preflight import check_output_folder
from customtex.flow.job import Job
from customtex.flow.manifest.reader import Manifest
from customtex.flow.pipeline import Pipeline
from customtex.flow.rates import Rates
from customtex.flow.workspace import Workspace
from customtex.methods.registry import texturing_models
from customtex.models.availability import Weights, check_weights, weights_key
from customtex.models.gpu import has_gpu


class Line(NamedTuple):
    """A line of the dry run's account."""

    text: str
    is_failure: bool = False


def describe_run(manifest: Manifest, out: AnyPath) -> Iterator[Line]:
    """Changes nothing."""
    check_output_folder(manifest, out)
    workspace = Workspace.open(out, manifest.rows, dry_run=True)
    checked: dict[str, Weights] = {}
    rates = Rates()
    gpu_hours = 0.0
    size = 0.0
    unmeasured: Counter[str] = Counter()
    for row in manifest.rows:
        settings = row.settings
        models = texturing_models(settings)
        key = weights_key(settings, models)
        if key not in checked:
            try:
                gpu = settings.needs_gpu or has_gpu()
                checked[key] = check_weights(settings, models, gpu=gpu, download=False)
            except InputError as error:
                checked[key] = Weights()
                yield Line(f"Not on this machine, so stored outputs cannot be matched: {error}")
        pipeline = Pipeline(row, checked[key], workspace, out / "scenes" / row.id)
        job = pipeline.next_job()
        failed = job is None and pipeline.outcome.error is not None
        yield Line(f"{row.id} ({settings.preset}): {_verdict(pipeline, job)}", failed)
        if job is None or job.task.stage == "evaluate" or row.textured:
            continue
        if cost := rates.estimate(settings, only_bakes=job.task.stage == "bake"):
            gpu_hours += cost.gpu_hours
            size += cost.size
        else:
            unmeasured[settings.preset] += 1
    yield Line(
        f"Estimate, from rows measured earlier: {gpu_hours:.3g} GPU-hours, "
        f"{size / 1e9:.3g} GB of disk"
    )
    for preset, count in unmeasured.items():
        yield Line(f"That leaves out {count} rows of {preset}, of which none is measured; run one")


def _verdict(pipeline: Pipeline, job: Job | None) -> str:
    if job is None:
        error = pipeline.outcome.error
        return "up to date" if error is None else f"would fail: {error}"
    return f"would run from {job.task.stage}: {job.reason}"
