"""The job's forks grew by copying their parent's pages, which is no leak.

Their RSS stays flat while their private memory rises. It ends when each has a copy of all that
it touches.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import job_size
from hostforensics.analysis.measures import fork_copies, job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.fork_copies import Forks
from hostforensics.analysis.measures.job_steps import Parallel
from hostforensics.analysis.pools import Pool, Share
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording.terms import lines_at_most
from hostforensics.domain.growth import LEAST_BYTES
from hostforensics.records.watched_job import JobPeak
from hostforensics.util.units import percent, plural, size

# Every fork copies a little. It is a cause from this share of the job's size, if it is most of
# what the forks hold alone.
_NOTABLE_SHARE, _OF_PRIVATE_SHARE = 0.15, 0.5
_MOST_LISTED = 4


class CopyOnWrite(Diagnosis):
    """`forks` are as they were at the job's peak."""

    ids = ("copy-on-write",)
    rank = Rank.GROWTH
    needs = ("recording", "meminfo")

    forks: Forks

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (found := fork_copies.of(measures)) is None:
            return
        private = sum(each.private_bytes for each in found.forks)
        least = LEAST_BYTES, _NOTABLE_SHARE * found.job_bytes, _OF_PRIVATE_SHARE * private
        if found.copied_bytes >= max(least):
            sign = Sign(Event.GREW, None, _pool(measures, found, private))
            yield cls(found, severity="info", is_news=True, sign=sign)

    def words(self) -> Words:
        found, forks = self.forks, self.forks.forks
        each_worker = (
            f"Pid {each.pid} went from {size(each.first_bytes)} to {size(each.private_bytes)} of"
            f" private memory, and still shared {size(each.still_shared_bytes)}."
            for each in forks
        )
        return Words(
            f"{plural(len(forks), f'forked {found.name} worker')} copied {size(found.copied_bytes)}"
            f" of their parent's memory, {percent(found.copied_bytes, found.job_bytes)} of the"
            f" job's"
            " size. That is copy-on-write, and no leak.",
            [
                *lines_at_most(each_worker, _MOST_LISTED),
                "They were still copying, so in a longer run each may grow by what it still shared."
                * found.is_copying,
            ],
        )


def _pool(measures: Measures, found: Forks, private: int) -> Pool:
    """Return the limit that the workers have to fit in. After a kill, its own cures say that."""
    job, command = job_size.of(measures), job_ending.command(measures)
    share = Share.of_process(found.name, None, private, "likely")
    share.holder.count, share.holder.in_job = len(found.forks), True
    # A job that did its work has shown how far they get.
    may_grow = found.is_copying and not job_ending.did_its_work(measures)
    needs = [each.private_bytes + may_grow * each.still_shared_bytes for each in found.forks]
    base, peak = max(found.job_bytes - private, 0), measures.recording.last(JobPeak)
    share.workers = Parallel(found.name, len(needs), False, sorted(needs)[::-1], base, peak)
    pool = Pool("host", size=int(measures.ledger.available.min()) + found.job_bytes, shares=[share])
    if job and job.pool.size:
        pool = Pool("cgroup", job.pool.name, job.pool.size, shares=[share])
    pool.size = None if command and command.killed_by == "oom" else pool.size
    return pool
