"""Run a whole manifest on Ray."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from customtex.flow.cluster import can_offer_gpu, connected
from customtex.flow.manifest import Manifest, Row
from customtex.flow.pipeline import Outcome, row_tasks
from customtex.flow.progress import Meter
from customtex.flow.store import make_output_folder
from customtex.flow.tables import write_tables
from customtex.flow.task import Task
from customtex.flow.weights import Weights, no_gpu_error, weights_key
from customtex.settings import InputError

TABLES_EVERY = 30
"""Seconds between rewrites of the tables during a run."""


def run_manifest(manifest: Manifest, out: Path) -> dict[str, Outcome]:
    """Raises InputError only before anything has started; after that, a fault fails one row."""
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and not out.is_absolute():
        raise InputError(
            f"--out {out} would be inside the job's temporary working copy; give an absolute path"
        )
    with connected():
        from customtex.flow.scheduler import (
            Scheduler,
        )  # imports ray, which has to wait for `connected`

        weights = _preflight(manifest)
        out = make_output_folder(out)

        def plan(row: Row, outcome: Outcome) -> Iterator[Task]:
            return row_tasks(
                row,
                weights[weights_key(row.settings)],
                out / "cache",
                out / "scenes" / row.id,
                outcome,
            )

        with Meter(len(manifest.rows)) as meter:
            scheduler, written = Scheduler(manifest.rows, plan, meter), time.monotonic()
            try:
                while scheduler.busy:
                    scheduler.poll()
                    if time.monotonic() - written > TABLES_EVERY:
                        write_tables(out, manifest, scheduler.outcomes, scheduler.trace)
                        written = time.monotonic()
            finally:
                scheduler.cancel()
                write_tables(out, manifest, scheduler.outcomes, scheduler.trace)
    return scheduler.outcomes


def _preflight(manifest: Manifest) -> dict[str, Weights]:
    """Weights are checked on a worker, because the driver's machine may have none and need none."""
    import ray

    from customtex.flow.remote import check_weights_on_worker

    if (
        needy := next((row for row in manifest.rows if row.settings.needs_gpu), None)
    ) and not can_offer_gpu():
        raise no_gpu_error(
            needy.settings, "this Ray cluster" if os.environ.get("RAY_ADDRESS") else "this machine"
        )
    distinct = {weights_key(row.settings): row.settings for row in manifest.rows}
    checked = ray.get([check_weights_on_worker.remote(settings) for settings in distinct.values()])
    if faults := dict.fromkeys(str(result) for result in checked if isinstance(result, InputError)):
        raise InputError("\n".join(faults))
    return dict(zip(distinct, checked, strict=True))
