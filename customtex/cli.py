"""The command line. Commands import what they use, so that --help is instant."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from upath import UPath

    from customtex.flow.doctor import Finding
    from customtex.flow.manifest import Row
    from customtex.flow.pipeline import Outcome

app = typer.Typer(
    help="Texture indoor 3D scenes from one reference picture per object.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[
    str, typer.Option(metavar="DIR", help="Output folder. Running into it again resumes.")
]
Preset = Annotated[
    str | None, typer.Option(help="paper (the default; needs a GPU) or mini (any CPU).")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting; see docs/settings.md."),
]
References = Annotated[
    str | None, typer.Option(metavar="SET", help="A folder of pictures, or a YAML or JSON mapping.")
]
Ref = Annotated[
    list[str] | None, typer.Option(metavar="NAME=IMAGE", help="One reference; wins over the set.")
]


def command(function: Callable[..., None]) -> Callable[..., None]:
    """A fault in the call or its inputs is one message, and exit status 2."""

    @app.command()
    @wraps(function)
    def guarded(*arguments: Any, **options: Any) -> None:
        from customtex.settings import InputError

        try:
            function(*arguments, **options)
        except InputError as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(2) from None

    return guarded


def _pairs(items: Iterable[str] | None, option: str) -> dict[str, str]:
    pairs = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        if not (key and equals):
            raise typer.BadParameter(f"{item!r} is not of the form NAME=VALUE", param_hint=option)
        pairs[key.strip()] = value
    return pairs


def _overrides(preset: str | None, settings: list[str] | None) -> dict[str, str]:
    return _pairs(settings, "--set") | ({"preset": preset} if preset else {})


def _input(text: str) -> "UPath":
    from upath import UPath

    from customtex.references.sets import locate

    return locate(text, UPath(Path.cwd()))


def _output(text: str) -> Path:
    if "://" in (text := text.removeprefix("file://")):
        raise typer.BadParameter("must be a folder on a local or shared disk", param_hint="--out")
    return Path(text).expanduser()


def _row(
    scene: str, references: str | None, ref: list[str] | None, settings: dict[str, str]
) -> "Row":
    from customtex.flow.manifest import Row
    from customtex.references.sets import Reference
    from customtex.settings import resolve_settings

    return Row(
        id=Path(scene).stem,
        scene=_input(scene),
        references=_input(references) if references else None,
        settings=resolve_settings(settings),
        overrides={name: Reference(_input(image)) for name, image in _pairs(ref, "--ref").items()},
    )


def _report(outcome: "Outcome", written: Path) -> None:
    from customtex.flow.tables import SCORES

    if outcome.error is not None:
        typer.echo(f"Failed: {outcome.error}", err=True)
        raise typer.Exit(1)
    for name in SCORES:
        if (value := outcome.scene.get(name)) is not None:
            typer.echo(f"{name}: {value:.3f}")
    typer.echo(f"Wrote {written}")


def _list(findings: "Iterable[Finding]") -> None:
    levels = set()
    for level, text in findings:
        typer.echo(f"{level:>4}  {text}")
        levels.add(level)
    raise typer.Exit(1 if "gap" in levels else 0)


@command
def run(
    manifest: Annotated[
        str, typer.Argument(help="Parquet, CSV or JSON Lines; one row per texturing.")
    ],
    out: Out,
    preset: Preset = None,
    settings: Set = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the manifest and say what would run.")
    ] = False,
) -> None:
    """Texture every row of a manifest on Ray: the cluster at RAY_ADDRESS, or else this machine."""
    from customtex.flow.batch import run_manifest
    from customtex.flow.manifest import read_manifest
    from customtex.flow.single import rehearse

    rows, folder, failed = (
        read_manifest(_input(manifest), _overrides(preset, settings)),
        _output(out),
        0,
    )
    if dry_run:
        for row, verdict, fails in rehearse(rows, folder):
            typer.echo(f"{row.id} ({row.settings.preset}): {verdict}")
            failed += fails
    else:
        failed = sum(outcome.error is not None for outcome in run_manifest(rows, folder).values())
        typer.echo(
            f"{len(rows.rows) - failed} ok, {failed} failed. Results: {folder / 'results.parquet'}"
        )
    raise typer.Exit(1 if failed else 0)


@command
def texture(
    scene: Annotated[str, typer.Argument(help="A GLB, glTF or OBJ file with named objects.")],
    out: Out,
    references: References = None,
    ref: Ref = None,
    preset: Preset = None,
    settings: Set = None,
) -> None:
    """Texture one scene in this process, without Ray."""
    from customtex.flow.single import texture_scene

    outcome = texture_scene(
        _row(scene, references, ref, _overrides(preset, settings)), _output(out)
    )
    if unreferenced := outcome.scene.get("unreferenced"):
        typer.echo(f"Guided by their labels alone: {unreferenced}")
    _report(outcome, _output(out) / "scene.glb")


@command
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
    prompt: Annotated[str | None, typer.Option(help="The text for CLIP-T.")] = None,
    tool: Annotated[str, typer.Option(help="The row's variant.")] = "other",
    row_id: Annotated[
        str | None,
        typer.Option("--id", help="The row's id; by default the tool and the scene's name."),
    ] = None,
    settings: Set = None,
) -> None:
    """Score a textured mesh under the same protocol as a run, into the same table."""
    from customtex.flow.single import evaluate_mesh

    row = _row(
        scene or mesh,
        references,
        ref,
        _pairs(settings, "--set") | ({"prompt": prompt} if prompt else {}),
    )
    row = replace(
        row,
        id=row_id or f"{tool}-{row.id}",
        textured=_input(mesh),
        settings=row.settings.for_tool(tool),
    )
    _report(evaluate_mesh(row, _output(out)), _output(out) / "results.parquet")


@command
def doctor(
    preset: Preset = None,
    settings: Set = None,
    picture: Annotated[Path, typer.Option(help="Where the sampled picture goes.")] = Path(
        "customtex-doctor.png"
    ),
) -> None:
    """Check this machine's GPU, memory, weights and licences, and sample one picture."""
    from customtex.flow.doctor import examine
    from customtex.settings import resolve_settings

    _list(examine(resolve_settings(_overrides(preset, settings)), picture))


@command
def fetch(
    to: Annotated[
        str | None, typer.Option(metavar="URI", help="Also stage them here, for --set weights=URI.")
    ] = None,
    preset: Preset = None,
    settings: Set = None,
) -> None:
    """Download a preset's weights, at their pinned revisions, into the Hugging Face cache."""
    from customtex.flow.doctor import gather_weights
    from customtex.settings import resolve_settings

    _list(
        gather_weights(
            resolve_settings(_overrides(preset, settings)),
            download=True,
            to=_input(to) if to else None,
        )
    )


@command
def demo(out: Out = "runs/demo", settings: Set = None) -> None:
    """Make two procedural rooms and their references, and texture them with the mini preset."""
    from customtex.demo.inputs import write_demo

    run(str(write_demo(_output(out) / "inputs")), out, settings=settings)
