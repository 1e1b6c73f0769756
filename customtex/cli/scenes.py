"""Commands for one scene."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from customtex import tuning
from customtex.cli.options import Out, Preset, Set, guarded, one_set, overrides, pairs, stop
from customtex.redaction import without_secrets

if TYPE_CHECKING:
    from customtex.flow.results.outcome import Outcome

References = Annotated[
    list[str] | None,
    typer.Option(metavar="SET", help="A folder of pictures, or a YAML or JSON mapping."),
]
SceneFile = Annotated[
    str, typer.Argument(help="GLB, glTF, OBJ, PLY or STL; a 3D-FRONT house; a SceneTex folder.")
]
Room = Annotated[str | None, typer.Option(metavar="ID", help="A room of a 3D-FRONT house.")]
Assets = Annotated[str | None, typer.Option(metavar="DIR", help="The 3D-FUTURE folder.")]
Ref = Annotated[
    list[str] | None, typer.Option(metavar="NAME=IMAGE", help="One reference; wins over the set.")
]


def _report(outcome: Outcome, written: str) -> None:
    if outcome.error is not None:
        stop(f"Failed: {outcome.error}", 1)
    for name, value in outcome.result.scores.items():
        typer.echo(f"{name}: {value:.3f}")
    typer.echo(f"Wrote {written}")


@guarded
def texture(
    context: typer.Context,
    scene: SceneFile,
    out: Out,
    references: References = None,
    ref: Ref = None,
    room: Room = None,
    assets: Assets = None,
    earlier: Annotated[
        str | None, typer.Option("--from", metavar="DIR", help="An earlier result of this scene.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="With --from: what is to change.")
    ] = None,
    preset: Preset = None,
    settings: Set = None,
) -> None:
    """Texture one scene in this process, without Ray."""
    tuning.prepare_memory()
    tuning.postpone_numpy_tools()
    tuning.speed_up_zip_checksums()

    from customtex.files import absolute_path
    from customtex.flow.executors.local import texture_scene
    from customtex.flow.manifest.row import Row

    if context.args and not only:
        raise typer.BadParameter(f"unexpected argument {context.args[0]!r}")
    given = overrides(preset, settings)
    pictures = pairs(ref, "--ref")
    only = (only or []) + context.args
    row = Row.from_call(scene, given, one_set(references), pictures, room, assets, earlier, only)
    outcome = texture_scene(row, absolute_path(out))
    if notes := outcome.result.notes:
        typer.echo(f"Note: {notes}")
    if unreferenced := outcome.result.unreferenced:
        typer.echo(f"Guided by their labels alone: {unreferenced}")
    _report(outcome, f"{out}/scene.glb")


@guarded
def inspect(
    scene: SceneFile,
    references: References = None,
    ref: Ref = None,
    room: Room = None,
    assets: Assets = None,
    picture: Annotated[Path, typer.Option(help="Where the labelled picture goes.")] = Path(
        "customtex-inspect.png"
    ),
    write: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Start a YAML set that names every object and part."),
    ] = None,
    settings: Set = None,
) -> None:
    """List a scene's instances, their sizes and their references, and draw them."""
    from customtex.flow.inspection import inspect_scene
    from customtex.flow.manifest.row import Row

    row = Row.from_call(
        scene, pairs(settings, "--set"), one_set(references), pairs(ref, "--ref"), room, assets
    )
    for line in inspect_scene(row, picture, write):
        typer.echo(without_secrets(line))


@guarded
def evaluate(
    mesh: Annotated[
        str, typer.Argument(help="A GLB, glTF or OBJ file that any tool has textured.")
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="Its results table gains a row.")],
    references: References = None,
    ref: Ref = None,
    scene: Annotated[
        str | None,
        typer.Option(
            help="The untextured scene, if the tool merged, renamed or rescaled its objects."
        ),
    ] = None,
    room: Room = None,
    assets: Assets = None,
    prompt: Annotated[str | None, typer.Option(help="The text for CLIP-T.")] = None,
    tool: Annotated[str, typer.Option(help="The row's variant.")] = "other",
    row_id: Annotated[
        str | None,
        typer.Option(
            "--id",
            help="The row's id; by default the tool and the scene's name, numbered if taken.",
        ),
    ] = None,
    settings: Set = None,
) -> None:
    """Score a textured mesh under the same protocol as a run, into the same table."""
    from customtex.files import absolute_path, locate
    from customtex.flow.executors.local import evaluate_mesh
    from customtex.flow.manifest.row import Row

    given = pairs(settings, "--set") | ({"prompt": prompt} if prompt else {})
    row = Row.from_call(
        scene or mesh, given, one_set(references), pairs(ref, "--ref"), room, assets
    )
    row = replace(
        row,
        id=row_id or f"{tool}-{room or row.id}",
        textured=locate(mesh),
        settings=row.settings.for_tool(tool),
    )
    outcome = evaluate_mesh(row, absolute_path(out), id_is_given=bool(row_id))
    _report(outcome, f"row {outcome.result.id} of {out}/results.parquet")
