"""A progress bar for reading a large input, or many."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

# Given a name and a total, returns what to call with each step: bytes, or recordings.
Tracker = Callable[[str, int | None], Callable[[int], None]]
_REDRAW_SECONDS = 0.1


@contextlib.contextmanager
def on_terminal() -> Iterator[Tracker | None]:
    """Yield a tracker that draws on standard error, or None if that is no terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("Reading"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,  # That would start a thread, and `report` may fork.
    )

    def track(name: str, total: int | None) -> Callable[[int], None]:
        task, due = bar.add_task(name, total=total), time.monotonic() + _REDRAW_SECONDS

        def advance(count: int) -> None:
            nonlocal due
            bar.advance(task, count)
            if time.monotonic() > due:
                due = time.monotonic() + _REDRAW_SECONDS
                bar.start()
                bar.refresh()

        return advance

    try:
        yield track
    finally:
        if bar.live.is_started:
            bar.stop()
