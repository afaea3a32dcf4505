"""A stretch of a run's segments, as a recording that begins at its first poll."""

import collections
import contextlib
import io
import math
from collections.abc import Hashable, Iterator
from typing import BinaryIO

from msgspec.structs import replace

from hostforensics.bundle import lasting_records, reading, spool_format
from hostforensics.bundle.newer import Skipped
from hostforensics.bundle.replay import Replay
from hostforensics.bundle.segments import Segment
from hostforensics.bundle.spool_format import POLL_KINDS, Kind
from hostforensics.errors import HostforensicsError
from hostforensics.records.poll import Poll
from hostforensics.records.session import ClockStep, Damage, End, Host, KernelLine
from hostforensics.records.stream import Observation
from hostforensics.version import __version__


class NothingRecorded(HostforensicsError):
    """The segments hold no whole poll."""


class Cut(contextlib.ExitStack):
    """Holds the segments open, so that the recorder may go on to remove them."""

    def __init__(
        self, segments: list[Segment], is_live: bool, start: float = 0, last: float = math.inf
    ) -> None:
        """The stretch runs to the newest poll: from `start`, but for no more than `last`."""
        super().__init__()
        self._is_live, self._skipped = is_live, Skipped()
        self._spools: list[tuple[float, BinaryIO]] = []
        for segment in reversed(segments):
            with contextlib.suppress(FileNotFoundError):
                file: BinaryIO = self.enter_context(open(segment.path, "rb"))  # noqa: SIM115
                # The newest may still grow, and has to read the same on each pass.
                spool = file if self._spools else io.BytesIO(file.read())
                self._spools.insert(0, (segment.start, spool))
        newest = (max(self._times(spool), default=None) for _, spool in reversed(self._spools))
        self.end = next((t for t in newest if t is not None), None)
        if self.end is None:
            self.close()
            raise NothingRecorded("nothing is recorded yet")
        start = min(max(start, self.end - last), self.end)
        while len(self._spools) > 1 and self._spools[1][0] <= start:
            del self._spools[0]
        self._first = next(each for each in self._polls() if each.t >= start)
        self.start = self._first.t if self._first.n else 0.0
        events = self._read((Kind.EVENT,))
        self.recorded = [each for each in events if isinstance(each, Host | ClockStep | End)]
        host = next((each for each in self.recorded if isinstance(each, Host)), None)
        if host is None:
            self.close()
            raise NothingRecorded("no whole host record is left")
        self.host: Host = host
        self.has_end = any(isinstance(each, End) for each in self.recorded)
        # Kernel lines from elsewhere, with times that count from the start of the run.
        self.added: list[Observation] = []

    def _times(self, spool: BinaryIO) -> Iterator[float]:
        return (record.t for record in self._decoded(spool, POLL_KINDS))

    def _decoded(self, spool: BinaryIO, kinds: tuple[Kind, ...]) -> Iterator[Observation]:
        for line in spool_format.lines(spool, kinds):
            if record := reading.decode_known(line, "a segment", self._skipped):
                yield record

    def _read(self, kinds: tuple[Kind, ...]) -> Iterator[Observation]:
        for _, spool in self._spools:
            for record in self._decoded(spool, kinds):
                is_unfinished = self._is_live and spool is self._spools[-1][1]
                if not (isinstance(record, Damage) and is_unfinished):
                    yield record

    def _polls(self) -> Iterator[Poll]:
        return (each for each in self._read(POLL_KINDS) if isinstance(each, Poll))

    def kernel_lines(self) -> list[KernelLine]:
        """Return the lines that the recorder itself read."""
        return [each for each in self._read((Kind.EVENT,)) if isinstance(each, KernelLine)]

    def wall_seconds(self, t: float) -> float:
        """Return what the wall clock showed at a time of the run."""
        steps = [each for each in self.recorded if isinstance(each, ClockStep) and each.t <= t]
        return self.host.started_unix_seconds + t + (steps[-1].offset_seconds if steps else 0)

    def records(self) -> Iterator[Observation]:
        """Yield the recording, in the order of a bundle's members."""
        host, started = self.host, self.wall_seconds(self.start)
        uptime = host.monotonic_seconds and host.monotonic_seconds + self.start
        yield replace(host, started_unix_seconds=started, monotonic_seconds=uptime)
        drift = started - host.started_unix_seconds - self.start
        for record in self._within([*self._read((Kind.EVENT,)), *self.added]):
            if not isinstance(record, ClockStep):
                yield from () if isinstance(record, Host) else (record,)
            elif record.t > 0:
                yield replace(record, offset_seconds=round(record.offset_seconds - drift, 3))
        if host.recorder_version != __version__:
            # The note on what a newer release wrote goes with the events, so look ahead.
            collections.deque(self._read((Kind.SCAN, Kind.GPU)), maxlen=0)
        yield from self._skipped.note()
        if self._is_live and not self.has_end:
            yield End(round((self.end or 0) - self.start, 3), "cut")
        yield from self._rebased_polls()
        yield from self._within(self._read((Kind.SCAN,)))
        yield from self._within(self._read((Kind.GPU,)))

    def _within(self, records: Iterator[Observation] | list[Observation]) -> Iterator[Observation]:
        """Yield the records of the stretch, and those that stood when it began, each once."""
        stood, seen = lasting_records.Standing(), set[tuple[Hashable, float]]()
        for record in records:
            if (about := lasting_records.key(record)) is not None:
                if (about, record.t) in seen:
                    continue
                seen.add((about, record.t))
            if self.start and record.t < self.start and not isinstance(record, Damage):
                stood.see(record)
                continue
            yield from (replace(each, t=0) for each in stood.records())
            stood = lasting_records.Standing()
            yield replace(record, t=round(record.t - self.start, 3))
        yield from (replace(each, t=0) for each in stood.records())

    def _rebased_polls(self) -> Iterator[Poll]:
        replay, first = Replay(), self._first
        for poll in self._polls():
            if poll.n <= first.n:
                replay.follow(poll)
            if poll.n >= first.n:
                poll = replay.take(poll) if poll.n == first.n else poll
                yield replace(poll, t=round(poll.t - self.start, 3), n=poll.n - first.n)
