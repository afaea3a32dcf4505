"""Messages on standard error. A closed or broken one is no reason to stop."""

import contextlib
import os

from hostforensics.plain import printable


def say(text: str) -> None:
    """Print a line of ours."""
    _write(f"hostforensics: {printable(text)}\n")


def warn(text: str) -> None:
    """Print a warning."""
    say(f"warning: {text}")


def progress(text: str) -> None:
    """Rewrite the progress line, if there is a terminal to show it on."""
    if os.isatty(2):
        # The cursor goes back, so that the next message replaces the line.
        _write(f"\x1b[K{text}\r")


def _write(text: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, text.encode(errors="backslashreplace"))
