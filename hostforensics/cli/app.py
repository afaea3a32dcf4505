"""The `hostforensics` command. Each subcommand imports what it needs only when it runs."""

import sys

import click

from hostforensics.cli import collect, compare, export, finish, precheck_reap, report
from hostforensics.errors import HostforensicsError
from hostforensics.util.escaping import printable
from hostforensics.version import __version__


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List them in the order of their use. click would sort them, and cut each sentence."""
        with formatter.section("Commands"):
            formatter.write_dl(
                [(name, (each.help or "").split("\n\n")[0]) for name, each in self.commands.items()]
            )

    def invoke(self, ctx: click.Context) -> object:
        """After Ctrl-C, click would exit with status 1, which here means that a check said no."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(
    cls=_Commands,
    commands=[
        collect.collect,
        finish.finish,
        report.report,
        compare.compare,
        export.export,
        precheck_reap.precheck,
        precheck_reap.reap,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Record a Linux host into one zip; say who was killed and who held the memory."""


def main() -> None:
    """Run the command line. An error of the user's gives one line, and exit status 2."""
    try:
        app(prog_name="hostforensics")
    except HostforensicsError as error:
        print(f"hostforensics: error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
