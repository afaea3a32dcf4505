"""The report's processes, alone and in groups, and what is inside the large ones."""

from typing import Literal

from msgspec import Struct

from hostforensics.records.composition import Language
from hostforensics.records.workload import Workload

InsidePart = Literal["heap", "malloc", "arenas", "stacks", "other_anon", "files", "shared"]


class Heap(Struct):
    """A runtime's own heap, against the limit that the runtime puts on it."""

    peak_bytes: int
    limit_bytes: int | None
    runtime: Literal["jvm", "node"]


class ProcessInside(Struct):
    """A large process at its largest reading. Its `parts` sum to `rss_bytes`.

    `growth` is over the `seconds` since its first reading, and `grew` names the part that grew.
    """

    pid: int
    name: str
    in_job: bool
    rss_bytes: int
    parts: dict[InsidePart, int]
    largest_part: InsidePart
    growth: dict[InsidePart, int] | None
    grew: InsidePart | None
    seconds: float
    threads: int
    threads_added: int
    arenas: int
    heap: Heap | None
    advice: str = ""
    language: Language | None = None
    # The tables of `--why` cover it.
    is_profiled: bool = False
    # The anonymous memory, of any part, that is in transparent huge pages.
    huge_page_bytes: int = 0
    # So much of it is, outside a runtime's dense heap, that they may inflate it.
    is_mostly_huge_pages: bool = False


class Process(Struct):
    """One process. `pss_bytes` is known if a scan saw it near its peak."""

    pid: int
    name: str
    cgroup: str | None
    peak_rss_bytes: int
    in_job: bool
    ppid: int | None = None
    uid: int | None = None
    oom_score_adj: int | None = None
    peak_anon_bytes: int | None = None
    peak_swap_bytes: int | None = None
    pss_bytes: int | None = None
    heap: Heap | None = None
    workload: Workload | None = None


class ProcessGroup(Struct):
    """Processes of one name or cgroup, at the poll where their summed RSS was largest."""

    name: str | None
    count: int
    peak_rss_bytes: int
    workload: Workload | None = None
