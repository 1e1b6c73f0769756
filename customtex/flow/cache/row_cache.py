"""One row's dealings with the cache: what it found, and what had to run and why."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from customtex.errors import InputError
from customtex.files import AnyPath, read_own_json, remove_file, wait_until_visible, write_json
from customtex.flow.attempt import Attempt
from customtex.flow.cache.store import DROPPED, CacheEntry
from customtex.flow.format import FORMAT
from customtex.flow.job import Job
from customtex.settings import RuntimeSettings
from customtex.tasks.artifact import Artifact
from customtex.tasks.base import Steps, Task
from customtex.tasks.prepare import PrepareTask

ROWS = "rows"


class RowRecord(BaseModel):
    """A row's keys, by task. They tell the next run what has changed, and `clean` what to keep."""

    format: int = FORMAT
    latest: dict[str, str]
    """Those that it last asked for."""
    published: dict[str, str]
    """Those of its last success."""

    @classmethod
    def read(cls, path: AnyPath) -> Self | None:
        stored = read_own_json(path)
        try:
            return None if stored is None else cls.model_validate(stored)
        except ValidationError:
            raise InputError(f"{path} was not written by customtex; move it away") from None


class RowCache:
    """Finds a row's tasks in the cache, and turns those that are absent into jobs."""

    def __init__(
        self,
        out: AnyPath,
        row_id: str,
        runtime: RuntimeSettings,
        hold: Callable[[str], None],
        dry_run: bool,
    ) -> None:
        """`hold` is told each key whose intermediates the row may need, before they are read."""
        self.folder = out / "cache"
        self.artifacts: dict[str, Artifact[Any]] = {}
        """Those that the row has required, by task."""
        self.attempts: list[Attempt] = []
        self.current: type[Task[Any]] = PrepareTask
        """The task that the row is at, to which an error belongs."""
        self.job: Job | None = None
        """For the task that was yielded last."""
        self._record_path = self.folder / ROWS / f"{row_id}.json"
        self._runtime = runtime
        self._hold = hold
        self._dry_run = dry_run
        self._keys: dict[str, str] = {}
        self._found: dict[tuple[str, bool], Artifact[Any]] = {}

    @cached_property
    def record(self) -> RowRecord:
        return RowRecord.read(self._record_path) or RowRecord(latest={}, published={})

    def find[Result: BaseModel](
        self, task: Task[Result], intermediates: bool = True
    ) -> Artifact[Result] | None:
        return self._find(CacheEntry(self.folder, task), intermediates)

    def has_begun(self, task: Task[Any]) -> bool:
        entry = CacheEntry(self.folder, task)
        return self.record.latest.get(task.name) == entry.key or bool(self._find(entry, False))

    def require[Result: BaseModel](
        self,
        task: Task[Result],
        intermediates: bool = True,
        borrowed: Artifact[Result] | None = None,
    ) -> Steps[Artifact[Result]]:
        """`borrowed` is an output from another cache, which stands for the task's own."""
        looked_at = time.monotonic()
        entry = CacheEntry(self.folder, task)
        self.current = type(task)
        self._keys[task.name] = entry.key
        if borrowed and borrowed.key == entry.key and not self._dry_run:
            entry.adopt(borrowed)  # or a result that is made from this one would lack it
        artifact = borrowed or self._find(entry, intermediates)
        if artifact and task.is_final(artifact.result):
            self.attempts.append(Attempt.of(task, "cached", "its inputs are unchanged"))
        else:
            task.check()
            earlier_key = self.record.latest.get(task.name)
            reason = "a metric failed" if artifact else entry.why_absent(earlier_key)
            was_published = self.record.published.get(task.name) == entry.key
            if was_published and not artifact:
                reason = DROPPED
            self._save(latest=self.record.latest | self._keys)
            self.job = Job(entry, reason, self._runtime, looked_at)
            yield task
            artifact = wait_until_visible(entry.home, entry.read, self._runtime.latency_wait)
            if artifact is None:
                raise InputError(f"a worker's output is not in {self.folder}; is that shared?")
        self.artifacts[task.name] = artifact
        return artifact

    def discard(self, task: Task[Any]) -> None:
        artifact = self.artifacts.pop(task.name)
        if not self._dry_run:
            for name in task.intermediates:
                remove_file(artifact.folder / name)

    def close(self) -> None:
        """The row has succeeded."""
        self._save(latest=self._keys, published=self._keys)

    def _find[Result: BaseModel](
        self, entry: CacheEntry[Result], intermediates: bool
    ) -> Artifact[Result] | None:
        if entry.task.intermediates:
            self._hold(entry.key)
        question = (entry.key, intermediates)
        if question not in self._found and (artifact := entry.read(intermediates)):
            self._found[question] = artifact
        return self._found.get(question)

    def _save(self, **changes: dict[str, str]) -> None:
        record = self.record.model_copy(update=changes, deep=True)
        if not self._dry_run and record != self.record:
            write_json(self._record_path, record)
            self.record = record
