"""Tasks as Ray runs them: what each reserves, and what it may see."""

from collections.abc import Callable
from typing import Any

import ray

from customtex.flow.task import Attempt, Task, call_here, run_tasks
from customtex.flow.weights import Weights, check_weights
from customtex.settings import InputError, Settings

# Left alone, Ray lets a task without a GPU see every card.
ON_CPU: dict[str, Any] = {"num_cpus": 1, "runtime_env": {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}}
# No CPU is reserved, so a GPU never idles behind CPU stages. The worker ends, to free its memory.
ON_GPU: dict[str, Any] = {"num_cpus": 0, "num_gpus": 1, "max_calls": 1}


def _gpu_ids() -> str:
    return ",".join(map(str, ray.get_gpu_ids()))


@ray.remote(**ON_GPU)
def _call_on_gpu(function: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    return function(*arguments), _gpu_ids()


def _run(tasks: list[Task]) -> list[Attempt]:
    gpu_ids = _gpu_ids()

    def borrow_gpu(function: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal gpu_ids
        result, gpu_ids = ray.get(_call_on_gpu.remote(function, *arguments))
        return result

    attempts = run_tasks(tasks, borrow_gpu if tasks[0].gpu == "on request" else call_here)
    for attempt in attempts:
        attempt.gpu_ids = gpu_ids or None
        attempt.node += f"/{ray.get_runtime_context().get_node_id()[:8]}"
    return attempts


_run_on_cpu, _run_on_gpu = ray.remote(**ON_CPU)(_run), ray.remote(**ON_GPU)(_run)


def submit(tasks: list[Task]) -> ray.ObjectRef:
    """Gives an Attempt for each. Ray retries a lost worker three times, from its checkpoint."""
    return (_run_on_gpu if tasks[0].gpu == "throughout" else _run_on_cpu).remote(tasks)


@ray.remote(**ON_CPU)
def check_weights_on_worker(settings: Settings, gpu: bool) -> Weights | InputError:
    try:
        return check_weights(settings, gpu=gpu)
    except InputError as error:
        return error
