"""`hostforensics report`."""

import os
import sys
from typing import Annotated

from typer import Argument

from hostforensics.cli import common
from hostforensics.util import lean_analysis

EXAMPLES = common.examples(
    {
        "report build.log": "Name the limit behind a program's error.",
        "report run.zip kernel.log -o page.html": "Join a log to a bundle, as one offline page.",
        "report bundles/": "Sum up many hosts.",
    }
)
# Each worker holds one recording in memory.
_MOST_WORKERS = 4


def report(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help="A bundle, spool, log, meminfo paste, sos report or vGPU region; - is standard"
            " input.",
        ),
    ],
    form: common.Format = None,
    output: common.Output = None,
    full: common.Full = False,
    private: common.Private = False,
    host_names: common.HostNames = False,
) -> None:
    """Say who was killed, who held the memory, what is unaccounted and what to do.

    Inputs are recognised by their content, plain or compressed. A log given
    beside a bundle is joined to it where the two agree. Many bundles, or a
    folder of them, give one overview.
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
