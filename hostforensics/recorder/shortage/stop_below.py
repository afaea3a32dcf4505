"""`--stop-below`: ending the job before the host freezes or the kernel kills.

A thread of its own watches, so that no slow poll delays it, and it goes on for as long as the job
does, even if the recording has ended.
"""

import signal
import threading
import time
from collections.abc import Callable

from hostforensics.collectors import cgroup_tree, cgroups, host_counters, swap
from hostforensics.collectors.source import Source
from hostforensics.recorder import console
from hostforensics.recorder.children import Children
from hostforensics.recorder.shortage.headroom import Gauge
from hostforensics.recorder.shortage.job_signals import JobSignals
from hostforensics.records.memory_warnings import Headroom
from hostforensics.records.poll import Poll
from hostforensics.records.session import JobStopped
from hostforensics.util.units import GIB, plural

# The next sample comes before memory that goes this fast could pass the threshold.
_FASTEST_BYTES_PER_SECOND = 8 * GIB
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.01, 0.25
# How long the paused job waits for a poll, and then how long it has to end by itself.
_POLL_SECONDS, _GRACE_SECONDS = 1.0, 1.0
# The kernel takes a while to free a large process's memory.
_DYING_SECONDS = 5.0


class StopBelow:
    """Make it before the job starts, and `start` it after."""

    def __init__(self, threshold_bytes: int, root: str, job_pid: int, children: Children) -> None:
        self._threshold, self._source = threshold_bytes, Source(root)
        self._job, self._gauge = JobSignals(job_pid, children.own), Gauge(self._source)
        self._cgroup_tree = cgroup_tree.find(self._source)
        # Where the root's /proc does not have our pids, the job is taken to be in our cgroup.
        self._job_folder = f"/proc/{job_pid if self._source.is_native else 'self'}"
        self._thread = threading.Thread(target=self._guard, daemon=True)
        self._started, self._ended, self._recorded = (threading.Event() for _ in range(3))
        self._room: Headroom | None = None
        self._wake: Callable[[], None] = lambda: None
        # Once the job runs, there may be no memory or task to spare for a thread.
        console.start_background()
        self._thread.start()

    def start(self, wake: Callable[[], None] | None = None) -> None:
        """Begin to watch. `wake` has the recorder look at `is_waiting_for_poll`."""
        self._wake = wake or self._wake
        self._started.set()

    @property
    def is_waiting_for_poll(self) -> bool:
        """Whether the job has been paused, so that a poll can show who holds the memory."""
        return self._room is not None and not self._recorded.is_set()

    def record(self, t: float) -> JobStopped:
        """Return the record of the stop, once that poll has been taken."""
        assert self._room
        self._recorded.set()
        return JobStopped(t, self._threshold, self._room)

    def finish(self) -> bool:
        """Call it once the command has ended. See a stop through, and say if there was one."""
        self._ended.set()
        self._started.set()
        self._thread.join()
        if self.is_waiting_for_poll:
            self._recorded.set()
            console.say_in_background("--stop-below ended the command, after the recording's end")
        console.wait_for_background()
        return self._room is not None

    def _guard(self) -> None:
        self._started.wait()
        seconds = 0.0
        while not self._ended.wait(seconds):
            # The other counters cost ten times as much, and can only add to this one.
            left = host_counters.available_bytes(self._source) or 0
            if left < self._threshold and (room := self._measure()):
                left = room.left_bytes
                if left < self._threshold:
                    self._stop(room)
                    return
            seconds = (left - self._threshold) / _FASTEST_BYTES_PER_SECOND
            seconds = min(max(seconds, _SHORTEST_SECONDS), _LONGEST_SECONDS)

    def _measure(self) -> Headroom | None:
        poll = Poll(time.monotonic(), 0)
        host_counters.read(self._source, poll)
        swap.read(self._source, poll)
        is_whole = {"MemTotal", "MemFree", "Cached"} <= poll.meminfo.keys()
        above_job = []
        if self._cgroup_tree and poll.meminfo.get("SwapFree"):
            above_job = cgroups.swap_above(self._source, self._cgroup_tree, self._job_folder)
        return self._gauge.of_host(poll, above_job) if is_whole else None

    def _stop(self, room: Headroom) -> None:
        job, floor = self._job, room.available_bytes // 2
        # A paused job starts no more processes. It takes no more memory either, unless it is
        # inside one large request, so from here on it has time only while the floor holds.
        paused = job.signal_all(signal.SIGSTOP)
        self._room = room
        self._wake()
        if self._wait(self._recorded.is_set, _POLL_SECONDS, floor):
            for number in (signal.SIGTERM, signal.SIGCONT):
                for pid in paused:
                    job.signal(pid, number)
            self._wait(lambda: self._ended.is_set() and not job.living(), _GRACE_SECONDS, floor)
        # Paused again, no process can leave a child behind in the moment of its death.
        job.signal_all(signal.SIGSTOP)
        job.signal_all(signal.SIGKILL)
        self._wait(lambda: not job.living(), _DYING_SECONDS, 0)
        if left := job.living():
            console.say_in_background(
                f"warning: --stop-below could not end {plural(len(left), 'process')} of the job,"
                f" such as pid {left[0]}. It may be another user's, as under sudo"
            )

    def _wait(self, is_done: Callable[[], bool], seconds: float, floor_bytes: int) -> bool:
        """Wait for something, but return False as soon as available memory is below the floor."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not is_done():
            if (host_counters.available_bytes(self._source) or 0) < floor_bytes:
                return False
            time.sleep(_SHORTEST_SECONDS)
        return True
