"""PyTorch's private names."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only


def map_tensors[Tree](function: Callable[[torch.Tensor], torch.Tensor], tree: Tree) -> Tree:
    """Apply `function` to every tensor in nested tuples, lists and dicts."""
    return tree_map_only(torch.Tensor, function, tree)


def leaves(tree: Any) -> list[Any]:
    """All that is in nested tuples, lists and dicts, in order."""
    return tree_leaves(tree)


def skip_step_if(optimizer: torch.optim.Optimizer, flag: torch.Tensor) -> None:
    """A fused optimiser's next step does nothing if `flag` is 1. GradScaler skips steps so too."""
    optimizer.found_inf = flag  # type: ignore[attr-defined]


def compiler_error() -> type[Exception]:
    """What `torch.compile` raises when it cannot compile."""
    from torch._dynamo.exc import TorchDynamoException  # takes a second to import

    return TorchDynamoException
