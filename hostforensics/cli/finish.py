"""`hostforensics finish`."""

import os
from typing import Annotated

from typer import Argument, BadParameter, Option

from hostforensics.cli import common
from hostforensics.util import lean_analysis

EXAMPLES = common.examples(
    {
        "finish run.zip": "End `collect --detach -o run.zip`, or seal what a dead recorder left.",
        "finish /var/lib/hostforensics --last 30m": "Cut a bundle from a flight recorder.",
    }
)


def finish(
    target: Annotated[
        str,
        Argument(
            metavar="FILE.zip|DIR",
            help="The bundle that is being recorded, or the folder of --keep.",
        ),
    ],
    last: Annotated[
        float | None,
        Option(
            parser=common.duration,
            metavar="DURATION",
            help="Cut this much from a --keep recorder, and leave it running.",
        ),
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE.zip", help="Put a folder's bundle here.")
    ] = None,
) -> None:
    """Stop a recorder if it still runs, seal its bundle, and print the verdict."""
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
