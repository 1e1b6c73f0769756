"""Commands for the machine and its model weights."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from customtex.cli.options import Preset, Set, guarded, overrides


def _list(findings: Iterable[tuple[str, str]]) -> None:
    """Print them, and end the command if one is a gap."""
    levels = set()
    for level, text in findings:
        typer.echo(f"{level:>4}  {text}")
        levels.add(level)
    if "gap" in levels:
        raise typer.Exit(1)


@guarded
def doctor(
    preset: Preset = None,
    settings: Set = None,
    picture: Annotated[Path, typer.Option(help="Where the sampled picture goes.")] = Path(
        "customtex-doctor.png"
    ),
    trial: Annotated[
        bool, typer.Option("--trial", help="Then texture the demo's room, and measure the step.")
    ] = False,
    trial_minutes: Annotated[float, typer.Option(min=0, help="How long it is distilled.")] = 3,
    trial_file: Annotated[Path, typer.Option(help="Where the trial's report goes.")] = Path(
        "customtex-trial.zip"
    ),
) -> None:
    """Check this machine's GPU, memory, weights and licences, and sample one picture."""
    from customtex.flow.doctor import examine, require_trial_possible, try_on_demo
    from customtex.row_settings import resolve_settings

    chosen = resolve_settings(overrides(preset, settings))
    if trial:
        require_trial_possible(chosen, trial_file)
    _list(examine(chosen, picture))
    if trial:
        _list(try_on_demo(chosen, trial_minutes, trial_file))


@guarded
def fetch(
    to: Annotated[
        str | None, typer.Option(metavar="URI", help="Also stage them here, for --set weights=URI.")
    ] = None,
    preset: Preset = None,
    settings: Set = None,
) -> None:
    """Download a preset's weights, at their pinned revisions, into the Hugging Face cache."""
    from customtex.files import absolute_path
    from customtex.flow.doctor import gather_weights
    from customtex.row_settings import resolve_settings

    chosen = resolve_settings(overrides(preset, settings))
    _list(gather_weights(chosen, download=True, to=absolute_path(to) if to else None))
