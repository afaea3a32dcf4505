"""The job came near a ulimit, pids.max or vm.max_map_count, and did not fail there."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import job_limit, limits_met
from hostforensics.analysis.measures import refusing_limits
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.refusing_limits import Approach
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording import limit_sentences


class NearLimit(Diagnosis):
    """`approach` is the nearest in the whole recording."""

    ids = ("near-limit",)
    rank = Rank.NOTE
    needs = ("recording",)
    most = 3

    approach: Approach

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        limit = job_limit.of(measures)
        for each in sorted(refusing_limits.between(measures), key=lambda each: -each.share):
            is_told = limit and limit.met.approach.use.key == each.use.key
            is_near = each.share >= limits_met.NEAR_SHARE or each.refusals
            if is_near and not is_told and each.use.limit not in ("commit", "tmpfs"):
                sign = Sign(Event.CAME_NEAR, None, limits_met.pool(measures, each.use))
                yield cls(each, severity="info", sign=sign)

    def words(self) -> Words:
        use = self.approach.use
        return Words(
            f"The job came near {limit_sentences.name(use)}: {limit_sentences.figures(use)}.",
            [
                "That limit refuses a request, however much RAM is free.",
                *limit_sentences.evidence(self.approach._replace(step=0), None, None),
            ],
        )
