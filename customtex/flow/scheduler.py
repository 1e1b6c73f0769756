"""Keep rows moving through their tasks on Ray. Ray places the tasks; this decides what is next."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import ray

from customtex.flow.pipeline import Outcome, Pipeline
from customtex.flow.progress import Meter
from customtex.flow.remote import submit
from customtex.flow.task import Attempt, Task, describe

BATCH_SIZE, BATCH_WAIT = 64, 600
"""A batch goes when it is so large, when it has waited so many seconds, or at the end."""


@dataclass
class Wanted:
    """A task, and the rows that wait for its output."""

    task: Task
    rows: list[tuple[Pipeline, Iterator[Task]]] = field(default_factory=list)
    since: float = field(default_factory=time.monotonic)


class Scheduler:
    def __init__(self, pipelines: Iterable[Pipeline], meter: Meter) -> None:
        self.meter = meter
        self.waiting = deque(pipelines)
        self.wanted: dict[str, Wanted] = {}
        self.held: list[Wanted] = []
        self.running: dict[ray.ObjectRef, list[Wanted]] = {}
        self.outcomes: dict[str, Outcome] = {}
        self.trace: list[tuple[str, Attempt]] = []

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self.wanted)

    def poll(self) -> None:
        """Start rows while there is room, and wait briefly for a task to end."""
        resources = ray.cluster_resources()
        while self.waiting and self._has_room(self.waiting[0], resources):
            pipeline = self.waiting.popleft()
            self._advance(pipeline, pipeline.tasks())
        if self.held and (
            len(self.held) >= BATCH_SIZE
            or time.monotonic() - self.held[0].since > BATCH_WAIT
            or not self.running
        ):
            self._submit(self.held)
            self.held = []
        for reference in ray.wait(list(self.running), timeout=0.5)[0]:
            self._collect(reference)
        self.meter.update(
            {
                p.row.id: (w.task.entry.stage, w.task.progress())
                for w in self.wanted.values()
                for p, _ in w.rows
            }
        )

    def cancel(self) -> None:
        for reference in self.running:
            ray.cancel(reference, force=True)

    def _has_room(self, pipeline: Pipeline, resources: dict[str, float]) -> bool:
        """Enough rows to feed every slot and grow an autoscaler; few enough that rows finish."""
        slots = resources.get("GPU" if pipeline.settings.needs_gpu else "CPU", 0)
        return sum(len(w.rows) for w in self.wanted.values() if not w.task.batched) < 2 * slots + 2

    def _submit(self, batch: list[Wanted]) -> None:
        self.running[submit([wanted.task for wanted in batch])] = batch

    def _advance(self, pipeline: Pipeline, tasks: Iterator[Task]) -> None:
        """Pass over stored outputs, to the first task that has to run or to the row's end."""
        try:
            for task in tasks:
                if not task.entry.is_complete():
                    return self._want(task).rows.append((pipeline, tasks))
                self.trace.append(
                    (
                        pipeline.row.id,
                        Attempt(task.entry.stage, "cached", "stored output for the same inputs"),
                    )
                )
        except Exception as error:
            pipeline.outcome.error = describe(error)
            self.trace.append(
                (pipeline.row.id, Attempt(pipeline.outcome.stage, "failed", describe(error)))
            )
        self._finish(pipeline)

    def _want(self, task: Task) -> Wanted:
        if task.entry.key not in self.wanted:
            wanted = self.wanted[task.entry.key] = Wanted(task)
            if task.batched:
                self.held.append(wanted)
            else:
                self._submit([wanted])
        return self.wanted[task.entry.key]

    def _collect(self, reference: ray.ObjectRef) -> None:
        batch = self.running.pop(reference)
        try:
            attempts = ray.get(reference)
        except ray.exceptions.RayError as error:
            attempts = [
                Attempt(wanted.task.entry.stage, "failed", describe(error)) for wanted in batch
            ]
        for wanted, attempt in zip(batch, attempts, strict=True):
            del self.wanted[wanted.task.entry.key]
            for pipeline, tasks in wanted.rows:
                self.trace.append((pipeline.row.id, attempt))
                if attempt.status == "failed":
                    pipeline.outcome.error = attempt.reason
                    self._finish(pipeline)
                else:
                    attempt = Attempt(
                        attempt.stage, "cached", f"shared with row {wanted.rows[0][0].row.id}"
                    )
                    self._advance(pipeline, tasks)

    def _finish(self, pipeline: Pipeline) -> None:
        self.outcomes[pipeline.row.id] = pipeline.outcome
        self.meter.finish_row(pipeline.row.id, pipeline.outcome.error)
