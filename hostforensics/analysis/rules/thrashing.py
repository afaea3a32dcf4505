"""A limit held work up and killed nobody: throttling at memory.high, cache thrashing, or swapping.

It says whose limit that was. The host is blamed only if it had to reclaim for its own need. A
cgroup that is full of cache and reads each page once is not strained.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import HOST, UNKNOWN, Diagnosis, Rank, Words
from hostforensics.analysis.facts import Strain
from hostforensics.analysis.measures import job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.rules.shared import strain as strains
from hostforensics.analysis.wording import strain_sentences

_IDS = {"throttled": "throttled", "stalled": "throttled", "swapping": "swapping"}


class Thrashing(Diagnosis):
    """Its facts are those of the strain."""

    ids = ("thrashing", "throttled", "swapping")
    rank = Rank.STRAIN
    needs = ("recording",)
    most = 5

    strain: Strain

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        has_job = job_ending.command(measures) is not None
        for each in strains.strains(measures):
            is_host = each.claim.ran_out == "host"
            yield cls(
                each,
                name=None if is_host else _IDS.get(each.kind),
                claim=UNKNOWN if has_job and each.is_of_job is None else each.claim,
                scope=HOST if is_host else each.cgroup,
                weight=(each.stall and each.stall.stalled_seconds) or 0,
                is_next_door=has_job and each.is_of_job is False,
            )

    def subject(self) -> Subject | None:
        return self.strain.subject

    def words(self) -> Words:
        return strain_sentences.words(self.strain)
