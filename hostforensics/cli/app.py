"""The `hostforensics` command. Each subcommand imports what it needs only when it runs."""

import sys
from typing import Annotated

import typer

from hostforensics.cli import collect, compare, export, finish, precheck_reap, report
from hostforensics.errors import HostforensicsError
from hostforensics.util.escaping import printable
from hostforensics.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# Whatever follows the command's first word is the command's own, with or without `--`.
app.command(context_settings={"allow_interspersed_args": False})(collect.collect)
app.command()(finish.finish)
app.command()(report.report)
app.command()(compare.compare)
app.command()(export.export)
app.command()(precheck_reap.precheck)
app.command()(precheck_reap.reap)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hostforensics {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Record a Linux host into one zip; say who was killed and who held the memory."""


def main() -> None:
    """Run the command line. An error of the user's gives one line, and exit status 2."""
    try:
        app(prog_name="hostforensics")
    except HostforensicsError as error:
        print(f"hostforensics: error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
