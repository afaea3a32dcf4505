"""Option types that several commands share."""

import enum
import os
import re
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from hostforensics.util.escaping import for_log, printable
from hostforensics.util.units import parse_duration, parse_size

_BY_ENDING = {".md": "md", ".markdown": "md", ".html": "html", ".htm": "html", ".json": "json"}


class Format(str, enum.Enum):
    """The forms of a report."""

    text = "text"
    md = "md"
    html = "html"
    json = "json"


FormatOption = Annotated[
    Format | None, typer.Option("--format", help="Default: by the ending of -o, else text.")
]
OutputOption = Annotated[
    str | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
]


FullOption = Annotated[
    bool, typer.Option("--full", help="Show every table and finding, in text and Markdown too.")
]
PrivateOption = Annotated[
    bool,
    typer.Option(
        "--private", help="Give pseudonyms to processes, containers, pods, mounts and tests."
    ),
]
HostNamesOption = Annotated[
    bool,
    typer.Option(
        "--host-names", help="Show the host names in a log or an sos report, and not host-1."
    ),
]


def warn(texts: Iterable[str]) -> None:
    """Print warnings."""
    for text in texts:
        print(f"hostforensics: warning: {for_log(printable(text))}", file=sys.stderr)


def destination(
    form: Format | None, output: str | None, inputs: list[str]
) -> tuple[str, str | None]:
    """Return the format's name, and the file to write or None for standard output."""
    path = None if output == "-" else output
    if (
        path
        and os.path.exists(path)
        and any(os.path.exists(each) and os.path.samefile(each, path) for each in inputs)
    ):
        raise typer.BadParameter(f"{path} is also an input, and would be lost", param_hint="-o")
    return form.value if form else _BY_ENDING.get(
        os.path.splitext(path or "")[1].lower(), "text"
    ), path


def share(text: str | float) -> float:
    """Parse `20%` or `0.2`."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d*)?|\.\d+) ?(%?)", str(text))
    if not match:
        raise typer.BadParameter(f"{text!r} is not a share, such as 20% or 0.2")
    return float(match[1]) / (100 if match[2] else 1)


def pattern(text: str) -> str:
    """Check a regular expression."""
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise typer.BadParameter(f"{text!r} is not a regular expression: {error}") from error


def duration(text: str | float) -> float:
    """Parse a duration option. The default arrives here too."""
    try:
        return parse_duration(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error


def duration_or_zero(text: str | float) -> float:
    """Parse a duration option for which no time at all makes sense."""
    return 0.0 if re.fullmatch(r"0+(\.0*)?(ms|[smhd])?", str(text)) else duration(text)


def size(text: str | int) -> int:
    """Parse a size option."""
    try:
        return parse_size(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
