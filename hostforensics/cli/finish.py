"""`hostforensics finish`."""

import os

from click import BadParameter, argument, command, option

from hostforensics.cli import common
from hostforensics.util import lean_analysis


@command()
@argument("target", metavar="FILE.zip|DIR")
@option(
    "--last",
    type=common.duration,
    metavar="DURATION",
    help="Cut this much from a --keep recorder, and leave it running.",
)
@option("--output", "-o", metavar="FILE.zip", help="Put a folder's bundle here.")
def finish(target: str, last: float | None, output: str | None) -> None:
    """Stop a recorder if it still runs, seal its bundle, and print the verdict.

    Give it the bundle that is being recorded, or the folder of --keep.
    """
    from hostforensics.bundle.spool import SUFFIX
    from hostforensics.recorder import sealing
    from hostforensics.recorder.flight import cutting

    sealing.wait_for(target)
    if os.path.isdir(target):
        cutting.finish(target, last, output)
    elif last or output:
        raise BadParameter(
            f"--last and -o need the folder of `collect --keep`, and {target} is no folder"
        )
    elif not sealing.finish(target):
        lean_analysis.prepare()
        from hostforensics import api
        from hostforensics.render import formats, terminal

        formats.show(terminal.verdict(api.report(target.removesuffix(SUFFIX))))
        sealing.describe(target.removesuffix(SUFFIX), in_full=True)
