"""Compiling the hash grid, and going on without that."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

from customtex.methods.distill.field.grid import HashGrid
from customtex.models.adapters.torch import compiler_error

log = logging.getLogger(__name__)


def compiled_lookup(grid: HashGrid) -> Callable[[Tensor], Tensor]:
    """The grid as one kernel, which never stores the indices of its corners."""
    return torch.compile(grid.forward, dynamic=True)


def with_eager_fallback[T](work: Callable[[], T]) -> T:
    """Functions compile when first used. If one cannot, `work` is done again, uncompiled."""
    try:
        return work()
    except compiler_error() as error:
        log.warning("torch.compile failed, so the run goes on uncompiled: %s", error)
        torch.compiler.set_stance("force_eager")
        return work()
