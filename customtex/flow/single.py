"""Run rows in this process, without Ray: one for real, or a whole manifest as a rehearsal."""

from collections.abc import Iterator
from pathlib import Path

from customtex.flow.manifest import Manifest, Row
from customtex.flow.pipeline import Outcome, row_tasks
from customtex.flow.progress import Meter
from customtex.flow.store import FORMAT, make_output_folder, write_json
from customtex.flow.task import call_here, describe, run_task
from customtex.flow.weights import Weights, check_weights, no_gpu_error, weights_key
from customtex.settings import InputError


def texture_scene(row: Row, out: Path) -> Outcome:
    """Raises InputError for faults that are found before distillation starts."""
    if row.settings.device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise no_gpu_error(row.settings, "this machine")
    weights, outcome = check_weights(row.settings), Outcome()
    out = make_output_folder(out)
    with Meter(1) as meter:
        for task in row_tasks(row, weights, out / "cache", out, outcome):
            if task.entry.is_complete():
                continue
            meter.update({row.id: (outcome.stage, None)})
            attempt = run_task(
                task, call_here, lambda share: meter.update({row.id: (outcome.stage, share)})
            )
            if attempt.status == "failed":
                if attempt.stage == "prepare":
                    raise InputError(attempt.reason)
                outcome.error = attempt.reason
                return outcome
    write_json(
        out / "scores.json", {"format": FORMAT, **outcome.scene, "instances": outcome.instances}
    )
    return outcome


def rehearse(manifest: Manifest, out: Path) -> Iterator[tuple[Row, str, bool]]:
    """Each row, what a run would do with it, and whether that is to fail. Writes nothing to `out`."""
    checked: dict[str, Weights] = {}
    for row in manifest.rows:
        # Without the models' hashes no stored distillation matches, and none could be made either.
        key, note = weights_key(row.settings), ""
        try:
            if key not in checked:
                checked[key] = check_weights(row.settings, download=False)
        except InputError as error:
            note = f" ({error})"
        try:
            tasks = row_tasks(
                row, checked.get(key, Weights({}, {}, {})), out / "cache", None, Outcome()
            )
            first = next((task.entry.stage for task in tasks if not task.entry.is_complete()), None)
            yield row, f"would run from {first}{note}" if first else "up to date", False
        except InputError as error:
            yield row, f"would fail: {describe(error)}", True
