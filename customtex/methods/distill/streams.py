"""Work that a GPU does beside other work. A UNet pass of one row leaves much of a GPU idle."""

from collections.abc import Callable
from typing import Any

import torch


class SideStream:
    """A branch of a CUDA graph. Outside a capture, work is simply done in its turn.

    Uncaptured, the host could not keep two streams busy. And the step against which a graph is
    checked then has no race of its own.
    """

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def start[T](self, function: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Queue `function` after all work so far. What is returned waits for its result."""
        if self._stream is None or not torch.cuda.is_current_stream_capturing():
            result = function(*arguments)
            return lambda: result
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = function(*arguments)
        done = self._stream.record_event()

        # It holds the arguments, or the main stream could reuse their memory while they are read.
        def wait(held: tuple = arguments) -> T:
            done.wait()
            return result

        return wait
