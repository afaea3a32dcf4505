"""With vm.overcommit_memory=2, promised memory reached CommitLimit, so requests were refused.

That happens while RAM is still free, and kills nobody.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import job_limit, limits_met
from hostforensics.analysis.evidence.job_limit import JobLimit
from hostforensics.analysis.measures import refusing_limits
from hostforensics.analysis.measures.changes import integer
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.analysis.wording import limit_sentences
from hostforensics.records.refusals import LimitUse
from hostforensics.records.session import JobEnd
from hostforensics.util.units import size


class CommitLimit(Diagnosis):
    """`limit` is there if the job failed of it."""

    ids = ("commit-limit",)
    rank = Rank.REFUSAL
    needs = ("meminfo",)

    use: LimitUse
    limit: JobLimit | None
    available_bytes: int | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording, limit = measures.recording, job_limit.of(measures)

        def available(use: LimitUse) -> int | None:
            return integer(measures.ledger.available.get(recording.poll_at(use.t)))

        if limit and (use := limit.met.approach.use).limit == "commit":
            sign = Sign(Event.REFUSED, limit.met.claim, limits_met.pool(measures, use))
            yield cls(use, limit, available(use), sign=sign)
            return
        end = recording.last(JobEnd)
        approaches = [each._replace(step=0) for each in refusing_limits.between(measures)]
        if (found := limits_met.reached(approaches, ["commit"])) and not (end and end.exit_status):
            claim = None if end else Claim("commit", "likely")
            sign = Sign(Event.CAME_NEAR, claim, limits_met.pool(measures, found.use))
            yield cls(found.use, None, available(found.use), sign=sign)

    def words(self) -> Words:
        promised = f"{size(self.use.used)} of {size(self.use.allowed)} was promised"
        title = (
            f"The host was at its commit limit: {promised}, and the kernel refuses requests beyond"
            " that."
        )
        if self.limit:
            likely = "most likely " if self.limit.met.certainty == "likely" else ""
            title = (
                f"The job {likely}ran into {limit_sentences.name(self.use)}: {promised} already."
            )
        return Words(
            title,
            [
                f"vm.overcommit_memory is 2, so the {size(self.available_bytes)} of RAM that was"
                " available did not count.",
                *(limit_sentences.of_job(self.limit) if self.limit else ()),
            ],
        )
