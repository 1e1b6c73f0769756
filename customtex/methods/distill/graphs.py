"""A function replayed as a CUDA graph: one launch, where the host would make thousands."""

import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from customtex.errors import is_out_of_memory
from customtex.models.adapters.torch import leaves, map_tensors

MAX_RELATIVE_ERROR = 0.1
"""The kernels are the same, but atomic sums in half precision come out differently each time."""

log = logging.getLogger(__name__)


def relative_error(result: Any, expected: Any) -> float:
    """The largest, over the fields of two tuples of tensors."""
    errors = []
    for field, expected_field in zip(result, expected, strict=True):
        values = torch.cat([tensor.flatten() for tensor in leaves(field)])
        truth = torch.cat([tensor.flatten() for tensor in leaves(expected_field)])
        errors.append((values - truth).norm() / truth.norm().clamp(min=1e-30))
    return float(torch.stack(errors).max())


def signature(arguments: Any) -> Hashable:
    """What a graph is good for: the shapes of the tensors, and the values of all else."""
    return tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves(arguments))


@contextmanager
def _capturing(graph: torch.cuda.CUDAGraph) -> Iterator[None]:
    with (
        # A capture that fails does not leave its own stream, so this one is put back.
        torch.cuda.stream(torch.cuda.current_stream()),
        # Another thread pins the memory of the next views meanwhile, which is harmless.
        torch.cuda.graph(graph, capture_error_mode="thread_local"),
    ):
        yield


class Capture:
    """One CUDA graph, with the tensors that it reads and writes."""

    def __init__(self, function: Callable[..., Any], arguments: tuple) -> None:
        self.inputs = map_tensors(lambda tensor: tensor.detach().clone(), arguments)
        self.graph = torch.cuda.CUDAGraph()
        try:
            with _capturing(self.graph):
                self.outputs = function(*self.inputs)
        except RuntimeError:
            # torch's random generator is now unusable, until some capture has come to its end.
            with _capturing(torch.cuda.CUDAGraph()):
                torch.zeros(1, device="cuda")
            raise

    def replay(self, arguments: tuple) -> Any:
        """The next replay overwrites the result."""
        for target, value in zip(leaves(self.inputs), leaves(arguments), strict=True):
            if isinstance(target, Tensor):
                target.copy_(value.detach())
        self.graph.replay()
        return self.outputs


class Graphed[Result]:
    """Calls a pure function through a CUDA graph, or eagerly if its graph cannot be trusted.

    A graph holds the memory of all its activations, so only the newest is kept.
    """

    def __init__(self, function: Callable[..., Result]) -> None:
        self.function = function
        self.error: float | None = None
        """Of the newest graph, relative to the eager call."""
        self.gave_up = False
        self._capture: Capture | None = None
        self._signature: Hashable = None

    def __call__(self, *arguments: Any) -> Result:
        if self.gave_up:
            return self.function(*arguments)
        if self._capture and signature(arguments) == self._signature:
            return self._capture.replay(arguments)
        self.release()
        # This call also compiles, and chooses kernels, which cannot be done during a capture.
        expected = self.function(*arguments)
        if all(tensor.isfinite().all() for tensor in leaves(expected)):
            self._try_capture(arguments, expected)
        return expected

    def release(self) -> None:
        """Give the graph's memory back."""
        if self._capture:
            self._capture = None
            torch.cuda.empty_cache()

    def _try_capture(self, arguments: tuple, expected: Result) -> None:
        try:
            capture = Capture(self.function, arguments)
            self.error = relative_error(capture.replay(arguments), expected)
        except RuntimeError as error:
            self._give_up("it does not fit in memory" if is_out_of_memory(error) else str(error))
            return
        if self.error <= MAX_RELATIVE_ERROR:
            self._capture = capture
            self._signature = signature(arguments)
        else:
            self._give_up(f"it differs from the eager step by {self.error:.0%}")

    def _give_up(self, reason: str) -> None:
        log.warning("The run goes on without a CUDA graph, and more slowly: %s", reason)
        self.gave_up = True
