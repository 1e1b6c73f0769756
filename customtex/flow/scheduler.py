"""Keep rows moving through their tasks on Ray. Ray places the tasks; this decides what is next."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import ray

from customtex.flow.manifest import Row
from customtex.flow.pipeline import Outcome
from customtex.flow.progress import Meter
from customtex.flow.remote import submit
from customtex.flow.task import Attempt, Task, describe

Plan = Callable[[Row, Outcome], Iterator[Task]]


@dataclass
class Flight:
    """A row that has started."""

    row: Row
    tasks: Iterator[Task]
    outcome: Outcome


@dataclass
class Running:
    task: Task
    reference: ray.ObjectRef
    flights: list[Flight] = field(default_factory=list)
    """Rows that need the same output wait for one task."""


class Scheduler:
    def __init__(self, rows: Sequence[Row], plan: Plan, meter: Meter) -> None:
        self.plan, self.meter = plan, meter
        self.waiting = deque(rows)
        self.running: dict[str, Running] = {}
        self.outcomes: dict[str, Outcome] = {}
        self.trace: list[tuple[str, Attempt]] = []

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self.running)

    def poll(self) -> None:
        """Start rows while there is room, and wait briefly for a task to end."""
        resources = ray.cluster_resources()
        while self.waiting and self._has_room(self.waiting[0], resources):
            row, outcome = self.waiting.popleft(), Outcome()
            self._advance(Flight(row, self.plan(row, outcome), outcome))
        keys = {running.reference: key for key, running in self.running.items()}
        for reference in ray.wait(list(keys), timeout=0.5)[0]:
            self._collect(self.running.pop(keys[reference]))
        self.meter.update(
            {
                flight.row.id: (r.task.entry.stage, r.task.progress())
                for r in self.running.values()
                for flight in r.flights
            }
        )

    def cancel(self) -> None:
        for running in self.running.values():
            ray.cancel(running.reference, force=True)

    def _has_room(self, row: Row, resources: dict[str, float]) -> bool:
        """Enough rows to keep every slot fed and make an autoscaler grow; few enough that rows finish."""
        in_flight = sum(len(running.flights) for running in self.running.values())
        return in_flight < 2 * resources.get("GPU" if row.settings.needs_gpu else "CPU", 0) + 2

    def _advance(self, flight: Flight) -> None:
        """Pass over stored outputs, to the first task that has to run or to the row's end."""
        try:
            for task in flight.tasks:
                if not task.entry.is_complete():
                    if task.entry.key not in self.running:
                        self.running[task.entry.key] = Running(task, submit(task))
                    self.running[task.entry.key].flights.append(flight)
                    return
                self.trace.append(
                    (
                        flight.row.id,
                        Attempt(task.entry.stage, "cached", "stored output for the same inputs"),
                    )
                )
        except Exception as error:
            flight.outcome.error = describe(error)
            self.trace.append(
                (flight.row.id, Attempt(flight.outcome.stage, "failed", flight.outcome.error))
            )
        self._finish(flight)

    def _collect(self, running: Running) -> None:
        stage = running.task.entry.stage
        try:
            attempt = ray.get(running.reference)
        except ray.exceptions.RayError as error:
            attempt = Attempt(stage, "failed", describe(error))
        for flight in running.flights:
            self.trace.append((flight.row.id, attempt))
            if attempt.status == "failed":
                flight.outcome.error = attempt.reason
                self._finish(flight)
            else:
                attempt = Attempt(stage, "cached", f"shared with row {running.flights[0].row.id}")
                self._advance(flight)

    def _finish(self, flight: Flight) -> None:
        self.outcomes[flight.row.id] = flight.outcome
        self.meter.finish_row(flight.row.id, flight.outcome.error)
