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
    from customtex.flow.pipeline import Outcome
    from customtex.flow.row import Row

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
SceneFile = Annotated[
    str, typer.Argument(help="GLB, glTF, OBJ, PLY or STL; a 3D-FRONT house; a SceneTex folder.")
]
Room = Annotated[str | None, typer.Option(metavar="ID", help="A room of a 3D-FRONT house.")]
Assets = Annotated[str | None, typer.Option(metavar="DIR", help="The 3D-FUTURE folder.")]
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
    scene: str,
    room: str | None,
    assets: str | None,
    references: str | None,
    ref: list[str] | None,
    settings: dict[str, str],
) -> "Row":
    from customtex.flow.row import Row
    from customtex.references.sets import Reference
    from customtex.settings import resolve_settings

    return Row(
        id=room or Path(scene).stem,
        scene=_input(scene),
        room=room,
        assets=_input(assets) if assets else None,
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
    scene: SceneFile,
    out: Out,
    references: References = None,
    ref: Ref = None,
    room: Room = None,
    assets: Assets = None,
    preset: Preset = None,
    settings: Set = None,
) -> None:
    """Texture one scene in this process, without Ray."""
    from customtex.flow.single import texture_scene

    outcome = texture_scene(
        _row(scene, room, assets, references, ref, _overrides(preset, settings)), _output(out)
    )
    if unreferenced := outcome.scene.get("unreferenced"):
        typer.echo(f"Guided by their labels alone: {unreferenced}")
    _report(outcome, _output(out) / "scene.glb")


@command
def inspect(
    scene: SceneFile,
    references: References = None,
    ref: Ref = None,
    room: Room = None,
    assets: Assets = None,
    picture: Annotated[Path, typer.Option(help="Where the labelled picture goes.")] = Path(
        "customtex-inspect.png"
    ),
    settings: Set = None,
) -> None:
    """List a scene's instances, their sizes and their references, and draw them."""
    from customtex.flow.inspection import inspect_scene

    row = _row(scene, room, assets, references, ref, _pairs(settings, "--set"))
    for line in inspect_scene(row, picture):
        typer.echo(line)


@command
def manifest(
    houses: Annotated[str, typer.Argument(help="The folder of 3D-FRONT's JSON files.")],
    assets: Annotated[str, typer.Option(metavar="DIR", help="The 3D-FUTURE folder.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="The manifest, a .parquet file.")],
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="GLOB", help="Only rooms of a type, such as '*bedroom'."),
    ] = None,
    min_furniture: Annotated[int, typer.Option(min=0)] = 1,
    max_furniture: Annotated[int | None, typer.Option(min=0)] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most so many rooms.")] = None,
    references: Annotated[
        list[str] | None, typer.Option(metavar="SET", help="Each room gets a row for each set.")
    ] = None,
) -> None:
    """Scan a 3D-FRONT release into a manifest of its furnished rooms."""
    from customtex.flow.scan import Scanner, scan
    from customtex.settings import InputError

    if (target := _input(out)).suffix.lower() != ".parquet":
        raise InputError("--out must name a .parquet file")
    scanner = Scanner(_input(assets), types or (), min_furniture, max_furniture)
    rows, skipped = scan(_input(houses), scanner, limit, list(map(_input, references or ())))
    target.parent.mkdir(parents=True, exist_ok=True)
    (listing := target.with_suffix(".skipped.parquet")).write_bytes(skipped.to_parquet())
    for reason, count in skipped.reason.str.split(":").str[0].value_counts().items():
        typer.echo(f"Skipped {count}: {reason}")
    if rows.empty:
        raise InputError(f"no room is left; {listing} says why")
    target.write_bytes(rows.to_parquet())
    typer.echo(f"Wrote {len(rows)} rows to {target}, and what was skipped to {listing}")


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
    room: Room = None,
    assets: Assets = None,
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
        room,
        assets,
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
