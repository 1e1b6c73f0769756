"""How much of a known texture the loop brings back, under a prior that knows the answer.

python -m benchmarks.teacher ROOM REFERENCES OUT [--preset fast] [--start draft] [--varying]
    [--shrink 8] [--vae STABLE_DIFFUSION_FOLDER] [--cameras N] [--name NAME] [--set KEY=VALUE ...]

The answer is the references, laid on the room at their `scale`. The draft has them at another
scale, so its colours are right and its patterns wrong. `--shrink` divides the sides of the views
and of the grid alike. OUT keeps the room's layout, each run's figures and texture, and a picture
and a plot of all its runs.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from upath import UPath

from benchmarks.teacher_prior import Teacher
from benchmarks.teacher_scores import LearningCurve, draw_runs, score
from customtex.layout.record import Layout
from customtex.methods.distill.bake.texels import bake_texture, widen
from customtex.methods.distill.loop import Start
from customtex.methods.distill.plan import ViewPlan
from customtex.methods.distill.priors.autoencoder import Autoencoder
from customtex.methods.distill.priors.diffusion import Diffusion
from customtex.methods.distill.regions import RegionPrompts
from customtex.methods.distill.step import Distiller
from customtex.methods.distill.views import TrainingViews
from customtex.methods.draft.paint import paint
from customtex.methods.draft.plan import plan_draft
from customtex.models.precision import compute_dtype
from customtex.references.instances import InstanceReferences
from customtex.references.sets import read_reference_set
from customtex.row_settings import resolve_settings
from customtex.scene.load import load
from customtex.scene.source import Source
from customtex.settings import MINIATURE

DRAFT_SCALE = 0.6
SMALLEST_ATLAS = 1024
"""In a smaller one, the gaps between a real room's charts leave little for the charts."""


def shrunk(preset, factor, changes):
    """The preset's field, rates and schedule, with as many pixels to a grid cell as it has."""
    full = resolve_settings({"preset": preset})
    sizes = {
        "render_size": full.render_size // factor,
        "grid_finest": full.grid_finest // factor,
        "grid_coarsest": max(2, full.grid_coarsest // factor),
        "anchors": full.anchors // factor**2,
        "atlas_size": max(SMALLEST_ATLAS, full.atlas_size // factor),
    }
    for_teacher = {"share_passes": True, "compile": False, "sr_weight": 0}
    return resolve_settings({"preset": preset, "device": "cpu"}, sizes, for_teacher, changes)


def laid_on(layout, references, factor=1):
    """The texture in which each reference repeats at `factor` times its scale."""
    scaled = {
        name: replace(reference, scale=reference.scale and factor * reference.scale)
        for name, reference in references.items()
    }
    draft = plan_draft(layout, InstanceReferences.match(layout.scene.names, scaled, {}))
    return paint(layout, draft.placement, np.zeros((*layout.texel_faces.shape, 3), np.uint8))


def teach(layout, answer, base, settings, varying=False, vae=None):
    """The baked texture, its seen texels, and the curve along which it was learnt."""
    device = torch.device(settings.device)
    dtype = compute_dtype(settings.precision, device)
    model = Diffusion.load(str(MINIATURE / "base"), None, dtype, device)
    if vae:
        model = replace(model, autoencoder=Autoencoder(vae, dtype, device))
    teacher = Teacher(model, answer, settings.render_size, varying, settings.seed)
    torch.manual_seed(settings.seed)
    field = Start(base).field(layout, settings, device)
    plan = ViewPlan(layout, settings, device)
    distiller = Distiller(field, teacher, None, plan, len(layout.texel_faces), settings)
    unreferenced = InstanceReferences.match(layout.scene.names, {}, {})
    regions = RegionPrompts.of(layout.scene, unreferenced, settings)
    views = TrainingViews(regions, layout.cameras, model.autoencoder.downscale, settings)
    curve = LearningCurve(answer, device)
    watching = field.register_forward_hook(
        lambda _, inputs, colors: curve.add(inputs[0].uv, colors)
    )
    workers = settings.view_workers if device.type == "cuda" else 0
    for view in views.stream(plan.cameras(0), workers, device):
        teacher.look_at(view)
        distiller.step(view)
        plan.update(distiller.steps_done)
    watching.remove()
    texture = bake_texture(field, layout, distiller.seen, len(answer))
    return texture, widen(distiller.seen).cpu().numpy(), curve


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("room", type=UPath)
    parser.add_argument("references", type=UPath)
    parser.add_argument("out", type=Path)
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--start", choices=("grey", "draft"), default="grey")
    parser.add_argument("--varying", action="store_true", help="in phase and lighting")
    parser.add_argument("--shrink", type=int, default=8)
    parser.add_argument("--vae", help="a folder that holds vae/; by default the miniature one")
    parser.add_argument("--cameras", type=int, help="only the first so many, for a slow VAE")
    parser.add_argument("--name", default="run")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    changes = dict(change.split("=", 1) for change in options.set)
    settings = shrunk(options.preset, options.shrink, {"start": options.start, **changes})

    out = options.out
    if not (out / "layout.npz").exists():
        out.mkdir(parents=True, exist_ok=True)
        Layout.plan(load(Source(options.room)).scene, settings).save(out)
    layout = Layout.load(out)
    layout = replace(layout, cameras=layout.cameras[: options.cameras])
    references = read_reference_set(options.references)
    answer = laid_on(layout, references)
    base = laid_on(layout, references, DRAFT_SCALE) if options.start == "draft" else None
    texture, seen, curve = teach(layout, answer, base, settings, options.varying, options.vae)

    figures = score(layout, answer, texture, seen) | curve.figures()
    if base is not None:
        figures["draft"] = score(layout, answer, base, seen)
    print(options.name, json.dumps(figures))
    (out / f"{options.name}.json").write_text(json.dumps(figures))
    Image.fromarray(texture).save(out / f"{options.name}.png")
    draw_runs(layout, answer, out)


if __name__ == "__main__":
    main()
