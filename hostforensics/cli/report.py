"""`hostforensics report`."""

import enum
import os
from typing import Annotated

from typer import Argument, BadParameter, Option


class Format(str, enum.Enum):
    """The forms of a report."""

    text = "text"
    md = "md"
    html = "html"
    json = "json"


_BY_ENDING = {".md": "md", ".markdown": "md", ".html": "html", ".htm": "html", ".json": "json"}


def report(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help=(
                "A bundle, spool, log, meminfo paste, sos report or vGPU region; - is standard"
                " input."
            ),
        ),
    ],
    form: Annotated[
        Format | None, Option("--format", help="Default: by the ending of -o, else text.")
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
) -> None:
    """Say who was killed, who held the memory, what is unaccounted and what to do.

    Inputs are recognised by their content, plain or compressed. A log given beside a bundle is
    joined to it where the two agree.
    """
    from hostforensics import api
    from hostforensics.inputs import progress
    from hostforensics.render import output as destination

    if output == "-":
        output = None
    if (
        output
        and os.path.exists(output)
        and any(os.path.exists(each) and os.path.samefile(each, output) for each in inputs)
    ):
        raise BadParameter(f"{output} is also an input, and would be lost", param_hint="-o")
    name = form.value if form else _BY_ENDING.get(os.path.splitext(output or "")[1].lower(), "text")
    with progress.on_terminal() as tracker:
        recording = api.load(*inputs, tracker=tracker)
    destination.write(api.analyse(recording), name, output)
