"""The stages, each a function from stored inputs to stored outputs.

Each imports what it needs when it runs: torch and diffusers take seconds to load, and neither the
driver nor a worker that only unwraps should pay for them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from customtex.flow.store import PROVISIONAL, write_json
from customtex.references.brief import Brief
from customtex.scene.load import load
from customtex.scene.source import Source
from customtex.settings import Settings

if TYPE_CHECKING:
    import numpy as np

    from customtex.metrics.score import Scores

PREVIEWS, PREVIEW_SIZE = 4, 512


@dataclass(frozen=True)
class Context:
    out: Path
    scratch: Path
    progress: Callable[[float], None]
    """Takes the share of the stage that is done."""
    on_device: Callable[..., Any]
    """Calls a function with its arguments where the row's device is, holding it only meanwhile."""
    hold: Callable[..., Any]
    """Enters `manager(*arguments)` once for a whole batch of tasks, and gives its value."""


def prepare(context: Context, source: Source, settings: Settings) -> None:
    from customtex.layout.record import Layout

    loaded = load(source)
    Layout.plan(loaded.scene, settings, loaded.sphere, loaded.notes).save(context.out)
    write_json(context.out / "facts.json", loaded.facts())


def list_instances(context: Context, source: Source) -> None:
    """All the preparation that a scene needs if it is only to be scored."""
    write_json(context.out / "facts.json", load(source).facts())


def generate(context: Context, prompts: list[str], settings: Settings) -> None:
    from customtex.references.generate import generate_pictures

    for number, image in enumerate(generate_pictures(prompts, settings)):
        image.save(context.out / f"{number}.png")
        context.progress((number + 1) / len(prompts))


def distill(context: Context, prepared: Path, brief: Brief, settings: Settings) -> None:
    from safetensors.torch import save_file

    from customtex.distill import loop
    from customtex.layout.record import Layout

    distiller = loop.distill(
        Layout.load(prepared), brief, settings, context.scratch / "checkpoint.pt", context.progress
    )
    save_file(
        {**distiller.field.state_dict(), "seen": distiller.seen}, context.out / "field.safetensors"
    )
    skipped = int(distiller.field_optimizer.skipped + distiller.lora_optimizer.skipped)
    write_json(context.out / "summary.json", {"skipped_updates": skipped})


def bake(context: Context, prepared: Path, distilled: Path, settings: Settings) -> None:
    from customtex.bake.export import export_scene
    from customtex.layout.coverage import coverage
    from customtex.layout.record import Layout

    texture, seen = context.on_device(_bake_texels, prepared, distilled, settings)
    scene = Layout.load(prepared).scene
    export_scene(scene, texture, context.out)
    write_json(context.out / "instances.json", coverage(scene, seen, settings.texture_size))


def _bake_texels(
    prepared: Path, distilled: Path, settings: Settings
) -> "tuple[np.ndarray, np.ndarray]":
    import torch
    from safetensors.torch import load_file

    from customtex.bake.texels import bake_texture, widen
    from customtex.field.texture import TextureField
    from customtex.layout.record import Layout
    from customtex.priors.precision import compute_dtype

    layout, device = Layout.load(prepared), torch.device(settings.device)
    state, dtype = (
        load_file(distilled / "field.safetensors"),
        compute_dtype(settings.precision, device),
    )
    seen = state.pop("seen").to(device)
    field = TextureField(layout.scene, settings, dtype=dtype)
    field.load_state_dict(state)
    texture = bake_texture(field.to(device), layout, seen, settings.texture_size)
    if settings.post_sr:
        from customtex.bake.restore import super_resolve

        texture = super_resolve(texture, settings, dtype, device)
    return texture, widen(seen).cpu().numpy()


def evaluate(
    context: Context,
    mesh: Source,
    original: Source | None,
    brief: Brief,
    settings: Settings,
    metrics: list[str],
) -> None:
    import numpy as np

    from customtex.metrics.score import MODULES, score_scene
    from customtex.metrics.subject import Subject
    from customtex.metrics.textured import VIEWS, TexturedScene
    from customtex.render.shade import preview

    textured = TexturedScene.load(
        mesh, settings.cameras, load(original).scene if original else None
    )
    subject = Subject(textured, *brief.pictures(), settings)
    scores = score_scene(subject, [metric for metric in metrics if metric in MODULES])
    scores.scene |= {"scored_views": VIEWS, "scored_references": len(subject.pictures)}
    _save_scores(context, scores)
    np.savez(context.out / "features.npz", allow_pickle=False, **scores.features)
    if set(metrics) - set(MODULES):
        for number, image in enumerate(subject.views):
            image.save(context.out / f"scored-{number}.png", compress_level=1)
    (context.out / "views").mkdir()
    for number, camera in enumerate(textured.sightlines.overviews(PREVIEWS)):
        image = preview(textured.renderer, camera, textured.paint, PREVIEW_SIZE)
        image.save(context.out / "views" / f"overview-{number}.png", compress_level=3)


def judge(context: Context, evaluated: Path, settings: Settings, metrics: list[str]) -> None:
    """The scores that need a large model: Q-Align, on the views that `evaluate` left."""
    from customtex.metrics.qalign import qalign
    from customtex.metrics.score import Scores
    from customtex.metrics.subject import Score
    from customtex.priors.files import model_files

    def score(metric: str) -> Score:
        scorer = context.hold(qalign, model_files("qalign_model", settings)[0])
        return Score({metric: scorer(metric, sorted(evaluated.glob("scored-*.png")))})

    scores = Scores()
    for metric in metrics:
        scores.add(metric, partial(score, metric))
    _save_scores(context, scores)


def _save_scores(context: Context, scores: "Scores") -> None:
    write_json(context.out / "scores.json", {"scene": scores.scene, "instances": scores.instances})
    if scores.failed:
        (context.out / PROVISIONAL).touch()
