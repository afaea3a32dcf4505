"""A limit held work up and killed nobody: throttling at memory.high, cache thrashing, or swapping.

It says whose limit that was. The host is blamed only if it had to reclaim for its own need. A
cgroup that is full of cache and reads each page once is not strained.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import strain as strains
from hostforensics.analysis.facts import Strain
from hostforensics.analysis.measures import job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.signs import UNKNOWN, Event, Sign
from hostforensics.analysis.wording import strain_sentences

_IDS = {"throttled": "throttled", "stalled": "throttled", "swapping": "swapping"}


class Thrashing(Diagnosis):
    """A limit that held work up without a kill."""

    ids = ("thrashing", "throttled", "swapping")
    rank = Rank.STRAIN
    needs = ("recording",)
    most = 5

    strain: Strain

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        has_job = job_ending.command(measures) is not None
        for each in sorted(strains.strains(measures), key=_stalled_seconds, reverse=True):
            t = float(measures.recording.t[each.stall.last_poll if each.stall else -1])
            claim = UNKNOWN if has_job and each.is_of_job is None else each.claim
            is_host = each.claim.ran_out == "host"
            yield cls(
                each,
                name=None if is_host else _IDS.get(each.kind),
                sign=Sign(Event.STALLED, claim, each.pool, t),
                is_next_door=has_job and each.is_of_job is False,
            )

    def subject(self) -> Subject | None:
        return self.strain.subject

    def words(self) -> Words:
        return strain_sentences.words(self.strain)


def _stalled_seconds(strain: Strain) -> float:
    return (strain.stall and strain.stall.stalled_seconds) or 0
