"""Messages on standard error. A closed or broken one is no reason to stop."""

import contextlib
import os

from hostforensics.util.escaping import for_log, printable


def say(text: str) -> None:
    """Print a line of ours."""
    _write(f"hostforensics: {for_log(printable(text))}\n")


def note(lines: str) -> None:
    """Print lines that hold nobody else's text."""
    _write(lines)


def result(text: str) -> None:
    """Print a line of a command's result, on standard output."""
    _write(for_log(printable(text)) + "\n", 1)


def warn(text: str) -> None:
    """Print a warning."""
    say(f"warning: {text}")


def progress(text: str) -> None:
    """Rewrite the progress line, if there is a terminal to show it on."""
    if os.isatty(2):
        # The cursor goes back, so that the next message replaces the line.
        _write(f"\x1b[K{text}\r")


def _write(text: str, fd: int = 2) -> None:
    with contextlib.suppress(OSError):
        os.write(fd, text.encode(errors="backslashreplace"))
