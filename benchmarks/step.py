"""One step of `paper` and of `fast` on full-size networks with random weights, beside a baseline.

python benchmarks/step.py [--size N] [--scene ROOM] [--json] [--set NAME=VALUE] [--only NAME...]

It first checks the device against the CPU, and also times baking and waiting for views.
It writes 9 GB of temporary files, and needs neither Ray nor a network.
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from upath import UPath

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that it runs from a bare checkout

from benchmarks import counts
from benchmarks.plain import PlainDistiller
from customtex.demo import furniture, rooms
from customtex.layout.record import Layout
from customtex.methods.distill import loop, profiling
from customtex.methods.distill.bake.texels import bake_texture
from customtex.methods.distill.guidance import Draws, Noising
from customtex.methods.distill.priors.models import Models
from customtex.methods.distill.regions import RegionPrompts
from customtex.methods.distill.views import TrainingViews
from customtex.methods.distill.weights import ModelRecipe
from customtex.models.precision import compute_dtype
from customtex.references.instances import InstanceReferences
from customtex.references.sets import Reference
from customtex.row_settings import resolve_settings
from customtex.scene.join import join_meshes
from customtex.scene.load import load
from customtex.scene.source import Source
from tests.checkpoints import timing_size, write_checkpoints

CUDA = torch.cuda.is_available()
DEVICE = torch.device("cuda" if CUDA else "cpu")
STEPS = 20 if CUDA else 3
BAKES = (4096, 12_288) if CUDA else (2048, 6144)
CONTENDERS = {
    "baseline": {"preset": "paper", "compile": False},
    "baseline_compiled": {"preset": "paper"},
    "paper_uncompiled": {"preset": "paper", "compile": False},
    "paper": {"preset": "paper"},
    "fast": {"preset": "fast"},
}
ON_A_CPU = ["baseline", "paper", "fast"]

now = partial(profiling.now, DEVICE)
peak_gb = partial(profiling.peak_memory_gb, DEVICE)


def crowded_room():
    parts = list(rooms.living_room().meshes())
    for number in range(30 - len(parts)):
        stool = rooms.place(f"stool_{number}", furniture.table(0.3, 0.3, 0.5))
        shift = number % 6 * 0.6 - 1.5, 0, number // 6 * 0.5 + 0.3
        parts.append(replace(stool, vertices=stool.vertices + shift))
    return join_meshes(parts)


def brief_for(scene, folder):
    rng, references = np.random.default_rng(0), {}
    for number, name in enumerate(scene.names):
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(
            folder / f"{number}.png"
        )
        references[name] = Reference(UPath(folder / f"{number}.png"))
    return InstanceReferences.match(scene.names, references, {})


def check_device(layout, folder):
    """The miniature models' gradient on the field, from the same noise on both devices."""
    gradients = []
    for device in ("cpu", DEVICE.type):
        settings = resolve_settings({"preset": "mini", "device": device, "anneal_start": 0})
        brief, models = brief_for(layout.scene, folder), Models.load(ModelRecipe.for_run(settings))
        distiller, views = loop.set_up(layout, brief, settings, models)
        noise = torch.randn(1, 4, 24, 24, generator=torch.Generator().manual_seed(0))
        noising = Noising(noise.to(device), torch.tensor([700], device=device))
        draws = Draws(torch.zeros_like(noising.noise), noising, noising)
        distiller.draw = lambda _, draws=draws: draws
        distiller.field.grid.table.register_hook(
            lambda g: gradients.append(g.flatten().cpu().clone())
        )
        distiller.step(next(views.stream([0], 0, torch.device(device))))
    cosine = float(torch.cosine_similarity(*gradients, dim=0))
    if not cosine > 0.95:
        sys.exit(f"CUDA's gradient differs from the CPU's: their cosine is {cosine:.3f}")
    return cosine


