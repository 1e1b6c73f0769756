"""Is this machine ready for a preset? And fetching the weights that make it so."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from customtex.errors import InputError
from customtex.files import AnyPath
from customtex.flow.attempt import describe
from customtex.flow.results.pictures import picture_file, save_picture
from customtex.methods.registry import texturing_models
from customtex.metrics.catalog import METRICS, QALIGN_MODEL, models_of
from customtex.models.availability import QALIGN_EXTRA
from customtex.models.catalog import licence, transfer_models
from customtex.models.files import model_files
from customtex.models.gpu import no_local_gpu_error
from customtex.models.staging import stage
from customtex.row_settings import Settings
from customtex.settings import DistillConfig, TransferConfig

GPU_MEMORY_GB = {"paper": 20, "fast": 11}
"""For the real models: each preset's measured peak (18.2 and 9.2) and a margin."""
HOST_MEMORY_GB = 16
MIN_COSINE = 0.9
"""Guidance multiplies half precision's rounding, which differs from kernel to kernel."""


class Finding(NamedTuple):
    """One line of what `doctor` or `fetch` prints."""

    level: Literal["ok", "note", "gap"]
    """A run does without what has a `note`; it cannot do without what has a `gap`."""
    text: str


def gather_weights(
    settings: Settings, *, download: bool, to: AnyPath | None = None
) -> Iterator[Finding]:
    """Find each model that the settings call for, and stage it if `to` is given."""
    auto = settings.metrics == "auto"
    scoring = models_of(metric for metric in METRICS if auto or metric in settings.metrics)
    for setting in (*texturing_models(settings), *scoring):
        location = getattr(settings, setting)
        try:
            if setting == QALIGN_MODEL and not find_spec("pyiqa") and (auto or not to):
                raise InputError(QALIGN_EXTRA)
            model, files = model_files(setting, settings, download=download)
        except InputError as error:
            yield Finding(
                "note" if auto and setting in scoring else "gap",
                f"{error}. Licence: {licence(setting, settings)}",
            )
            continue
        if to and not location.startswith("mini:"):
            stage(to, setting, location, model, files)
        size = sum(file.stat().st_size for file in files) / 1e6
        yield Finding(
            "ok", f"{setting}: {location}, {size:,.0f} MB. Licence: {licence(setting, settings)}"
        )


def _samples(settings: Settings) -> bool:
    """Whether the method runs a diffusion model."""
    return "base_model" in texturing_models(settings)


def check_hardware(settings: Settings) -> Iterator[Finding]:
    import torch

    large = _samples(settings) and not settings.base_model.startswith("mini:")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    advised = HOST_MEMORY_GB if large else 4
    yield Finding(
        "ok" if memory >= advised else "note",
        f"memory: {memory:.0f} GB; {advised} GB is advised for each row that runs at once",
    )
    if settings.device == "cpu":
        yield Finding("ok", "GPU: not needed")
    elif not torch.cuda.is_available():
        yield Finding("gap", str(no_local_gpu_error(settings)))
    else:
        free, total = (amount / 1e9 for amount in torch.cuda.mem_get_info())
        text = f"GPU: {torch.cuda.get_device_name()}, {free:.0f} of {total:.0f} GB free"
        needed = GPU_MEMORY_GB.get(settings.preset, GPU_MEMORY_GB["paper"])
        if large and free < needed:
            advice = "if a run is out of memory, set low_memory=true or lower render_size"
            yield Finding("note", f"{text}, and {needed} GB is advised; {advice}")
        else:
            yield Finding("ok", text)


def examine(settings: Settings, picture: Path) -> Iterator[Finding]:
    """Check the hardware and the weights. If nothing lacks, sample a picture into `picture`."""
    picture = picture_file(picture)
    findings = [*check_hardware(settings), *gather_weights(settings, download=False)]
    yield from findings
    if any(finding.level == "gap" for finding in findings):
        return
    try:
        if transfer_models(settings):
            yield _try_transfer(settings)
        if _samples(settings):
            yield from _try_diffusion(settings, picture)
    except Exception as error:  # whatever it is, it is what the user came to find out
        yield Finding("gap", f"the models do not run: {describe(error)}")


def try_on_demo(settings: Settings, minutes: float, file: Path) -> Iterator[Finding]:
    """Distil the demo's room for so many minutes, and write what was learnt to `file`."""
    from customtex.flow.trial import Trial

    trial = Trial(settings, minutes)
    trial.run()
    yield from (Finding("note", notice) for notice in trial.save(file))
    report = trial.report
    if "peak_memory_gb" in report:
        yield Finding(
            "ok",
            f"step: {report['step_ms']:.0f} ms in {report['peak_memory_gb']:.1f} GB, "
            f"so {report['hours_a_room']:.2f} hours a room",
        )
    for path, cosine in report.get("cosine_with_eager", {}).items():
        if cosine is None:
            yield Finding("note", f"{path}: cannot be used here, so runs go on without it")
        elif cosine > MIN_COSINE:
            yield Finding("ok", f"{path}: the gradient's cosine with the eager one is {cosine:.3f}")
        else:
            yield Finding("gap", f"{path}: changes the gradient (cosine {cosine:.3f}); turn it off")
    if "error" in report:
        yield Finding("gap", f"the trial failed: {report['error']}")
    yield Finding("ok", f"trial: {file} has its figures and pictures, and can be sent to us")


def require_trial_possible(settings: Settings, file: Path) -> None:
    if not _samples(settings):
        raise InputError(f"--trial tries distillation, which preset {settings.preset!r} lacks")
    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"--trial-file {file} must name a file in a folder that exists")


def _try_transfer(settings: Settings) -> Finding:
    from customtex.methods.draft.transfer import run_models

    run_models(TransferConfig.select(settings))
    return Finding("ok", "transfer: SAM, DINOv2 and CLIP run")


def _try_diffusion(settings: Settings, picture: Path) -> list[Finding]:
    from customtex.methods.distill.masked_sample import sample_masked

    sampled = sample_masked(DistillConfig.select(settings))
    notices = save_picture(sampled.sheet, picture)
    notes = [Finding("note", notice) for notice in notices]
    shown = f"sample: {picture} shows two references and their masked sample"
    if sampled.follows_references:
        return [*notes, Finding("ok", f"{shown}; each half is nearer its own reference")]
    advice = "the halves do not follow their references; check ip_adapter"
    return [*notes, Finding("gap", f"{shown}; {advice}")]
