"""A progress bar for reading a large input."""

import contextlib
import sys
from collections.abc import Callable, Iterator

# Given an input's name and size, returns what to call with each number of bytes read.
Tracker = Callable[[str, int | None], Callable[[int], None]]
_WORTH_A_BAR_BYTES = 32 << 20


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
        progress.DownloadColumn(binary_units=True),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    )

    def track(name: str, size: int | None) -> Callable[[int], None]:
        task, done = bar.add_task(name, total=size), 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            bar.update(task, completed=done)
            if done >= _WORTH_A_BAR_BYTES or (size or 0) >= _WORTH_A_BAR_BYTES // 8:
                bar.start()

        return advance

    try:
        yield track
    finally:
        if bar.live.is_started:
            bar.stop()
