"""A progress bar for reading a large input, or many."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

# Given a name and a total, returns what to call with each step: bytes, or recordings.
Tracker = Callable[[str, int | None], Callable[[int], None]]
_PATIENCE_SECONDS = 0.1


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
    )

    def track(name: str, total: int | None) -> Callable[[int], None]:
        task, started = bar.add_task(name, total=total), time.monotonic()

        def advance(count: int) -> None:
            bar.advance(task, count)
            if time.monotonic() - started > _PATIENCE_SECONDS:
                bar.start()

        return advance

    try:
        yield track
    finally:
        if bar.live.is_started:
            bar.stop()
