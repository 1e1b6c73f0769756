"""Run a whole manifest on Ray."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

from customtex.files import BUCKET_CONNECTIONS
from customtex.flow.attempt import describe
from customtex.flow.cache.lease import Lease
from customtex.flow.executors.ray import preflight
from customtex.flow.executors.ray.cluster import connected, is_private
from customtex.flow.executors.ray.scheduler import Scheduler
from customtex.flow.manifest.reader import Manifest
from customtex.flow.manifest.row import Row
from customtex.flow.pipeline import Pipeline
from customtex.flow.progress import ProgressMeter
from customtex.flow.results.outcome import Outcome
from customtex.flow.results.overviews import write_overviews, write_report
from customtex.flow.results.records import RUNNING, UNFINISHED, WAITING, TraceRow
from customtex.flow.results.tables import Tables
from customtex.flow.workspace import Workspace
from customtex.models.availability import Weights, explain_skips

TABLES_EVERY = 10
"""Seconds between rewrites of the tables and the report; more if they take a twentieth of that."""
SHARED_DISK_THREADS = 4
"""Enough that one row can wait for NFS, and few enough not to fight over the interpreter."""

log = logging.getLogger(__name__)


def run_manifest(manifest: Manifest, out: str | Path) -> dict[str, Outcome]:
    """An outcome for each row that has ended. A fault in one row fails only that row."""
    folder = preflight.lasting_path(out)
    preflight.check_output_folder(manifest, folder)
    private = is_private()
    with ExitStack() as stack:

        @cache
        def connect() -> None:
            stack.enter_context(connected())
            stack.enter_context(_terminable())

        if not isinstance(folder, Path):
            threads = BUCKET_CONNECTIONS
            connect()  # now, since starting Ray hides HOME, and its credentials, from other threads
        elif private:
            threads = 1  # Ray is this machine, so it need not start before a job has to run
        else:
            threads = SHARED_DISK_THREADS
            connect()
        weights = preflight.check_models(manifest, here=private)
        with Lease(folder) as lease, ProgressMeter(manifest.rows, lease) as meter:
            if not private:
                preflight.require_shared(lease)
            for line in explain_skips(weights.values()):
                meter.say(line)
            return Driver(manifest, weights, lease, meter, threads, connect).run()


class Driver:
    """Runs the scheduler to its end, and keeps the tables up to date beside it."""

    def __init__(
        self,
        manifest: Manifest,
        weights: dict[str, Weights],
        lease: Lease,
        meter: ProgressMeter,
        threads: int,
        connect: Callable[[], None],
    ) -> None:
        self._manifest = manifest
        self._weights = weights
        self._lease = lease
        self._meter = meter
        self._workspace = Workspace.open(lease.out, manifest.rows)
        self._tables = Tables(lease.out)
        self._scheduler = Scheduler(manifest.rows, self._open_pipeline, meter, threads, connect)
        self._tables_due = time.monotonic() + TABLES_EVERY

    def run(self) -> dict[str, Outcome]:
        scheduler = self._scheduler
        self._snapshot()()
        write_overviews(self._lease.out)  # or, if this run is killed, the last one's would remain
        try:
            self._poll_until_done()
        finally:
            scheduler.close()
            self._snapshot()()
            scheduler.rates.save()
            write_overviews(self._lease.out)
        if scheduler.stopped:
            self._lease.final_state = f"stopped early: {scheduler.stopped}"
            self._meter.say(self._lease.final_state.capitalize())
        return scheduler.outcomes

    def _poll_until_done(self) -> None:
        writing: Future[None] | None = None
        with ThreadPoolExecutor(1) as writer:
            while self._scheduler.busy:
                is_idle = writing is None or writing.done()
                if is_idle and time.monotonic() > self._tables_due:
                    snapshot = self._snapshot(self._scheduler.running_ids)
                    writing = writer.submit(self._write_interim, snapshot)
                self._lease.require_held()
                self._scheduler.poll()

    def _open_pipeline(self, row: Row) -> Pipeline:
        weights = self._weights[row.id]
        return Pipeline(row, weights, self._workspace, self._lease.out / "scenes" / row.id)

    def _snapshot(self, running: Collection[str] = ()) -> Callable[[], None]:
        """A function that writes the tables as they stand now, from any thread."""
        scheduler = self._scheduler
        ended = dict(scheduler.outcomes)
        return partial(self._write, ended, running, scheduler.trace(), scheduler.stopped)

    def _write(
        self,
        ended: dict[str, Outcome],
        running: Collection[str],
        trace: list[TraceRow],
        stopped: str,
    ) -> None:
        self._lease.require_held()
        error = f"{UNFINISHED}: {stopped}" if stopped else UNFINISHED
        outcomes = [
            ended.get(row.id)
            or Outcome.unfinished(row, error, RUNNING if row.id in running else WAITING)
            for row in self._manifest.rows
        ]
        self._tables.write_manifest(outcomes, self._manifest.table, trace)
        self._workspace.digests.save()

    def _write_interim(self, write: Callable[[], None]) -> None:
        started = time.monotonic()
        try:
            write()
            write_report(self._lease.out)
        except Exception as error:  # the work goes on, and the next rewrite may succeed
            log.warning("The tables could not be brought up to date: %s", describe(error))
        self._tables_due = started + max(TABLES_EVERY, 20 * (time.monotonic() - started))


@contextmanager
def _terminable() -> Iterator[None]:
    """`ray job stop` sends SIGTERM. Treated as Ctrl-C, it leaves the tables up to date."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier or signal.SIG_DFL)
