"""All that is known about one kill, gathered before it is judged."""

import dataclasses

from hostforensics.analysis.measures.kills.memory_at_kill import MemoryAtKill
from hostforensics.analysis.measures.kills.tally import Table, Tally
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.inputs.recording import USUAL_PAGE_SIZE
from hostforensics.records.oom import Dump, LoggedKill
from hostforensics.records.report.kills import Tasks
from hostforensics.records.report.verdict import Certainty


@dataclasses.dataclass
class KillCase:
    """One kill, with the evidence gathered on it.

    `t` and `poll` are None for a kill that has no place in a recording.
    """

    logged: LoggedKill
    t: float | None = None
    # The last poll before it. An earlier kill has none.
    poll: int | None = None
    process: Known | None = None
    in_job: bool | None = None
    # Only counters show it, between the polls at these two times.
    counted_between: tuple[float, float] | None = None
    # No cgroup's counter ties it to its victim or to the job. They only ended at the same time.
    by_timing: bool = False
    # The victim's RSS, where the kernel's mark for the job gives it.
    marked_bytes: int | None = None
    page_size: int | None = None
    page_size_assumed: bool = False
    moment: MemoryAtKill = dataclasses.field(default_factory=MemoryAtKill)
    tally: Tally | None = None
    # The kernel's own task table, and its sums.
    listed: Table | None = None
    tasks: Tasks | None = None

    @property
    def from_poll(self) -> bool:
        """Whether the last poll stands in for a report of its own."""
        return self.moment.gained_bytes is not None

    @property
    def page_bytes(self) -> int:
        """The size of a page, which is the usual one where nothing shows it."""
        return self.page_size or USUAL_PAGE_SIZE

    @property
    def certainty(self) -> Certainty:
        """How sure it is that this victim was killed."""
        return "measured" if self.logged.confirmed else "likely"

    @property
    def cgroup(self) -> str | None:
        """The victim's cgroup."""
        return self.logged.cgroup or (self.process.cgroup if self.process else None)

    @property
    def dump(self) -> Dump | None:
        """The report that was printed for this very kill."""
        shared = self.logged.picked_as in ("group-member", "same-memory")
        return None if shared else self.logged.dump

    @property
    def victim_bytes(self) -> int | None:
        """The victim's RSS."""
        sizes = self.logged.sizes
        if "anon-rss" in sizes:
            return sizes["anon-rss"] + sizes.get("file-rss", 0) + sizes.get("shmem-rss", 0)
        rows = self.listed.rows if self.listed else []
        listed = (row.rss_bytes for row in rows if row.pid == self.logged.pid)
        return sizes.get("rss") or self.marked_bytes or next(listed, None)
