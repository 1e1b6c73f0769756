"""The command line. Commands import what they use, so that --help is instant."""

import atexit
import gc
import sys

import typer

from customtex import tuning
from customtex.cli import export, models, runs, scenes

tuning.let_blas_threads_sleep()
tuning.reuse_freed_memory()
tuning.skip_pydantic_plugins()
tuning.collect_garbage_seldom()


@atexit.register
def _skip_last_collection() -> None:
    """With torch loaded it takes over a second. Without it, Triton prints a page about leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


app = typer.Typer(
    help="Texture indoor 3D scenes from one reference picture per object.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"allow_extra_args": True})(scenes.texture)  # --only takes several
for function in (
    *(scenes.inspect, scenes.evaluate),
    *(runs.manifest, runs.run, runs.demo, runs.status, runs.report, runs.compare, runs.clean),
    export.export,
    *(models.doctor, models.fetch),
):
    app.command()(function)
