"""Work stalled at a limit while pages came back, but too briefly to be called thrashing."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import strain
from hostforensics.analysis.measures import job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.pressure import Stall
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording.terms import cgroup_name
from hostforensics.records.workload import Workload
from hostforensics.util.units import duration, size


class BriefStall(Diagnosis):
    """`cgroup` is None for the host's RAM."""

    ids = ("brief-stall",)
    rank = Rank.STRAIN
    needs = ("recording",)
    most = 3

    cgroup: str | None
    workload: Workload | None
    stall: Stall

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        # Work stalls before most kills, and the kill says more.
        killed_at = {
            each.logged.limited_cgroup for each in gather.cases(measures) if each.poll is not None
        }
        stalls = sorted(strain.brief_stalls(measures), key=lambda e: -(e[1].stalled_seconds or 0))
        for path, stall in stalls:
            if path not in killed_at:
                yield cls(
                    path,
                    measures.workloads.of(path),
                    stall,
                    severity="info",
                    sign=Sign(Event.SLOWED, None, Pool("cgroup" if path else "host", path)),
                    is_news=job_ending.command(measures) is None,
                )

    def words(self) -> Words:
        where = "the host's RAM"
        if self.cgroup:
            where = f"the limit of {cgroup_name(self.cgroup, self.workload)}"
        waited, span = duration(self.stall.stalled_seconds or 0), duration(self.stall.seconds)
        return Words(
            f"Work stalled at {where} for {waited} of {span}, which is too brief to call it"
            " thrashing.",
            [f"{size(self.stall.returned_bytes)} was dropped or swapped out, and needed again."],
            "If the work is slow, record it for longer, or try it with more memory.",
        )
