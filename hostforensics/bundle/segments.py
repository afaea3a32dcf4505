"""A flight recorder's folder: a ring of spools, and the bundles that were cut from it.

Each start of the recorder is a run. Each of a run's segments is a spool that stands alone.
"""

import contextlib
import itertools
import os
import re
import time
from typing import NamedTuple

from hostforensics.bundle.spool import SEGMENTS

_SEGMENT = re.compile(r"(\d+)-(\d+)\.spool")
# A bundle with any other word in its name was renamed by somebody who wants to keep it.
_REASONS = "oom-kill|eviction|gpu-fault|pressure|leak|heap-full|abrupt-end|reboot|stopped|cut"
_BUNDLE = re.compile(rf"hostforensics-\d{{8}}-\d{{6}}Z-({_REASONS})(?:-\d+)?\.zip")
_DRAFT = re.compile(r"\.hostforensics-[0-9a-f]+-\d+")


class Segment(NamedTuple):
    """`start` is in seconds since its run began."""

    run: int
    start: float
    path: str


class Folder:
    """Only files with the names that it gives are ever removed."""

    def __init__(self, path: str) -> None:
        self.path, self.ring = path, os.path.join(path, SEGMENTS)
        self.lock = os.path.join(self.ring, "lock")

    def segments(self, run: int | None = None) -> list[Segment]:
        """Return the segments of one run, or of all, oldest first."""
        found = (
            Segment(int(match[1]), int(match[2]) / 1000, os.path.join(self.ring, match[0]))
            for match in filter(None, map(_SEGMENT.fullmatch, os.listdir(self.ring)))
        )
        return sorted(each for each in found if run in (None, each.run))

    def runs(self) -> list[int]:
        """Return the runs that have a segment, oldest first."""
        return sorted({each.run for each in self.segments()})

    def create(self, run: int, start: float) -> tuple[str, int]:
        """Return the path and the descriptor of a new segment."""
        path = os.path.join(self.ring, f"{run:06}-{int(start * 1000):012}.spool")
        return path, os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o666)

    def trim_segments(self, run: int, needed_from: float, most_bytes: int) -> None:
        """Remove a run's segments that end before a time, then the oldest of all, as needed."""
        for each, following in itertools.pairwise(self.segments(run)):
            if following.start <= needed_from:
                _remove(each.path)
        _trim([each.path for each in self.segments()], most_bytes)

    def forget(self, run: int) -> None:
        """Remove a run's segments."""
        for each in self.segments(run):
            _remove(each.path)

    def new_bundle(self, unix_seconds: float, reason: str) -> str:
        """Return a name for a bundle that no file has."""
        date = time.strftime("%Y%m%d-%H%M%SZ", time.gmtime(unix_seconds))
        stem = os.path.join(self.path, f"hostforensics-{date}-{reason}")
        names = itertools.chain([f"{stem}.zip"], (f"{stem}-{n}.zip" for n in itertools.count(2)))
        return next(name for name in names if not os.path.lexists(name))

    def trim_bundles(self, most_bytes: int, spared: str) -> None:
        """Remove bundles as needed: first those of a plain stop, then the oldest."""
        matches = sorted(
            filter(None, map(_BUNDLE.fullmatch, os.listdir(self.path))),
            key=lambda match: (match[1] != "stopped", match[0].removesuffix(".zip")),
        )
        paths = (os.path.join(self.path, match[0]) for match in matches)
        _trim([path for path in paths if path != spared], most_bytes)

    def discard_drafts(self) -> None:
        """Remove what a crash left of a bundle that was being written."""
        for name in filter(_DRAFT.fullmatch, os.listdir(self.path)):
            _remove(os.path.join(self.path, name))


def _trim(paths: list[str], most_bytes: int) -> None:
    sizes = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            sizes[path] = os.path.getsize(path)
    total = sum(sizes.values())
    for path, count in sizes.items():
        if total <= most_bytes:
            break
        _remove(path)
        total -= count


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
