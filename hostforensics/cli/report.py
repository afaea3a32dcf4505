"""`hostforensics report`."""

import os
import sys
from typing import Annotated, Any

from typer import Argument, Option

from hostforensics.cli import common
from hostforensics.util import lean_analysis

EXAMPLES = common.examples(
    {
        "report build.log": "Name the limit behind a program's error.",
        "report run.zip kernel.log -o page.html": "Join a log to a bundle, as one offline page.",
        "report run.zip --from 5m --to 8m": "What ran then, and what grew most?",
        "report build.zip --fit 2G": "How many workers fit in 2 GiB?",
        "report bundles/": "Sum up many hosts.",
    }
)
# Each worker holds one recording in memory.
_MOST_WORKERS = 4
_ASK = "Ask a recording"


def _time(name: str, help: str) -> Any:
    return Option(name, metavar="TIME", help=help, show_default=False, rich_help_panel=_ASK)


def report(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help="A bundle, spool, log, meminfo paste, sos report or vGPU region; - is standard"
            " input.",
        ),
    ],
    *,
    at: Annotated[
        str | None,
        _time(
            "--at",
            "Only this moment: a duration from the start, such as 90s, or a clock time in UTC, such"
            " as 14:03:20.",
        ),
    ] = None,
    start: Annotated[str | None, _time("--from", "Only the stretch from this time on.")] = None,
    end: Annotated[str | None, _time("--to", "Only the stretch up to this time.")] = None,
    fit: Annotated[
        int | None,
        common.parsed(
            common.size, "SIZE", None, _ASK, "Does the job fit this limit, and how many workers do?"
        ),
    ],
    form: common.Format = None,
    output: common.Output = None,
    full: common.Full = False,
    private: common.Private = False,
    host_names: common.HostNames = False,
) -> None:
    """Say which limit ran out, who is to blame and how to fix it.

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
            *inputs,
            private=private,
            host_names=host_names,
            tracker=tracker,
            workers=_workers(),
            at=at,
            start=start,
            end=end,
            fit_bytes=fit,
        )
    formats.write(found, name, path, full)


def _workers() -> int:
    """A report can be read on any system, but only on Linux does a worker end with its parent."""
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS) if sys.platform == "linux" else 1
