"""The four stages, each a function from stored inputs to stored outputs.

Each imports what it needs when it runs: torch and diffusers take seconds to load, and neither the
driver nor a worker that only unwraps should pay for them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upath import UPath

from customtex.flow.store import write_json
from customtex.references.brief import Brief
from customtex.settings import Settings

if TYPE_CHECKING:
    import numpy as np

PREVIEWS, PREVIEW_SIZE = 4, 512


@dataclass(frozen=True)
class Context:
    out: Path
    scratch: Path
    progress: Callable[[float], None]
    """Takes the share of the stage that is done."""
    on_device: Callable[..., Any]
    """Calls a function with its arguments where the row's device is, holding it only meanwhile."""


def prepare(context: Context, scene: UPath, settings: Settings) -> None:
    from customtex.layout.record import Layout
    from customtex.scene.load import load_scene

    layout = Layout.plan(load_scene(scene), settings)
    layout.save(context.out)
    write_json(context.out / "names.json", layout.scene.names)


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
    from customtex.field.texture import TextureField, compute_dtype
    from customtex.layout.record import Layout

    layout, device = Layout.load(prepared), torch.device(settings.device)
    state = load_file(distilled / "field.safetensors")
    seen = state.pop("seen").to(device)
    field = TextureField(layout.scene, settings, dtype=compute_dtype(settings.precision, device))
    field.load_state_dict(state)
    return bake_texture(field.to(device), layout, seen, settings.texture_size), widen(
        seen
    ).cpu().numpy()


def evaluate(
    context: Context, baked: Path, brief: Brief, settings: Settings, skipped: dict[str, str]
) -> None:
    from customtex.metrics.score import score_scene
    from customtex.metrics.textured import TexturedScene
    from customtex.render.shade import preview

    textured = TexturedScene.load(UPath(baked / "scene.glb"), settings.cameras)
    scene, instances = score_scene(textured, brief, settings, skipped)
    write_json(context.out / "scores.json", {"scene": scene, "instances": instances})
    (context.out / "views").mkdir()
    for number, camera in enumerate(textured.sightlines.overviews(PREVIEWS)):
        image = preview(textured.renderer, camera, textured.texture, PREVIEW_SIZE)
        image.save(context.out / "views" / f"overview-{number}.png", compress_level=3)
