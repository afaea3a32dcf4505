"""One poll: every collector that cannot block, in order."""

from collections.abc import Callable

from hostforensics.collectors import cgroup_tree, host_counters, swap
from hostforensics.collectors.cgroups import Cgroups
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.processes import Processes
from hostforensics.records.poll import Poll

# A full poll every so often bounds what one damaged record can cost.
FULL_EVERY = 60


class Poller:
    """Numbers the polls. A collector that fails costs its own figures, and never the poll."""

    def __init__(self, tracker: JobTracker, descriptors: int) -> None:
        self._source = source = tracker.source
        self.tree = cgroup_tree.find(source)
        self._cgroups = Cgroups(source, self.tree, descriptors // 3) if self.tree else None
        locate = self.tree.locate if self.tree else str
        self.processes = Processes(tracker, descriptors * 2 // 3, locate)
        self.anon_bytes: dict[int, int] = {}
        self._oom_kills: int | None = None
        self.count = 0
        self.saw_kill = False

    @property
    def closing_in_on_limit(self) -> bool:
        """Whether a cgroup is growing quickly towards its limit."""
        return bool(self._cgroups and self._cgroups.closing_in)

    def poll(self, t: float, full: bool, last: bool) -> Poll:
        """Return the next poll.

        The last one looks at everything, to catch late high-water marks.
        """
        poll = Poll(t, self.count, full or self.count % FULL_EVERY == 0)
        self.count += 1
        newest_pid = host_counters.read(self._source, poll)
        kills = poll.vmstat.get("oom_kill")
        self.saw_kill, self._oom_kills = self._oom_kills not in (None, kills), kills
        self._guarded("swap", lambda: swap.read(self._source, poll))
        self._guarded("processes", lambda: self.processes.read(poll, newest_pid, last))
        if cgroups := self._cgroups:
            self._guarded("cgroups", lambda: cgroups.read(poll, last or self.saw_kill))
        self.anon_bytes.update((usage.id, usage.anon_bytes) for usage in poll.usage)
        for gone in poll.exited:
            self.anon_bytes.pop(gone, None)
        return poll

    def _guarded(self, what: str, read: Callable[[], None]) -> None:
        try:
            read()
        except Exception as error:
            # The text of any other error can quote what was being read.
            cause = f": {error.strerror}" if isinstance(error, OSError) and error.strerror else ""
            self._source.miss(f"{what} on some polls", type(error).__name__ + cause)
