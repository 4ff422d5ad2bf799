"""The command line. Each command has a file of its own."""

import io
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from labelpair.cli.audit import audit
from labelpair.cli.cv import cv
from labelpair.cli.demo import demo
from labelpair.cli.evaluate import evaluate
from labelpair.cli.inspect import inspect
from labelpair.cli.labels import labels_app
from labelpair.cli.landscape import landscape
from labelpair.cli.pairs import pairs
from labelpair.cli.predict import predict
from labelpair.cli.pretrain import pretrain
from labelpair.cli.serve import serve
from labelpair.cli.suggest import suggest
from labelpair.cli.train import train
from labelpair.terminal import say
from paircore.errors import LabelpairError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    demo,
    inspect,
    pairs,
    train,
    predict,
    landscape,
    evaluate,
    cv,
    serve,
    suggest,
    audit,
    pretrain,
):
    app.command()(command)
app.add_typer(labels_app, name="labels")


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"labelpair {version('labelpair')}")
        raise typer.Exit


@app.callback()
def _root(
    show_version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Sort texts into your own labels from a few examples each."""


def main() -> None:
    # Windows redirects stdout in the local code page, which may lack a label's characters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # So that a kill, like Ctrl-C, clears away unfinished files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="labelpair")
    except LabelpairError as error:
        say(f"Error: {error}", stderr=True)
        sys.exit(2)
