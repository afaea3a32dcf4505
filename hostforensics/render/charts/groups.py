"""The ledger has too many buckets for one chart, so charts show them in groups."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hostforensics.analysis.measures.buckets import RECLAIMABLE
from hostforensics.analysis.wording.terms import cgroup_name
from hostforensics.records.workload import Workload


class Group(NamedTuple):
    """`tone` names a colour in page.css."""

    tone: str
    label: str
    buckets: list[str]


_LABELS = {
    "anon": "processes",
    "shmem": "shared memory",
    "hugetlb": "huge pages",
    "kernel": "kernel and drivers",
    "unaccounted": "unaccounted",
    "cache": "cache, freed on demand",
}


def of(buckets: Iterable[str], beside_processes: bool = False) -> Iterator[Group]:
    """Yield the groups that these buckets fall into. Free memory is in none: it is the rest."""
    tones = {
        name: "cache" if name in RECLAIMABLE else name if name in _LABELS else "kernel"
        for name in buckets
        if name != "free"
    }
    for tone, label in _LABELS.items():
        if members := [name for name, its in tones.items() if its == tone]:
            is_rest = tone == "anon" and beside_processes
            yield Group(tone, "other processes" if is_rest else label, members)


def title(cgroup: str | None, workload: Workload | None, is_of_cgroup: bool) -> str:
    """Return the title of a chart of a cgroup's memory, or of the host's."""
    return f"The memory of {cgroup_name(cgroup, workload)}" if is_of_cgroup else "The host's RAM"
