"""The `penlogit` command. Subcommands use lazy imports to keep startup fast."""

import io
import signal
import sys
from typing import Annotated

import typer

from penlogit import __version__
from penlogit.cli import patients, reproduce, simulate
from penlogit.errors import InputError

app = typer.Typer(
    help="Diagnosis by penalized logistic regression.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (reproduce, simulate, patients):
    app.add_typer(module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"penlogit {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Declare the options that precede a subcommand."""


def main() -> None:
    """Run the command line. An InputError or OSError prints one line and exits with status 1."""
    # Raise KeyboardInterrupt on SIGTERM, so that temporary files are removed and workers stop.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may not cover the user's text.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"penlogit: {error}")
