"""Work that a GPU does beside other work. A UNet pass of one row leaves much of a GPU idle."""

from collections.abc import Callable
from typing import Any

import torch


class SideStream:
    """A second queue of a GPU's work. On any other device, work is simply done at once."""

    def __init__(self, device: torch.device, enabled: bool = True) -> None:
        self._stream = torch.cuda.Stream(device) if enabled and device.type == "cuda" else None

    def start[T](self, function: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Queue `function` after all work so far. What is returned waits for its result."""
        if self._stream is None:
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
