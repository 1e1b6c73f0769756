"""What a running task is given by whoever runs it."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from customtex.errors import InputError
from customtex.files import AnyPath, copy, wait_until_visible
from customtex.heartbeat import heartbeat
from customtex.models.gpu import free_gpu_memory
from customtex.recent import NOTHING_RECENT, Recent
from customtex.tasks.artifact import Artifact
from customtex.tasks.memos import kept_arrays


class ModelCache(ExitStack):
    """Holds one large model from task to task. Asking for another frees the first."""

    _request: tuple[Any, Any] | None = None
    _model: Any = None

    def get[T](self, loader: Callable[[Any], AbstractContextManager[T]], recipe: Any) -> T:
        """What `loader(recipe)` gives on entry."""
        if self._request != (loader, recipe):
            self.close()
            self._model = self.enter_context(loader(recipe))
            self._request = (loader, recipe)
            self.callback(self._forget)
        return self._model

    def _forget(self) -> None:
        self._request = None
        self._model = None
        free_gpu_memory()  # Q-Align's process cannot use what this one has cached


@dataclass(frozen=True)
class TaskContext:
    """A task's folders, and its means to report progress and to reuse work."""

    out: Path
    """For its files."""
    scratch: AnyPath
    """For its checkpoints. It outlives a failed attempt."""
    progress: Callable[[float], None]
    """Takes the share of the task that is done."""
    models: ModelCache
    low_memory: bool
    """Whether to save memory at the cost of time. The output must be the same."""
    memos: AnyPath
    latency_wait: float
    cleanup: ExitStack
    """Closed when the attempt ends."""
    recent: Recent = NOTHING_RECENT
    """What this task kept last time, where one scene is tried again and again."""

    def folder(self, artifact: Artifact[Any]) -> Path:
        """An earlier task's files, on this machine."""
        if not isinstance(artifact.folder, Path):
            local = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
            for name in artifact.files:
                copy(artifact.folder / name, local / name)
                heartbeat()
            return local
        if not wait_until_visible(artifact.folder, artifact.is_whole, self.latency_wait):
            raise InputError(f"a worker cannot see {artifact.folder}; is that shared?")
        return artifact.folder

    def memo(
        self, kind: str, key: str, compute: Callable[[], Mapping[str, np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """Arrays that are computed once for an output folder, whichever rows need them.

        `key` is a `content_key` of all that decides them, the version of the code included.
        """
        path = self.memos / kind / f"{key}.npz"
        return kept_arrays(path, compute)
