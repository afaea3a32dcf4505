"""Causes and holders need the analysis. It runs now and then, on the last few minutes' records."""

import collections
import contextlib
import math
import os

import msgspec

from hostforensics.bundle import lasting_records
from hostforensics.recorder import analyst
from hostforensics.recorder.children import Child, Children
from hostforensics.recorder.kills_and_faults import Trouble
from hostforensics.records.metric_figures import Conclusions
from hostforensics.records.poll import Poll
from hostforensics.records.scan import KernelScan
from hostforensics.records.session import Host
from hostforensics.records.stream import Observation
from hostforensics.records.workload import Workload
from hostforensics.util import syscalls

# A kill's log lines and its count do not arrive together.
_SETTLE_SECONDS = 3
_REST_AFTER_KILL_SECONDS, _REST_SECONDS, _MOST_SECONDS = 15, 60, 120
_MOST_STRETCHES = 10
# Pods come and go, so only the latest victims keep their series.
_MOST_VICTIMS = 100


class Analyst:
    """Runs the analysis now and then, for the metrics.

    `kills` counts from the start. `latest` is None until an analysis has ended well.
    """

    def __init__(self, children: Children) -> None:
        self._children, self._trouble, self._standing = (
            children,
            Trouble(),
            lasting_records.Standing(),
        )
        self._host: Host | None = None
        # Each stretch begins with a full poll. Records are kept as JSON, which is compact.
        self._stretches: collections.deque[bytearray] = collections.deque(maxlen=_MOST_STRETCHES)
        self._kill_times: list[float] = []
        self._has_new_scan = False
        self._t, self._counted_until, self._asked_at = 0.0, 0.0, -math.inf
        self._running: tuple[Child, int, float] | None = None
        self.kills: collections.Counter[str] = collections.Counter()
        self.victims: dict[Workload, int] = {}
        self.latest: Conclusions | None = None
        self.failures = 0

    def see(self, record: Observation) -> None:
        """Take each record as it is written."""
        if self._trouble.of(record) == "oom-kill":
            self._kill_times[1:] = [record.t]  # The first and the last.
        self._has_new_scan |= isinstance(record, KernelScan)
        self._standing.see(record)
        if isinstance(record, Host):
            self._host = record
            return
        if isinstance(record, Poll) and record.full:
            while len(self._stretches) > 1 and not self._kill_times:
                self._stretches.popleft()
            earlier = self._standing.records()
            self._stretches.append(bytearray(b"".join(map(_line, earlier))))
        if self._stretches and record.t >= 0:
            self._stretches[-1] += _line(record)
        if isinstance(record, Poll):
            self._t = record.t
            self._collect()
            self._ask_if_due()

    def close(self, seconds: float) -> None:
        """Bring the conclusions up to the end of the recording."""
        self._wait(seconds)
        if self._kill_times or self._has_new_scan:
            self._ask(math.inf)
            self._wait(seconds)

    def _wait(self, seconds: float) -> None:
        if self._running:
            self._children.wait_or_kill(self._running[0], seconds)
            self._collect()

    def _ask_if_due(self) -> None:
        rested, times = self._t - self._asked_at, self._kill_times
        has_settled = bool(times) and self._t - times[0] > _SETTLE_SECONDS
        if (has_settled and rested >= _REST_AFTER_KILL_SECONDS) or (
            self._has_new_scan and rested >= _REST_SECONDS
        ):
            self._ask(max(self._t - _SETTLE_SECONDS, self._counted_until))

    def _ask(self, until: float) -> None:
        if self._running or not self._host:
            return
        self._asked_at, self._has_new_scan = self._t, False
        answer, times = -1, [str(self._counted_until), str(until)]
        try:
            answer = syscalls.memfd("conclusions")
            records: list[bytes | bytearray] = [_line(self._host), *self._stretches]
            module = "hostforensics.analysis.metrics"
            child = analyst.start(self._children, module, times, records, answer)
            self._running = child, answer, until
        except OSError:
            self.failures += 1
            with contextlib.suppress(OSError):
                os.close(answer)

    def _collect(self) -> None:
        if not self._running:
            return
        child, answer, until = self._running
        if child.status is None:
            if self._t - self._asked_at > _MOST_SECONDS:
                child.kill()
            return
        self._running, raw = None, os.pread(answer, 1 << 16, 0)
        os.close(answer)
        if child.status:
            # It is the OOM killer's first choice, so asking again soon would feed a storm.
            self._asked_at = self._t + _REST_SECONDS
            self.failures, self.latest, self._has_new_scan = self.failures + 1, None, True
            return
        self.latest = msgspec.json.decode(raw, type=Conclusions)
        self.kills.update(self.latest.kills)
        for victim, count in self.latest.victims:
            self.victims[victim] = self.victims.pop(victim, 0) + count
        self.victims = dict(list(self.victims.items())[-_MOST_VICTIMS:])
        self._counted_until = until
        self._kill_times = [each for each in self._kill_times if each >= until]


def _line(record: Observation) -> bytes:
    return msgspec.json.encode(record) + b"\n"
