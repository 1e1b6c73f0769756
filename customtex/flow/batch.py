"""Run a whole manifest on Ray."""

import os
import time
from pathlib import Path

from customtex.flow.cluster import can_offer_gpu, connected
from customtex.flow.manifest import Manifest
from customtex.flow.pipeline import Outcome, Pipeline
from customtex.flow.progress import Meter
from customtex.flow.store import make_output_folder
from customtex.flow.summary import write_summary
from customtex.flow.tables import SCORES, earlier_rows, write_results, write_trace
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

        pipelines = (
            Pipeline(
                row, weights[weights_key(row.settings)], out / "cache", out / "scenes" / row.id
            )
            for row in manifest.rows
        )
        # What `customtex evaluate` added is in no manifest, and would otherwise be lost.
        ids = {row.id for row in manifest.rows}
        keep = [
            name
            for name, preset in earlier_rows(out).items()
            if preset == "external" and name not in ids
        ]
        with Meter(len(manifest.rows)) as meter:
            scheduler, written = Scheduler(pipelines, meter), time.monotonic()

            def write_tables() -> None:
                write_results(out, manifest, scheduler.outcomes, keep)
                write_trace(out, scheduler.trace)

            try:
                while scheduler.busy:
                    scheduler.poll()
                    if time.monotonic() - written > TABLES_EVERY:
                        write_tables()
                        written = time.monotonic()
            finally:
                scheduler.cancel()
                write_tables()
                write_summary(out, SCORES)
    return scheduler.outcomes


def _preflight(manifest: Manifest) -> dict[str, Weights]:
    """Weights are checked on a worker, because the driver's machine may have none and need none."""
    import ray

    from customtex.flow.remote import check_weights_on_worker

    gpu = can_offer_gpu()
    if not gpu and (needy := next((row for row in manifest.rows if row.settings.needs_gpu), None)):
        raise no_gpu_error(
            needy.settings, "this Ray cluster" if os.environ.get("RAY_ADDRESS") else "this machine"
        )
    distinct = {weights_key(row.settings): row.settings for row in manifest.rows}
    checked = ray.get(
        [check_weights_on_worker.remote(settings, gpu) for settings in distinct.values()]
    )
    if faults := dict.fromkeys(str(result) for result in checked if isinstance(result, InputError)):
        raise InputError("\n".join(faults))
    return dict(zip(distinct, checked, strict=True))
