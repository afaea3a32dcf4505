"""`hostforensics report`."""

import os
import sys

from click import argument, command

from hostforensics.cli import common
from hostforensics.util import lean_analysis

# Each worker holds one recording in memory.
_MOST_WORKERS = 4


@command()
@argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@common.format_option
@common.output_option
@common.full_option
@common.private_option
@common.host_names_option
def report(
    inputs: tuple[str, ...],
    form: str | None,
    output: str | None,
    full: bool,
    private: bool,
    host_names: bool,
) -> None:
    """Say who was killed, who held the memory, what is unaccounted and what to do.

    An INPUT is a bundle, spool, log, meminfo paste, sos report or vGPU region; - is standard input.

    Inputs are recognised by their content, plain or compressed. A log given beside a bundle is
    joined to it where the two agree. Many bundles, or a folder of them, give one overview.
    """
    lean_analysis.prepare()
    from hostforensics import api
    from hostforensics.inputs import progress
    from hostforensics.render import formats

    name, path = common.destination(form, output, inputs)
    with progress.on_terminal() as tracker:
        found = api.report(
            *inputs, private=private, host_names=host_names, tracker=tracker, workers=_workers()
        )
    formats.write(found, name, path, full)


def _workers() -> int:
    """A report can be read on any system, but only on Linux does a worker end with its parent."""
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS) if sys.platform == "linux" else 1
