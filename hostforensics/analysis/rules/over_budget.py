"""The job's peak was above the budget that `--fail-above` gave it."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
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

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        sized = sizings.of(measures)
        budget = sized.sizing.budget_bytes if sized else None
        if sized and budget is not None and (sized.sizing.peak_bytes or 0) > budget:
            yield cls(sized.sizing)

    def words(self) -> Words:
        sizing, budget = self.sizing, self.sizing.budget_bytes or 0
        fitting = [each.count for each in sizing.workers if each.peak_bytes <= budget]
        fewer = f"Run at most {max(fitting)} {sizing.worker_name} at once" if fitting else None
        return Words(
            f"The job went {size((sizing.peak_bytes or 0) - budget)} over its budget of"
            f" {size(budget)}.",
            [sizing_sentences.moment(sizing), sizing_sentences.largest_step(sizing)],
            f"{fewer or 'Make its largest steps smaller'}, or raise `--fail-above`.",
        )
