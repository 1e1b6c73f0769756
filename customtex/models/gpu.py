"""Whether this machine has a GPU that torch can use, and giving its memory back."""

import ctypes
import gc
import sys

from customtex.errors import InputError
from customtex.row_settings import Settings

OLDEST_DRIVER = {12: 525, 13: 580}
"""By the major version of CUDA."""


def driver_cuda_version() -> int | None:
    """The newest major version of CUDA that NVIDIA's driver runs, or None without a driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def has_gpu() -> bool:
    """Asks the driver first: torch takes seconds to import, and a draft does not need it."""
    if driver_cuda_version() is None:
        return False
    import torch

    return torch.cuda.is_available()


def no_gpu_error(settings: Settings, place: str) -> InputError:
    return InputError(
        f"preset {settings.preset!r} needs an NVIDIA GPU, and {place} has none. "
        "Run it where there is one "
        "(RAY_ADDRESS names a cluster; `customtex doctor` checks a machine and its weights), "
        "or use --preset draft, which needs no GPU or weights, "
        "or --preset mini, which runs the method on any CPU with the bundled miniature models."
    )


def no_local_gpu_error(settings: Settings) -> InputError:
    """A machine that has a driver most likely has a GPU too, so this says why it is not seen."""
    if driver_cuda_version() is None:
        return no_gpu_error(settings, "this machine")
    return InputError(f"preset {settings.preset!r} needs an NVIDIA GPU. {why_torch_sees_no_gpu()}")


def why_torch_sees_no_gpu() -> str:
    """The cause and its remedy."""
    import torch

    supported = driver_cuda_version()
    if supported is None:
        return "This machine has no NVIDIA driver; a container needs `--gpus all` to get it."
    if not torch.version.cuda:
        return "This machine has NVIDIA's driver, but torch is a CPU build; install a CUDA build."
    needed = int(torch.version.cuda.partition(".")[0])
    if 0 < supported < needed:
        wanted = f"to {OLDEST_DRIVER[needed]} or later" if needed in OLDEST_DRIVER else "first"
        return (
            f"This machine's driver runs CUDA {supported}, but torch is built for CUDA {needed}. "
            f"Update the driver {wanted}, or install torch's build for CUDA {supported}."
        )
    return "The driver shows torch no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES."


def free_gpu_memory() -> None:
    """torch keeps what its dropped tensors held, where no other process can use it."""
    if torch := sys.modules.get("torch"):
        gc.collect()
        torch.cuda.empty_cache()