def measure(name, folder, given):
    layout = Layout.load(folder)
    settings = resolve_settings({"anneal_start": 0}, CONTENDERS[name], given)
    references = brief_for(layout.scene, folder)
    if name.startswith("baseline"):
        distiller = PlainDistiller(layout.scene, settings, DEVICE, compute_dtype("auto", DEVICE))
        regions = RegionPrompts.of(layout.scene, references, settings)
        views = TrainingViews(regions, layout.cameras, 8, settings)
    else:
        models = Models.load(ModelRecipe.for_run(settings))
        distiller, views = loop.set_up(layout, references, settings, models)
    step = distiller.step

    ready = list(views.stream(range(2 * STEPS), 0, DEVICE))
    # Other views than the timed ones, so that work for each new shape is not hidden.
    warm_up = ready[STEPS:] if CUDA else ready[-1:]
    ready = ready[:STEPS]
    figures = {"warm_up_s": len(warm_up) * profiling.seconds_a_step(step, warm_up, DEVICE)}
    if CUDA:
        peak_gb()  # cuDNN's trials of its kernels take whatever memory is free
    figures["s"] = profiling.seconds_a_step(step, ready, DEVICE)
    figures["peak_gb"] = peak_gb()
    if CUDA:
        figures["launches"] = counts.cuda_launches(step, ready[0])
    if name not in ("paper", "fast"):
        return figures

    if name == "paper":
        figures["many_over_3_instances"] = instances_ratio(step, views, ready)
    bakes_here = CUDA or name == "fast"  # on a CPU, `paper` would bake for hours
    if bakes_here:
        figures["waiting_for_views"] = waiting_share(step, views, settings.view_workers)
    figures["distinct_shapes"] = counts.distinct_shapes(distiller, ready + warm_up)
    figures["ms_by_part"] = profiling.milliseconds_by_part(distiller, ready[0])
    figures |= counts.eager_counts(distiller, ready[0])
    if CUDA:
        figures["cosine_with_eager"] = profiling.agreement_with_eager(distiller, models, ready[0])
    if bakes_here:
        figures |= bakes(distiller, layout)
    return figures


def instances_ratio(step, views, many):
    """Against the same views of the scene as three instances, in turns, so that drift cancels."""
    scene, seconds = views.scene, np.zeros(2)
    third = scene.instance * 3 // len(scene.names)
    merged = replace(views.regions, scene=replace(scene, instance=third, part=third))
    few = list(replace(views, regions=merged).stream(range(STEPS), 0, DEVICE))
    for pair in zip(many, few, strict=True):
        for which, view in enumerate(pair):
            start = now()
            step(view)
            seconds[which] += now() - start
    return seconds[0] / seconds[1]


def waiting_share(step, views, workers):
    """Steps with their views, once the workers' head start is used up, against steps without."""
    stream, timed = views.stream(range(3 * STEPS), workers, DEVICE), []
    list(map(step, islice(stream, STEPS)))
    start = now()
    for view in islice(stream, 2 * STEPS):
        step(view)
        timed.append(view)
    middle = now()
    list(map(step, timed))
    return 1 - (now() - middle) / (middle - start)


def bakes(distiller, layout):
    figures, seen = {}, torch.ones_like(distiller.seen)
    for size in BAKES:
        peak_gb()
        resting, start = peak_gb(), now()
        output = bake_texture(distiller.field, layout, seen, size).nbytes / 1e9 * (not CUDA)
        figures[f"bake_{size}"] = {"s": now() - start, "extra_gb": peak_gb() - resting - output}
    return figures


def write_weights(folder):
    with DEVICE:
        return write_checkpoints(folder, timing_size())


def apart(function, *arguments):
    """In a process of its own, which gives its memory back."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=None if CUDA else 128, help="of the render")
    parser.add_argument("--scene", help="by default a generated room of 30 instances")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--set", action="append", default=[], help="a setting, as NAME=VALUE")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS)
    options = parser.parse_args()
    names = options.only or (list(CONTENDERS) if CUDA else ON_A_CPU)
    scene = load(Source(UPath(options.scene))).scene if options.scene else crowded_room()
    report = {
        "device": torch.cuda.get_device_name() if CUDA else "cpu",
        "instances": len(scene.names),
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (layout := Layout.plan(scene, resolve_settings({"views": 200}))).save(folder)
        report["cosine_with_cpu"] = apart(check_device, layout, folder)
        given = apart(write_weights, folder) | {"device": DEVICE.type}
        given |= {"render_size": options.size} if options.size else {}
        given |= {} if CUDA else {"compile": False}
        given |= dict(setting.split("=", 1) for setting in options.set)
        for name in names:
            report[name] = apart(measure, name, folder, given)
            print(
                name,
                json.dumps(report[name]),
                file=sys.stderr if options.json else None,
                flush=True,
            )
    seconds = {f"{name}_s": report[name]["s"] for name in names}
    ratios = {
        f"{name}_speedup": seconds["baseline_s"] / report[name]["s"]
        for name in names
        if "baseline" in names and name != "baseline"
    }
    print(json.dumps(seconds | ratios | (report if options.json else {})))


if __name__ == "__main__":
    main()
