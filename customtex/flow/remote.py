"""Tasks as Ray runs them: what each reserves, and what it may see."""

from typing import Any

import ray

from customtex.errors import InputError
from customtex.files import Place, read_json
from customtex.flow.lease import STATUS
from customtex.flow.task import Attempt, Keeper, Task, free_gpu_memory, run_task
from customtex.flow.weights import Weights, check_weights
from customtex.settings import Settings

# Left alone, Ray lets a task without a GPU see every card.
ON_CPU: dict[str, Any] = {"num_cpus": 1, "runtime_env": {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}}


def _run(tasks: list[Task], keep: Keeper) -> list[Attempt]:
    attempts = [run_task(task, keep) for task in tasks]
    for attempt in attempts:
        attempt.gpu_ids = ",".join(map(str, ray.get_gpu_ids())) or None
        attempt.node += f"/{ray.get_runtime_context().get_node_id()[:8]}"
    return attempts


@ray.remote(**ON_CPU, max_retries=0)  # the scheduler retries, because it can ask for more memory
def run_on_cpu(tasks: list[Task]) -> list[Attempt]:
    with Keeper() as keep:
        return _run(tasks, keep)


@ray.remote(num_cpus=0, num_gpus=1)  # with no CPU reserved, a GPU never idles behind CPU tasks
class GpuWorker:
    """Holds a GPU, and the frozen models on it, from one row to the next."""

    def __init__(self) -> None:
        self.keep = Keeper()

    def run(self, tasks: list[Task]) -> list[Attempt]:
        try:
            return _run(tasks, self.keep)
        finally:
            free_gpu_memory()


@ray.remote(**ON_CPU)
def check_weights_on_worker(settings: Settings, gpu: bool) -> Weights | InputError:
    try:
        return check_weights(settings, gpu=gpu)
    except InputError as error:
        return error


@ray.remote(**ON_CPU | {"num_cpus": 0})
def run_seen_in(out: Place) -> str | None:
    try:
        return (read_json(out / STATUS) or {}).get("run")
    except Exception:  # no credentials, no mount: either way it does not see the run
        return None
