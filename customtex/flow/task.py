"""One stage of one row: what to run, and the record of running it."""

import logging
import resource
import socket
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from customtex.flow.stages import Context
from customtex.flow.store import Entry, read_json, write_json
from customtex.settings import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    entry: Entry
    function: Callable[..., None]
    arguments: tuple[Any, ...]
    gpu: Literal["never", "throughout", "on request"] = "never"
    batched: bool = False
    """Its model is slow to load, so it should wait for others like it."""

    def progress(self) -> float | None:
        """The share done, as the running task last wrote it."""
        try:
            return read_json(self.entry.scratch / "progress.json")
        except (OSError, ValueError):
            return None


@dataclass
class Attempt:
    """A line of the trace."""

    stage: str
    status: Literal["done", "cached", "failed"]
    reason: str
    node: str = ""
    gpu_ids: str | None = None
    started: float | None = None
    finished: float | None = None
    peak_memory_mb: float | None = None

    @property
    def seconds(self) -> float:
        return self.finished - self.started if self.started and self.finished else 0.0


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def run_tasks(
    tasks: Sequence[Task],
    on_device: Callable[..., Any],
    on_progress: Callable[[float], None] | None = None,
) -> list[Attempt]:
    """Run them in this process. A failure is returned, so that it ends only its own row."""
    with ExitStack() as stack:
        hold = cache(lambda manager, *arguments: stack.enter_context(manager(*arguments)))
        return [_run(task, on_device, hold, on_progress) for task in tasks]


def _run(
    task: Task,
    on_device: Callable[..., Any],
    hold: Callable[..., Any],
    on_progress: Callable[[float], None] | None,
) -> Attempt:
    entry = task.entry
    attempt = Attempt(
        entry.stage,
        "done",
        "no stored output for these inputs",
        socket.gethostname(),
        started=time.time(),
    )
    with suppress(
        OSError
    ):  # Linux can reset the peak, so a reused worker does not report an earlier task's
        Path("/proc/self/clear_refs").write_text("5")
    try:
        with entry.writing() as out:
            report = on_progress or (
                lambda share: write_json(entry.scratch / "progress.json", share)
            )
            task.function(Context(out, entry.scratch, report, on_device, hold), *task.arguments)
            write_json(out / "task.json", {"seconds": time.time() - (attempt.started or 0)})
    except Exception as error:
        attempt.status, attempt.reason = "failed", describe(error)
        if not isinstance(error, InputError):
            log.error("%s failed:\n%s", entry.stage, traceback.format_exc())
    attempt.finished = time.time()
    attempt.peak_memory_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return attempt


def call_here(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)
