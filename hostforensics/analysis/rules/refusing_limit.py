"""The job failed at `ulimit -v`, `-d` or `-u`, at pids.max, or at vm.max_map_count.

These refuse a request and kill nobody, so the job may fail without a word about memory.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import job_limit, limits_met
from hostforensics.analysis.evidence.job_limit import JobLimit
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording import limit_sentences

_IDS = {"address-space": "address-space-limit", "tasks": "task-limit", "mappings": "mapping-limit"}


class RefusingLimit(Diagnosis):
    """Strict overcommit and a full tmpfs can do without a job, and have rules of their own."""

    ids = tuple(_IDS.values())
    rank = Rank.REFUSAL
    needs = ("recording",)

    limit: JobLimit

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (limit := job_limit.of(measures)) and (name := _IDS.get(limit.met.claim.ran_out)):
            pool = limits_met.pool(measures, limit.met.approach.use)
            yield cls(limit, name=name, sign=Sign(Event.REFUSED, limit.met.claim, pool))

    def words(self) -> Words:
        use, is_proven = self.limit.met.approach.use, self.limit.met.certainty == "measured"
        return Words(
            f"The job {'' if is_proven else 'most likely '}ran into {limit_sentences.name(use)}:"
            f" {limit_sentences.figures(use)}.",
            limit_sentences.of_job(self.limit),
        )
