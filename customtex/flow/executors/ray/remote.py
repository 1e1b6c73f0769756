"""Jobs as Ray runs them: what each reserves, and what it may see."""

import ray

from customtex.flow.attempt import Attempt
from customtex.flow.executors.ray.board import Reporter
from customtex.flow.executors.ray.nodes import ASKING, ON_CPU
from customtex.flow.executors.runner import run_job
from customtex.flow.job import Job
from customtex.heartbeat import listening
from customtex.models.gpu import free_gpu_memory
from customtex.tasks.context import ModelCache
from customtex.tuning import reuse_freed_memory


def run_jobs(jobs: list[Job], models: ModelCache, reporter: Reporter) -> list[Attempt]:
    attempts = []
    with listening(reporter.beat):
        for position, job in enumerate(jobs):
            reporter.begin_job(position)
            attempt = run_job(job, models, reporter.set_share)
            attempt.gpu_ids = ",".join(map(str, ray.get_gpu_ids())) or None
            attempt.node += f"/{ray.get_runtime_context().get_node_id()[:8]}"
            attempts.append(attempt)
    return attempts


@ray.remote(**ON_CPU, max_retries=0)  # the dispatcher retries, because it can ask for more memory
def run_on_cpu(jobs: list[Job], reporter: Reporter) -> list[Attempt]:
    reuse_freed_memory()
    with ModelCache() as models:
        return run_jobs(jobs, models, reporter)


@ray.remote(**ASKING["GPU"])  # with no CPU reserved, a GPU never idles behind CPU tasks
class GpuWorker:
    """Holds a GPU, and the frozen models on it, from one row to the next."""

    def __init__(self) -> None:
        self._models = ModelCache()

    def is_ready(self) -> bool:
        return True

    def run(self, jobs: list[Job], reporter: Reporter) -> list[Attempt]:
        try:
            return run_jobs(jobs, self._models, reporter)
        finally:
            free_gpu_memory()
