"""Options and their types, which several commands share."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from hostforensics.util.escaping import for_log, printable
from hostforensics.util.units import parse_duration, parse_size

_BY_ENDING = {".md": "md", ".markdown": "md", ".html": "html", ".htm": "html", ".json": "json"}
OUTPUT, PRIVACY = "Output", "Privacy"

Format = Annotated[
    Literal["text", "md", "html", "json"] | None,
    Option("--format", help="Default: by the ending of -o, else text.", rich_help_panel=OUTPUT),
]
Output = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write here, not to standard output.",
        rich_help_panel=OUTPUT,
    ),
]
Full = Annotated[
    bool,
    Option(
        "--full",
        help="Show every table and finding, in text and Markdown too.",
        rich_help_panel=OUTPUT,
    ),
]
Private = Annotated[
    bool,
    Option(
        "--private",
        help="Give pseudonyms to processes, containers, pods, mounts and tests. They differ from"
        " run to run, unless HOSTFORENSICS_SALT is set.",
        rich_help_panel=PRIVACY,
    ),
]
HostNames = Annotated[
    bool,
    Option(
        "--host-names",
        help="Show the host names in a log or an sos report, and not host-1.",
        rich_help_panel=PRIVACY,
    ),
]


def examples(purposes: Mapping[str, str]) -> str:
    """Return the end of a help text, from command lines and what each is for."""
    shown = (f"[dim]# {why}[/]\nhostforensics {line}" for line, why in purposes.items())
    return "\n\n".join(["[bold]Examples[/]", *shown])


def parsed(
    parser: Callable[[str], object], metavar: str, default: str | None, group: str, help: str
) -> Any:
    """Return an option whose value, like its default, is written with a unit."""
    return Option(
        parser=parser,
        metavar=metavar,
        default_factory=lambda: default,
        show_default=False,
        help=f"{help} Default: {default}." if default else help,
        rich_help_panel=group,
    )


def warn(texts: Iterable[str]) -> None:
    """Print warnings."""
    for text in texts:
        print(f"hostforensics: warning: {for_log(printable(text))}", file=sys.stderr)


def print_error(text: str) -> None:
    """Print the one line that goes with exit status 2."""
    print(f"hostforensics: error: {for_log(printable(text))}", file=sys.stderr)


def destination(
    form: str | None, output: str | None, inputs: Iterable[str]
) -> tuple[str, str | None]:
    """Return the format's name, and the file to write or None for standard output."""
    path = None if output == "-" else output
    if (
        path
        and os.path.exists(path)
        and any(os.path.exists(each) and os.path.samefile(each, path) for each in inputs)
    ):
        raise BadParameter(f"{path} is also an input, and would be lost", param_hint="-o")
    return form or _BY_ENDING.get(os.path.splitext(path or "")[1].lower(), "text"), path


def share(text: str) -> float:
    """Parse `20%` or `0.2`."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d*)?|\.\d+) ?(%?)", text)
    if not match:
        raise BadParameter(f"{text!r} is not a share, such as 20% or 0.2")
    return float(match[1]) / (100 if match[2] else 1)


def count(text: str) -> int:
    """Parse a whole number above zero."""
    if not (text.isdecimal() and len(text) < 19 and int(text)):
        raise BadParameter(f"{text!r} is not a whole number above zero")
    return int(text)


def pattern(text: str) -> str:
    """Check a regular expression."""
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise BadParameter(f"{text!r} is not a regular expression: {error}") from error


def duration(text: str, allows_zero: bool = False) -> float:
    """Parse a duration option."""
    try:
        return parse_duration(text, allows_zero)
    except ValueError as error:
        raise BadParameter(str(error)) from error


def duration_or_zero(text: str) -> float:
    """Parse a duration option for which no time at all makes sense."""
    return duration(text, allows_zero=True)


def size(text: str) -> int:
    """Parse a size option."""
    try:
        return parse_size(text)
    except ValueError as error:
        raise BadParameter(str(error)) from error
