"""`hostforensics finish`."""

from typing import Annotated

from typer import Argument


def finish(
    bundle: Annotated[str, Argument(metavar="FILE.zip", help="The bundle that is being recorded.")],
) -> None:
    """Stop a recorder if it still runs, seal its bundle, and print the verdict."""
    from hostforensics.bundle.spool import SUFFIX
    from hostforensics.recorder import sealing

    if not sealing.finish(bundle):
        from hostforensics import api
        from hostforensics.render import output, terminal

        output.show(terminal.verdict(api.analyse(api.load(bundle.removesuffix(SUFFIX)))))
