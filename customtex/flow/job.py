"""A task that has to run, with where its output goes and how often it may be tried."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, Self

from customtex.flow.attempt import Attempt
from customtex.flow.cache.store import CacheEntry
from customtex.settings import RuntimeSettings
from customtex.tasks.base import Task


@dataclass(frozen=True)
class Job:
    """What a row asks of an executor."""

    entry: CacheEntry[Any]
    reason: str
    runtime: RuntimeSettings
    looked_at: float = field(default_factory=time.monotonic)
    """When its row began to look for the output in the cache."""
    attempt_number: int = 1
    ran_out_of_memory: bool = False
    """Whether an earlier attempt did."""
    keeps_recent: bool = False
    """Whether its folder holds one scene, so that the next run can use much of this one's work."""

    @property
    def task(self) -> Task[Any]:
        return self.entry.task

    def retry(self, last: Attempt) -> Self | None:
        """The next attempt, if one may end otherwise. Bad input is not tried twice."""
        if self.attempt_number > self.runtime.retries:
            return None
        ran_out = self.ran_out_of_memory
        if last.fault == "memory" and not ran_out:
            ran_out = True
        elif last.fault not in ("lost", "stalled"):
            return None
        number = self.attempt_number + 1
        reason = f"attempt {number}"
        if ran_out:
            reason += ", with less memory"
        return replace(self, reason=reason, attempt_number=number, ran_out_of_memory=ran_out)
