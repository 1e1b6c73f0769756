"""Run rows in this process, without Ray: one for real, or a whole manifest as a rehearsal."""

import gc
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from customtex.flow.manifest import Manifest, id_faults
from customtex.flow.pipeline import Outcome, Pipeline
from customtex.flow.progress import Meter
from customtex.flow.row import Row
from customtex.flow.store import FORMAT, make_output_folder, write_json
from customtex.flow.summary import write_summary
from customtex.flow.tables import SCORES, earlier_rows, write_results
from customtex.flow.task import call_here, run_tasks
from customtex.flow.weights import Weights, check_weights, no_gpu_error, weights_key
from customtex.settings import InputError


def _run_here(row: Row, out: Path, folder: str) -> Outcome:
    """Raises InputError for faults in the inputs that are found before the long work starts."""
    import torch

    gpu = torch.cuda.is_available()
    if row.settings.device == "cuda" and not gpu:
        raise no_gpu_error(row.settings, "this machine")
    weights, out = check_weights(row.settings, gpu=gpu), make_output_folder(out)
    pipeline = Pipeline(row, weights, out / "cache", out / folder)
    outcome = pipeline.outcome
    with Meter(1) as meter:
        for task in pipeline.tasks():
            if task.entry.is_complete():
                continue
            meter.update({row.id: (outcome.stage, None)})
            [attempt] = run_tasks(
                [task], call_here, lambda share: meter.update({row.id: (outcome.stage, share)})
            )
            gc.collect()
            torch.cuda.empty_cache()  # Q-Align's process needs the memory that distillation had
            if attempt.status == "failed":
                if attempt.stage == "prepare":
                    raise InputError(attempt.reason)
                outcome.error = attempt.reason
                break
    return outcome


def texture_scene(row: Row, out: Path) -> Outcome:
    outcome = _run_here(row, out, "")
    if outcome.error is None:
        write_json(
            out / "scores.json", {"format": FORMAT, **outcome.scene, "instances": outcome.instances}
        )
    return outcome


def evaluate_mesh(row: Row, out: Path) -> Outcome:
    """Score another tool's mesh, and add it to the folder's tables."""
    earlier = earlier_rows(out)
    if faults := id_faults(row.id):
        raise InputError(faults[0])
    if any(
        name.casefold() == row.id.casefold() and (preset, name) != ("external", row.id)
        for name, preset in earlier.items()
    ):
        raise InputError(f"{out} already has a row named {row.id!r}; choose another --id")
    outcome = _run_here(row, out, f"scenes/{row.id}")
    write_results(
        out,
        Manifest([row], pa.table({})),
        {row.id: outcome},
        keep=[name for name in earlier if name != row.id],
    )
    write_summary(out, SCORES)
    return outcome


def rehearse(manifest: Manifest, out: Path) -> Iterator[tuple[Row, str, bool]]:
    """Each row, what a run would do with it, and whether that is to fail. Changes nothing."""
    checked: dict[str, tuple[Weights, str]] = {}
    for row in manifest.rows:
        if (key := weights_key(row.settings)) not in checked:
            try:
                checked[key] = (
                    check_weights(row.settings, gpu=row.settings.needs_gpu, download=False),
                    "",
                )
            except InputError as error:
                checked[key] = Weights(), f" ({error})"
        weights, note = checked[key]
        try:
            tasks = Pipeline(row, weights, out / "cache", None).tasks()
            first = next((task.entry.stage for task in tasks if not task.entry.is_complete()), None)
            yield row, f"would run from {first}{note}" if first else "up to date", False
        except InputError as error:
            yield row, f"would fail: {error}", True
