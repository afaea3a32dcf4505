"""One program was killed on several days, so a restart has not mended the cause."""

import collections
from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence.kill_verdicts import judged
from hostforensics.analysis.measures import job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import kill_sentences
from hostforensics.records.report.kills import Kill

_DAY_SECONDS = 86400
# Kills that are closer together than this are one night's, though midnight lies between them.
_LEAST_SPAN_SECONDS = _DAY_SECONDS / 4


class RecurringVictim(Diagnosis):
    """`kills` has one for each day."""

    ids = ("recurring-victim",)
    rank = Rank.KILL
    most = 3

    kills: list[Kill]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        days: dict[object, dict[int, tuple[float, Kill]]] = collections.defaultdict(dict)
        for each in judged(measures):
            stamp, victim = each.case.logged.stamp, each.kill.victim
            seconds = stamp.uptime if stamp.wall is None else stamp.wall
            if seconds is not None and (who := victim.name or victim.cgroup):
                days[stamp.host, who].setdefault(int(seconds // _DAY_SECONDS), (seconds, each.kill))
        has_job = job_ending.command(measures) is not None
        for same in sorted(days.values(), key=len, reverse=True):
            times, kills = map(list, zip(*same.values(), strict=True))
            is_spread = max(times) - min(times) >= _LEAST_SPAN_SECONDS
            if is_spread and len({kill.incident for kill in kills}) > 1:
                is_past = all(kill.earlier for kill in kills)
                found = cls(kills, severity="info" if is_past else "warning")
                is_of_others = all(kill.victim.in_job is False for kill in kills)
                found.is_next_door = has_job and is_of_others and not is_past
                yield found

    def words(self) -> Words:
        first, last = (kill.time or kill.logged_time for kill in (self.kills[0], self.kills[-1]))
        return Words(
            f"{kill_sentences.victim_name(self.kills[0])} is a recurring victim: it was killed on"
            f" {len(self.kills)} different days.",
            [f"First at {first}, last at {last}."],
            "A restart does not mend this. Look for a leak or a scheduled job, and fix the cause"
            " that the incidents share.",
        )
