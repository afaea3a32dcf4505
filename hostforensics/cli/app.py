"""The `hostforensics` command. Each subcommand imports what it needs only when it runs."""

import signal
import sys
from typing import Annotated, NoReturn

import typer

from hostforensics.cli import collect, common, compare, export, finish, precheck_reap, report
from hostforensics.errors import HostforensicsError
from hostforensics.util.signal_exit import die_of
from hostforensics.version import __version__

# What typer returns after Ctrl-C.
_INTERRUPTED = 128 + signal.SIGINT

app = typer.Typer(
    name="hostforensics",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=common.examples(
        {
            "report build.log": "Which limit does this error mean?",
            "collect -- make test": "Who was killed, and who held the memory?",
            "collect --help": "Show a command's options.",
        }
    ),
)
_RECORD, _EXPLAIN, _GATE = "Record", "Explain", "Guard a shared runner"
app.command(
    rich_help_panel=_RECORD,
    epilog=collect.EXAMPLES,
    # Whatever follows the command's first word is the command's own, with or without `--`.
    context_settings={"allow_interspersed_args": False},
)(collect.collect)
app.command(rich_help_panel=_RECORD, epilog=finish.EXAMPLES)(finish.finish)
app.command(rich_help_panel=_EXPLAIN, epilog=report.EXAMPLES)(report.report)
app.command(rich_help_panel=_EXPLAIN, epilog=compare.EXAMPLES)(compare.compare)
app.command(rich_help_panel=_EXPLAIN, epilog=export.EXAMPLES)(export.export)
app.command(rich_help_panel=_GATE, epilog=precheck_reap.PRECHECK_EXAMPLES)(precheck_reap.precheck)
app.command(rich_help_panel=_GATE, epilog=precheck_reap.REAP_EXAMPLES)(precheck_reap.reap)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"hostforensics {__version__}")
        raise typer.Exit


@app.callback(no_args_is_help=True)
def _top(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Record a Linux host into one zip; say who was killed and who held the memory."""


def main() -> NoReturn:
    """Run the command line. An error of the user's gives one line, and exit status 2."""
    try:
        # Left to itself, typer would draw a box around an error, and break its lines.
        status = app(prog_name="hostforensics", standalone_mode=False)
    except typer.TyperException as error:
        _refuse(error.format_message())
    except HostforensicsError as error:
        _refuse(str(error))
    if status == _INTERRUPTED:
        die_of(signal.SIGINT)
    sys.exit(status)


def _refuse(message: str) -> NoReturn:
    if message:  # There is none after the help that a bare `hostforensics` prints.
        common.print_error(message)
    sys.exit(2)
