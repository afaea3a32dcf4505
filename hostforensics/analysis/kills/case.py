"""All that is known about one kill, gathered before it is judged."""

import dataclasses

from hostforensics.analysis.kills.moment import Moment
from hostforensics.analysis.kills.tally import Tally
from hostforensics.analysis.processes import Known
from hostforensics.records.oom import Dump, LoggedKill


@dataclasses.dataclass
class Case:
    """`t` and `poll` are None for a kill that has no place in a recording."""

    logged: LoggedKill
    t: float | None = None
    # The last poll before it. An earlier kill has none.
    poll: int | None = None
    process: Known | None = None
    in_job: bool | None = None
    # Only counters show it.
    inferred: bool = False
    page_size: int | None = None
    page_size_assumed: bool = False
    moment: Moment = dataclasses.field(default_factory=Moment)
    tally: Tally | None = None
    # The moment and the tally come from the poll, because the log has no report of its own.
    from_poll: bool = False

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
        rows = self.tally.table.rows if self.tally else []
        listed = (row.rss_bytes for row in rows if row.pid == self.logged.pid)
        return sizes.get("rss") or next(listed, None)
