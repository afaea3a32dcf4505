"""Options and their types, which several commands share."""

import os
import re
import sys
from collections.abc import Iterable

import click

from hostforensics.util.escaping import for_log, printable
from hostforensics.util.units import parse_duration, parse_size

_BY_ENDING = {".md": "md", ".markdown": "md", ".html": "html", ".htm": "html", ".json": "json"}

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "md", "html", "json"]),
    help="Default: by the ending of -o, else text.",
)
output_option = click.option(
    "--output", "-o", metavar="FILE", help="Write here, not to standard output."
)
full_option = click.option(
    "--full", is_flag=True, help="Show every table and finding, in text and Markdown too."
)
private_option = click.option(
    "--private",
    is_flag=True,
    help="Give pseudonyms to processes, containers, pods, mounts and tests.",
)
host_names_option = click.option(
    "--host-names",
    is_flag=True,
    help="Show the host names in a log or an sos report, and not host-1.",
)


def warn(texts: Iterable[str]) -> None:
    """Print warnings."""
    for text in texts:
        print(f"hostforensics: warning: {for_log(printable(text))}", file=sys.stderr)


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
        raise click.BadParameter(f"{path} is also an input, and would be lost", param_hint="-o")
    return form or _BY_ENDING.get(os.path.splitext(path or "")[1].lower(), "text"), path


def share(text: str) -> float:
    """Parse `20%` or `0.2`."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d*)?|\.\d+) ?(%?)", text)
    if not match:
        raise click.BadParameter(f"{text!r} is not a share, such as 20% or 0.2")
    return float(match[1]) / (100 if match[2] else 1)


def pattern(text: str) -> str:
    """Check a regular expression."""
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise click.BadParameter(f"{text!r} is not a regular expression: {error}") from error


def duration(text: str) -> float:
    """Parse a duration option."""
    try:
        return parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def duration_or_zero(text: str) -> float:
    """Parse a duration option for which no time at all makes sense."""
    return 0.0 if re.fullmatch(r"0+(\.0*)?(ms|[smhd])?", text) else duration(text)


def size(text: str) -> int:
    """Parse a size option."""
    try:
        return parse_size(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
