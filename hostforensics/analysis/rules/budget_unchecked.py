"""The job was not measured well enough to be held to its `--fail-above`, which is no pass."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import job_budget
from hostforensics.analysis.measures.core import Measures
from hostforensics.domain import budget
from hostforensics.records.session import JobEnd
from hostforensics.util.units import size


class BudgetUnchecked(Diagnosis):
    """A job that failed keeps its own status, so its budget does not matter."""

    ids = ("budget-unchecked",)
    rank = Rank.STRAIN
    needs = ("recording",)

    budget_bytes: int
    gap: budget.Gap
    seen: budget.Seen

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        found, end = job_budget.of(measures), measures.recording.last(JobEnd)
        has_failed = end and end.exit_status
        if found and found.outcome.gap and not (has_failed or measures.recording.is_live):
            yield cls(found.bytes, found.outcome.gap, found.seen)

    def words(self) -> Words:
        why, way_out = budget.explain(self.gap, self.seen)
        title = f"The job could not be held to its budget of {size(self.budget_bytes)}: {why}."
        return Words(title, [], way_out)
