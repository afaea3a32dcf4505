"""A recording from inside a container stops short, with the container at its memory limit.

On cgroup v2, Kubernetes has the kernel kill all of a container at once, and so its recorder too.
A container that only stood near its limit may as well have been killed from outside.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from hostforensics.analysis import culprit as culprits
from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import ram_pools
from hostforensics.analysis.measures.cgroup_usage import LIMIT_EVENTS
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording import holders
from hostforensics.domain import shortage
from hostforensics.records import signals
from hostforensics.records.report.kills import Holder
from hostforensics.records.session import End, JobEnd, JobSignal
from hostforensics.util.units import duration, size

# The kill came before the next poll, which may have been late by as much again.
_POLLS_AHEAD = 2


class ContainerKilled(Diagnosis):
    """`held_bytes` could not be reclaimed at the last poll, and `grew_bytes` of that was new."""

    ids = ("container-killed",)
    rank = Rank.JOB_END
    needs = ("recording",)

    t: float
    cgroup: str
    limit_bytes: int
    held_bytes: int
    grew_bytes: int
    was_told_to_stop: bool
    holder: Holder | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording, last = measures.recording, len(measures.recording.polls) - 1
        has_ended = recording.is_live or recording.last(End) or recording.last(JobEnd)
        homes = [each.cgroup for each in measures.processes.of_job if each.cgroup]
        if has_ended or measures.sees_host or not homes:
            return
        if (limited := measures.cgroups.limiting(homes[0], last)) is None:
            return
        path, limit = limited
        series = np.nan_to_num(measures.cgroups.series(path, "held_bytes"))
        held, grew = int(series[last]), max(int(series[last] - series[max(last - 1, 0)]), 0)
        # An extra poll's growth covers only a part of the time until the next regular one.
        gaps = np.diff(recording.t[-3:])
        is_extra = len(gaps) == 2 and 2 * gaps[1] < gaps[0]
        step = max(grew, held - series[last - 2]) if is_extra else grew
        is_due = grew > 0 and held + _POLLS_AHEAD * step >= limit
        if not is_due and held < shortage.AT_LIMIT_SHARE * limit:
            return
        # The kubelet follows its order to stop with a SIGKILL, which leaves the same spool.
        was_told = any(each.signal == signals.SIGTERM for each in recording.all(JobSignal))
        recent = max(last - _POLLS_AHEAD, 0), last
        has_met_it = any(path in measures.cgroups.rose(each, *recent) for each in LIMIT_EVENTS)
        is_likely = is_due or (has_met_it and not was_told)
        pool = ram_pools.at_poll(measures, last, path)
        sign = Sign(Event.KILLED, Claim("cgroup", "likely"), pool)
        blame = culprits.of(pool)
        yield cls(
            float(recording.t[last]), path, limit, held, grew, was_told,
            blame.share.holder if blame else None,
            severity="critical" if is_likely else "warning",
            sign=sign if is_likely else Sign(Event.ENDED, UNKNOWN, Pool("cgroup", path)),
        )  # fmt: skip

    def words(self) -> Words:
        holder, limit = self.holder, self.limit_bytes
        held = f": {holders.held(holder, self.cgroup, limit, 'the limit')}" if holder else ""
        if self.claim == UNKNOWN:
            return Words(
                f"The recording stops after {duration(self.t)}, with the container near its"
                f" {size(limit)} limit. Either the kernel killed it there, or a SIGKILL from"
                " outside did, as at the end of a grace period.",
                [
                    f"At the last poll, {size(self.held_bytes)} could not be reclaimed, and that"
                    " was not about to reach the limit.",
                    "It had been told to stop, by SIGTERM." if self.was_told_to_stop else None,
                ],
                "Its runtime knows which: `kubectl describe pod` or `docker inspect` shows"
                " OOMKilled for the first.",
            )
        return Words(
            f"The whole container was likely killed at its {size(limit)} limit after"
            f" {duration(self.t)}, with its recorder{held}.",
            [
                f"At the last poll, {size(self.held_bytes)} could not be reclaimed.",
                f"That was {size(self.grew_bytes)} more than at the poll before."
                if self.grew_bytes
                else None,
                "Such a kill leaves nothing inside the container. Its runtime calls it OOMKilled.",
            ],
        )

    def parts(self) -> Iterable[tuple[float, float]]:
        return [(self.holder.bytes, self.limit_bytes)] if self.holder else []
