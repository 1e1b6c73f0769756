"""Measurements of a distillation's step, for `doctor --trial` and the benchmarks."""

import resource
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.profiler import DeviceType, profile

from customtex.methods.distill.guidance import Gradients
from customtex.methods.distill.priors.models import Models
from customtex.methods.distill.schedule import phase_at
from customtex.methods.distill.step import Distiller
from customtex.methods.distill.views import TrainingView


def now(device: torch.device) -> float:
    """The time in seconds, once the device has done all that it was given."""
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_memory_gb(device: torch.device) -> float:
    """Since the last call: what torch has reserved of a GPU, or this process of the host."""
    if device.type == "cuda":
        peak = torch.cuda.max_memory_reserved()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
    return peak / 1e9


def seconds_a_step(
    step: Callable[[TrainingView], None], views: list[TrainingView], device: torch.device
) -> float:
    started = now(device)
    for view in views:
        step(view)
    return (now(device) - started) / len(views)


def milliseconds_by_part(distiller: Distiller, view: TrainingView) -> dict[str, float]:
    """The device's time in each labelled part of one step, forward and backward together."""
    on_gpu = distiller.device.type == "cuda"
    graph = distiller.graph
    if graph:
        graph.release()
    distiller.graph = None  # a graph's parts cannot be told apart
    # A label covers only its own thread, and a GPU's backward pass would have another.
    with torch.autograd.set_multithreading_enabled(False), profile() as profiler:
        distiller.step(view)
        now(distiller.device)
    distiller.graph = graph
    parts: dict[str, float] = defaultdict(float)
    for event in _outermost_labels(profiler.events()):
        microseconds = event.device_time_total if on_gpu else event.cpu_time_total
        parts[event.name] += microseconds / 1000
    return {name: round(milliseconds, 1) for name, milliseconds in parts.items()}


def _outermost_labels(events: Iterable[Any]) -> list[Any]:
    on_host = [event for event in events if event.device_type == DeviceType.CPU]
    return [event for event in on_host if event.is_user_annotation and not event.cpu_parent]


def agreement_with_eager(
    distiller: Distiller, models: Models, view: TrainingView
) -> dict[str, float | None]:
    """For each fast path in use, the cosine of its gradient on the grid with the eager step's.

    Each path is added to those before it. One that has been given up has None.
    """
    config = distiller.config
    field = distiller.field
    graph = distiller.graph
    if graph:
        graph.release()
    fast_lookup = field.fast_lookup
    field.fast_lookup = None
    with _unfused(models):
        eager = _grid_gradient(distiller, view, distiller.guidance)

    def cosine(guidance: Callable[..., Gradients]) -> float:
        gradient = _grid_gradient(distiller, view, guidance)
        return float(torch.dot(gradient / gradient.norm(), eager / eager.norm()))

    cosines: dict[str, float | None] = {}
    if config.fused_kernels and distiller.device.type == "cuda":
        cosines["fused_kernels"] = cosine(distiller.guidance) if models.fused else None
    field.fast_lookup = fast_lookup
    if fast_lookup:
        name = "tinycudann" if config.grid == "tinycudann" else "compile"
        cosines[name] = cosine(distiller.guidance)
    if graph:
        cosine(graph)  # the first call is eager, and captures
        cosines["cuda_graphs"] = None if graph.gave_up else cosine(graph)
    return cosines


@contextmanager
def _unfused(models: Models) -> Iterator[None]:
    if not models.fused:
        yield
        return
    from customtex.methods.distill.fused.blocks import fuse_blocks, unfuse_blocks  # needs Triton

    for network in models.networks:
        unfuse_blocks(network)
    try:
        yield
    finally:
        for network in models.networks:
            fuse_blocks(network)


def _grid_gradient(
    distiller: Distiller, view: TrainingView, guidance: Callable[..., Gradients]
) -> Tensor:
    """From the same noise each time."""
    state = distiller.generator.get_state()
    phase = phase_at(distiller.steps_done, distiller.config)
    image = distiller.render(view)
    gradients = guidance(image, view.conditioning, distiller.draw(phase), phase.sr_weight)
    distiller.generator.set_state(state)
    return torch.autograd.grad(image, distiller.field.grid.table, gradients.image)[0].flatten()
