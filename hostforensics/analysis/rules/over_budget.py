"""The job's peak was above the budget that `--fail-above` gave it."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import job_size
from hostforensics.analysis.measures import job_budget, job_steps
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.pools import Pool, Share
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording import sizing_sentences
from hostforensics.records.report.job import Sizing
from hostforensics.records.report.kills import Holder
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
        sized, found = job_size.of(measures), job_budget.of(measures)
        if sized and found and found.seen.peak and found.outcome.answer == "over":
            peak, pool = (
                sized.sizing.peak_bytes or found.seen.peak.peak_bytes,
                Pool("budget", size=found.bytes),
            )
            if workers := job_steps.parallel(measures):
                holder = Holder("processes", workers.name, None, peak, "measured", workers.workers)
                pool.shares = [Share(holder, workers=workers)]
            yield cls(sized.sizing, peak, sign=Sign(Event.CAME_NEAR, None, pool))

    def words(self) -> Words:
        sizing, budget = self.sizing, self.sizing.budget_bytes or 0
        return Words(
            f"The job went {size(self.peak_bytes - budget)} over its budget of {size(budget)}.",
            [sizing_sentences.moment(sizing), sizing_sentences.largest_step(sizing)],
            "Make its largest steps smaller, or raise `--fail-above`.",
        )
