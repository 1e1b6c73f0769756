"""What the commands have in common."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Annotated, Any, NoReturn

import typer

from customtex.errors import InputError

Out = Annotated[
    str, typer.Option(metavar="DIR", help="Output folder or URI. Running into it again resumes.")
]
Preset = Annotated[
    str | None, typer.Option(help="paper (the default) or fast on a GPU; draft or mini on any CPU.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting; see docs/settings.md."),
]


def guarded(function: Callable[..., None]) -> Callable[..., None]:
    """A fault in the call or its inputs is one message, and exit status 2."""

    @wraps(function)
    def command(*arguments: Any, **options: Any) -> None:
        try:
            function(*arguments, **options)
        except InputError as error:
            stop(f"Error: {error}", 2)
        except OSError as error:
            stop(f"Failed: {error}", 1)
        except KeyboardInterrupt:
            stop("Interrupted. The same command resumes.", 130)

    return command


def stop(message: str, status: int) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(status)


def pairs(items: Iterable[str] | None, option: str) -> dict[str, str]:
    found = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        if not (key and equals):
            raise typer.BadParameter(f"{item!r} is not of the form NAME=VALUE", param_hint=option)
        found[key.strip()] = value
    return found


def overrides(preset: str | None, settings: list[str] | None) -> dict[str, str]:
    return pairs(settings, "--set") | ({"preset": preset} if preset else {})
