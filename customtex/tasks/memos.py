"""The files behind `TaskContext.memo`."""

import io
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from customtex.arrays import DAMAGED, save_arrays
from customtex.files import AnyPath, read_bytes, replacing
from customtex.hashing import content_key


def kept_arrays(
    path: AnyPath, compute: Callable[[], Mapping[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Of the workers on a machine that want them at one moment, one computes and the rest wait."""
    if (arrays := _read(path)) is not None:
        return arrays
    with _turn_to_write(path):
        if (arrays := _read(path)) is None:
            arrays = dict(compute())
            with replacing(path) as partial:
                save_arrays(partial, arrays)
    return arrays


def _read(path: AnyPath) -> dict[str, np.ndarray] | None:
    """None if the file is absent or damaged."""
    try:
        with np.load(io.BytesIO(read_bytes(path))) as stored:
            return dict(stored)
    except DAMAGED:
        return None


@contextmanager
def _turn_to_write(path: AnyPath) -> Iterator[None]:
    """The lock is on this machine, as a bucket has none. It is freed if its holder dies."""
    from filelock import FileLock  # slow to import

    lock = Path(tempfile.gettempdir(), f"customtex-{content_key(location=str(path))}.lock")
    with FileLock(lock):
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)  # at worst, two workers then compute the same arrays
