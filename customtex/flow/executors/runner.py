"""Run one job in this process, and store its output. Every executor ends here."""

import io
import logging
import resource
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from customtex.files import remove_tree
from customtex.flow.attempt import Attempt
from customtex.flow.cache.store import MEMOS
from customtex.flow.job import Job
from customtex.heartbeat import heartbeat
from customtex.recent import NOTHING_RECENT, Recent
from customtex.tasks.context import ModelCache, TaskContext


def run_job(job: Job, models: ModelCache, on_progress: Callable[[float], None]) -> Attempt:
    """A failure is returned, so that it ends only its own row."""
    started = time.time()
    with suppress(OSError):  # so that a reused worker does not report an earlier task's peak
        Path("/proc/self/clear_refs").write_text("5")
    with _captured_log() as log:
        try:
            _produce(job, models, on_progress)
        except Exception as error:
            attempt = Attempt.failure(job.task, error)
        else:
            attempt = Attempt.of(job.task, "done", job.reason)
    attempt.log = log.getvalue() + attempt.log
    attempt.node = socket.gethostname()
    attempt.started = started
    attempt.finished = time.time()
    attempt.peak_memory_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return attempt


def _produce(job: Job, models: ModelCache, on_progress: Callable[[float], None]) -> None:
    started = time.time()
    entry = job.entry
    for file in job.task.input_files():
        file.require_unchanged()
        heartbeat()

    def progress(share: float) -> None:
        with suppress(Exception):  # the work is worth more than the news of it
            on_progress(share)

    folder = entry.new_folder()
    with ExitStack() as cleanup:
        if isinstance(folder, Path):
            out = folder
            out.mkdir(parents=True)
        else:
            out = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        context = TaskContext(
            out=out,
            scratch=entry.scratch,
            progress=progress,
            models=models,
            low_memory=job.runtime.low_memory or job.ran_out_of_memory,
            memos=entry.cache / MEMOS,
            latency_wait=job.runtime.latency_wait,
            cleanup=cleanup,
            recent=_recent(job),
        )
        try:
            result = job.task.run(context)
            entry.commit(out, folder, result, time.time() - started)
        except BaseException:
            with suppress(Exception):  # `clean` finds what is left
                remove_tree(folder)
            raise
    with suppress(Exception):
        remove_tree(entry.scratch)


def _recent(job: Job) -> Recent:
    """Not in a bucket, from which the work would take longer to fetch than to do."""
    cache = job.entry.cache
    if job.keeps_recent and isinstance(cache, Path):
        return Recent(cache / MEMOS / "recent", job.task.version)
    return NOTHING_RECENT


@contextmanager
def _captured_log() -> Iterator[io.StringIO]:
    """What customtex logs goes to the row's log, and its warnings to the terminal too."""
    text = io.StringIO()
    logger = logging.getLogger("customtex")
    logger.setLevel(logging.INFO)
    handlers = [logging.StreamHandler(text), *filter(None, [logging.lastResort])]
    for handler in handlers:
        logger.addHandler(handler)
    try:
        yield text
    finally:
        for handler in handlers:
            logger.removeHandler(handler)
