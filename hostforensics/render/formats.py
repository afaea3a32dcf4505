"""A report in the format that was asked for, and where it goes."""

import os
import sys

from hostforensics.errors import HostforensicsError, reason
from hostforensics.records.report import Report
from hostforensics.render import digest, html, json, markdown, terminal
from hostforensics.render.digest import Digest
from hostforensics.util.atomic_files import atomic_write

FORMATS = ("text", "md", "html", "json")


def render(report: Report, format: str = "text", colour: bool = False, full: bool = True) -> str:
    """Return a report as `text`, `md`, `html` or `json`. The first two have a short form."""
    if format not in FORMATS:
        raise HostforensicsError(f"{format!r} is not one of the formats {', '.join(FORMATS)}")
    if format == "text":
        return terminal.render(report, colour, full)
    if format == "md":
        return markdown.render(report, full)
    return html.render(report) if format == "html" else json.render(report)


def write(report: Report | Digest, format: str, path: str | None, full: bool = False) -> None:
    """Write a report to a file, whole or not at all, or else to standard output."""
    colour = path is None and terminal.wants_colour(sys.stdout)
    text = (
        digest.render(report, format, colour)
        if isinstance(report, Digest)
        else render(report, format, colour, full)
    )
    if path is None:
        show(text, for_reading=format == "text")
        return
    with atomic_write(path) as file:
        file.write(text.encode())


def show(text: str, for_reading: bool = True) -> None:
    """Write to standard output: for a reader in the locale's encoding, and otherwise in UTF-8."""
    if sys.stdout is None:
        raise HostforensicsError("cannot write to standard output: it is closed")
    try:
        sys.stdout.buffer.write(
            text.encode(sys.stdout.encoding if for_reading else "utf-8", "backslashreplace")
        )
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would try the rest of the buffer again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise HostforensicsError(f"cannot write to standard output: {reason(error)}") from error
