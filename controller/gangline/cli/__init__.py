"""The `gangline` command. Each subcommand imports what it needs only when it runs."""

import gc
import os
import sys

import typer

from gangline.cli import (
    convert,
    dashboard,
    explain,
    manifests,
    plugins,
    queues,
    remove_finalizers,
    replay,
    run,
    simulate,
    snapshot,
    status,
)
from gangline.errors import UserError
from gangline.text import printable

_YOUNG_OBJECTS = 100_000

app = typer.Typer(
    help="A Kubernetes scheduler that starts a group of pods together or not at all.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(status.status)
app.command()(queues.queues)
app.command()(explain.explain)
app.command()(dashboard.dashboard)
app.command()(snapshot.snapshot)
app.command()(simulate.simulate)
app.command(context_settings={"allow_extra_args": True})(replay.replay)
app.command()(convert.convert)
app.command()(manifests.manifests)
app.command()(plugins.plugins)
app.command()(remove_finalizers.remove_finalizers)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gangline {version('gangline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Print the version."
    ),
) -> None:
    pass


def main() -> None:
    # numpy would start a thread for each core of the host, for linear algebra that we never use.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # With the default, the collector would walk the modules and the first lists again and again.
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        app(prog_name="gangline")
    except UserError as error:
        message = "\n".join(map(printable, str(error).split("\n")))
        print(f"error: {message}", file=sys.stderr)
        sys.exit(error.exit_status)
