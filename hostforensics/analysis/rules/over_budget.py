"""The job's peak was above the budget that `--fail-above` gave it."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import job_budget
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.rules.shared import sizing as sizings
from hostforensics.analysis.wording import sizing_sentences
from hostforensics.records.report.job import Sizing
from hostforensics.util.units import size


class OverBudget(Diagnosis):
    """A budget is no limit that ran out, so this claims none."""

    ids = ("over-budget",)
    rank = Rank.STRAIN
    needs = ("recording",)

    sizing: Sizing
    peak_bytes: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        sized, found = sizings.of(measures), job_budget.of(measures)
        if sized and found and found.seen.peak and found.outcome.answer == "over":
            yield cls(sized.sizing, sized.sizing.peak_bytes or found.seen.peak.peak_bytes)

    def words(self) -> Words:
        sizing, budget = self.sizing, self.sizing.budget_bytes or 0
        fitting = [each.count for each in sizing.workers if each.peak_bytes <= budget]
        fewer = f"Run at most {max(fitting)} {sizing.worker_name} at once" if fitting else None
        return Words(
            f"The job went {size(self.peak_bytes - budget)} over its budget of {size(budget)}.",
            [sizing_sentences.moment(sizing), sizing_sentences.largest_step(sizing)],
            f"{fewer or 'Make its largest steps smaller'}, or raise `--fail-above`.",
        )
