"""With vm.overcommit_memory=2, promised memory reached CommitLimit, so requests were refused.

That happens while RAM is still free, and kills nobody.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Claim, Diagnosis, Rank, Words
from hostforensics.analysis.measures import job
from hostforensics.analysis.measures.changes import integer
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import settings
from hostforensics.records.session import JobEnd
from hostforensics.units import size

# The kernel refuses a little early: it keeps up to 3% for root and for other processes.
_RESERVED_SHARE = 0.03
# The last request is in no poll. It is taken to be no larger than this many polls' growth.
_LAST_STEPS = 1.5


class CommitLimit(Diagnosis):
    """The poll at which the least was left to promise."""

    ids = ("commit-limit",)
    rank = Rank.REFUSAL
    needs = ("meminfo",)

    committed_bytes: int
    limit_bytes: int
    available_bytes: int | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording, end = measures.recording, measures.recording.last(JobEnd)
        if not (recording.host and recording.host.settings.get("vm.overcommit_memory") == "2"):
            return
        info = recording.meminfo.reindex(columns=["Committed_AS", "CommitLimit"]).dropna()
        failed = bool(end and end.exit_status)
        if end and failed:
            info = info[info.index >= recording.poll_at(end.t - job.WITH_THE_JOB_SECONDS)]
        left = info["CommitLimit"] - info["Committed_AS"]
        step = info["Committed_AS"].diff().fillna(0).clip(lower=0) * _LAST_STEPS * failed
        if len(near := left[left <= _RESERVED_SHARE * info["CommitLimit"] + step]):
            poll = int(near.index[int(near.argmin())])
            yield cls(
                int(info["Committed_AS"][poll]),
                int(info["CommitLimit"][poll]),
                integer(measures.ledger.available.get(poll)),
                claim=Claim("commit", "likely") if failed or not end else None,
            )

    def words(self) -> Words:
        return Words(
            f"The host was at its commit limit: {size(self.committed_bytes)} of"
            f" {size(self.limit_bytes)} was promised, and the kernel refuses requests beyond that.",
            [
                f"vm.overcommit_memory is 2, so the {size(self.available_bytes)} of RAM that was"
                " available did not count."
            ],
            f"Raise the limit ({settings.on('commit', None)}), add swap, or set"
            " vm.overcommit_memory=0.",
        )
