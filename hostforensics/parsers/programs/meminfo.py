"""A few lines that were picked out of /proc/meminfo. A whole copy is read by `meminfo_paste`."""

from collections.abc import Iterator

from hostforensics.parsers.printout import Table, regex
from hostforensics.records.statements import MeminfoLines

_KEYS = (
    "MemAvailable", "MemFree", "Cached", "AnonPages", "Shmem", "SReclaimable", "SUnreclaim",
    "PageTables", "Percpu", "VmallocUsed", "Hugetlb", "CommitLimit", "Committed_AS",
)  # fmt: skip


def _lines(text: str) -> Iterator[MeminfoLines]:
    # A NUMA node's own file has "Node 0" before each key, and is no view of the host.
    line = rf"(?<!\d\s)\b({'|'.join(_KEYS)}): ?(\d{{1,15}}) kB"
    if values := {key: int(kib) << 10 for key, kib in regex(line).findall(text)}:
        yield MeminfoLines(values)


TABLES = [Table([f"{key}:" for key in _KEYS], _lines)]
