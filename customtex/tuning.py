"""Settings under which the libraries are quicker, for the processes that are customtex's own."""

import ctypes
import gc
import mmap
import os
import platform
from functools import cache
from importlib import import_module
from threading import Thread
from types import ModuleType

# The numbers of `mallopt`'s parameters.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_ARENA_MAX = -8

LARGEST_REUSED = 32 * 2**20
"""In bytes. It is the most that glibc allows."""
MOST_KEPT_FREE = 256 * 2**20
BLOCK = 16 * 2**20
PREPARED_BLOCKS = 14
"""Together they are less than `MOST_KEPT_FREE`, or they would go back to the kernel."""
OBJECTS_IMPORTED = 500_000
"""More than a draft's libraries make. The first collection waits for this many."""
OBJECTS_BETWEEN_COLLECTIONS = 20_000


def let_blas_threads_sleep() -> None:
    """By default they spin for 0.1 s after each product. Call it before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # as a power of two, in clock cycles


def skip_pydantic_plugins() -> None:
    """It looks for them in every installed package. Call it before a model is defined."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def collect_garbage_seldom() -> None:
    """By default, a tenth of the start goes on searching what was imported."""

    def from_now_on(*_: object) -> None:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)

    gc.set_threshold(OBJECTS_IMPORTED)
    gc.callbacks.append(from_now_on)


def reuse_freed_memory() -> None:
    """Each result is a new array, and memory that comes fresh from the kernel is slow to touch."""
    if libc := _glibc():
        libc.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        libc.mallopt(M_TRIM_THRESHOLD, MOST_KEPT_FREE)


@cache
def prepare_memory() -> None:
    """Has a second core touch the memory that a scene will need, while the first one imports."""
    libc = _glibc()
    if libc and (os.process_cpu_count() or 1) > 1:
        libc.mallopt(M_ARENA_MAX, 1)  # otherwise what one thread frees is of no use to the others
        Thread(target=_touch_and_free, args=[libc], daemon=True).start()


def _touch_and_free(libc: ctypes.CDLL) -> None:
    libc.valloc.restype = ctypes.c_void_p
    addresses = [libc.valloc(BLOCK) for _ in range(PREPARED_BLOCKS)]
    blocks = [ctypes.c_void_p(address) for address in addresses if address]
    for block in blocks:
        libc.madvise(block, BLOCK, mmap.MADV_HUGEPAGE)
        ctypes.memset(block, 0, BLOCK)
    for block in blocks:
        libc.free(block)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def speed_up_zip_checksums() -> None:
    """With zlib's, a third of the time to read an `.npz` goes on its checksum."""
    import zipfile

    from isal import isal_zlib

    zipfile.crc32 = isal_zlib.crc32  # type: ignore[attr-defined]


def postpone_numpy_tools() -> None:
    """SciPy asks NumPy for each of its names, which would import these large, unused packages."""
    import numpy as np

    for name in ("f2py", "testing"):
        vars(np).setdefault(name, _imported_on_use(f"numpy.{name}"))


def _imported_on_use(name: str) -> ModuleType:
    stand_in = ModuleType(name)
    vars(stand_in)["__getattr__"] = lambda attribute: getattr(import_module(name), attribute)
    return stand_in
