"""Messages on standard error. A closed or broken one is no reason to stop."""

import contextlib
import functools
import os
import queue
import select
import threading

from hostforensics.util.escaping import for_log, printable

_PATIENCE_SECONDS = 1.0
_waiting: queue.SimpleQueue[str | threading.Event] = queue.SimpleQueue()


def say(text: str) -> None:
    """Print a line of ours."""
    _write(f"hostforensics: {for_log(printable(text))}\n")


@functools.cache
def start_background() -> None:
    """Start the thread that prints for the poll loop, which must not wait for a full pipe."""

    def print_all() -> None:
        while True:
            if isinstance(item := _waiting.get(), str):
                select.select([], [2], [])  # A descriptor that does not block would lose the line.
                say(item)
            else:
                item.set()

    threading.Thread(target=print_all, daemon=True).start()


def say_in_background(text: str) -> None:
    """Like `say`, but return at once."""
    start_background()
    _waiting.put(text)


def wait_for_background() -> None:
    """Give the lines that are still to be printed a moment."""
    if start_background.cache_info().currsize:
        _waiting.put(done := threading.Event())
        done.wait(_PATIENCE_SECONDS)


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
        # It is not wrapped meanwhile, since only one line would be rewritten.
        _write(f"\x1b[K\x1b[?7l{printable(text)}\x1b[?7h\r")


def _write(text: str, fd: int = 2) -> None:
    with contextlib.suppress(OSError):
        os.write(fd, text.encode(errors="backslashreplace"))
