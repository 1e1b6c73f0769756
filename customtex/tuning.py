"""Settings under which NumPy's work is quicker, for the processes that are customtex's own."""

import ctypes
import os
import platform

# The numbers of `mallopt`'s parameters.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3

LARGEST_REUSED = 32 * 2**20
"""In bytes. It is the most that glibc allows."""
MOST_KEPT_FREE = 256 * 2**20


def let_blas_threads_sleep() -> None:
    """By default they spin for 0.1 s after each product. Call it before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # as a power of two, in clock cycles


def reuse_freed_memory() -> None:
    """Each result is a new array, and memory that comes fresh from the kernel is slow to touch."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        libc.mallopt(M_TRIM_THRESHOLD, MOST_KEPT_FREE)
