"""The heap limits of the runtimes in a container add up to more than the container's own limit.

Each runtime then goes on growing, in place of collecting its garbage, until the kernel kills one.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import process_parts
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording.terms import cgroup_name, lines_at_most
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.records.report.memory import Cgroup
from hostforensics.util.units import size

_MOST_LISTED = 5


class HeapLimits(Diagnosis):
    """`heaps` has the limits of the runtimes that ran at one time."""

    ids = ("heap-limits-exceed-container",)
    rank = Rank.CGROUP
    needs = ("recording",)
    most = 3

    cgroup: Cgroup
    limit_bytes: int
    heaps: list[tuple[Known, int]]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        heaps = process_parts.heaps(measures).items()
        limits = [(process, heap.limit_bytes) for process, heap in heaps if heap.limit_bytes]
        for cgroup in measures.cgroups.table if limits else []:
            within = [each for each in limits if is_within(each[0].cgroup or "", cgroup.path)]
            together = max(
                (
                    [each for each in within if each[0].first_poll <= poll < each[0].end_poll]
                    for poll in {process.first_poll for process, _ in within}
                ),
                key=_total,
                default=[],
            )
            if (limit := cgroup.own_limit_bytes) and _total(together) > limit:
                has_job = bool(measures.processes.of_job)
                path = cgroup.path
                outer = Pool("cgroup", path, limit, None, measures.platform(path), cgroup.workload)
                yield cls(
                    cgroup,
                    limit,
                    sorted(together, key=lambda each: -each[1]),
                    sign=Sign(
                        Event.CAME_NEAR, None, Pool("heap", path, _total(together), outer=outer)
                    ),
                    is_next_door=has_job and not any(each.in_job for each, _ in together),
                )

    def words(self) -> Words:
        subject = f"The heaps of {len(self.heaps)} processes may together"
        if len(self.heaps) == 1:
            subject = f"The heap of {self.heaps[0][0].name} may"
        path = self.cgroup.path
        limits = (
            f"{each.name} (pid {each.pid}) has a heap limit of {size(limit)}."
            for each, limit in self.heaps
        )
        return Words(
            f"{subject} grow to {size(_total(self.heaps))}, but "
            f"{cgroup_name(path, self.cgroup.workload)} is limited to {size(self.limit_bytes)}.",
            lines_at_most(limits, _MOST_LISTED),
        )


def _total(heaps: list[tuple[Known, int]]) -> int:
    return sum(limit for _, limit in heaps)
