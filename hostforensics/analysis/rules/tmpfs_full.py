"""A tmpfs such as /dev/shm filled up. A write then fails, or a mapping gives SIGBUS."""

from collections.abc import Iterable, Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import job_limit, limits_met
from hostforensics.analysis.evidence.job_limit import JobLimit
from hostforensics.analysis.measures import refusing_limits, shmem_holders
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.analysis.wording import limit_sentences
from hostforensics.analysis.wording.terms import capitalised, tmpfs_name
from hostforensics.records.refusals import LimitUse
from hostforensics.records.session import JobEnd
from hostforensics.records.workload import Workload
from hostforensics.util.units import size


class TmpfsFull(Diagnosis):
    """`limit` is there if the job failed of it."""

    ids = ("tmpfs-full",)
    rank = Rank.REFUSAL
    needs = ("recording",)
    most = 2

    use: LimitUse
    limit: JobLimit | None
    workload: Workload | None = None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        end, limit = measures.recording.last(JobEnd), job_limit.of(measures)
        for each in sorted(refusing_limits.between(measures), key=lambda each: -each.share):
            if each.use.limit != "tmpfs":
                continue
            if limit and limit.met.approach.use.key == each.use.key:
                use = limit.met.approach.use
                sign = Sign(Event.REFUSED, limit.met.claim, limits_met.pool(measures, use))
                yield cls(use, limit, sign=sign)
                continue
            workload = _workload(measures, each.use)
            # A pod's volume is empty when it starts, so a full one has filled, however long ago.
            grown = each.use.allowed if workload and workload.pod else each.grown
            if limits_met.is_reached(each._replace(step=0, grown=grown)):
                pool = limits_met.pool(measures, each.use, workload)
                sign = Sign(Event.CAME_NEAR, None if end else Claim("shm", "measured"), pool)
                has_failed = bool(end and end.exit_status)
                yield cls(each.use, None, workload, sign=sign, is_next_door=has_failed)

    def words(self) -> Words:
        use = self.use
        is_likely = self.claim and self.claim.certainty == "likely"
        name = capitalised(tmpfs_name(use.mount, self.workload))
        return Words(
            f"{name} {'most likely ' if is_likely else ''}filled up: it held"
            f" {size(use.used)} of its {size(use.allowed)}.",
            [
                "A tmpfs has a size of its own, however much RAM is free.",
                *(limit_sentences.of_job(self.limit) if self.limit else ()),
            ],
        )

    def parts(self) -> Iterable[tuple[float, float]]:
        return [(self.use.used or 0, self.use.allowed)]


def _workload(measures: Measures, use: LimitUse) -> Workload | None:
    """Every container has a /dev/shm, so a mount is told by its fullest use too."""
    mounts = shmem_holders.mounts(measures)
    same = (each for each in mounts if (each.path, each.peak_used_bytes) == (use.mount, use.used))
    return next((each.workload for each in same), None)
