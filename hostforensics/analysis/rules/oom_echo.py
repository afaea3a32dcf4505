"""Another program mentions an OOM kill or an eviction, and the kernel's report is not there."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import UNKNOWN, Claim, Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.wording import (
    remedies,
)
from hostforensics.analysis.wording.terms import lines_like
from hostforensics.records.oom import LogEvent

_WORDS = {
    "oom-echo": (
        "Another program mentions an OOM kill, but the kernel's own report is not here.",
        f"Get the kernel's log: {remedies.WHOLE_REPORT}.",
    ),
    "eviction": (
        (
            "The kubelet evicted a pod because its node was low on memory. That gives exit 137"
            " without any OOM kill."
        ),
        "Set the pod's memory request to what it uses, and see `kubectl describe node`.",
    ),
}


class OomEcho(Diagnosis):
    """`events` are the lines that mention it."""

    ids = tuple(_WORDS)
    rank = Rank.REFUSAL

    events: list[LogEvent]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (events := measures.logged("echo")) and not gather.cases(measures):
            yield cls(events, claim=UNKNOWN)
        if events := measures.logged("eviction"):
            yield cls(events, name="eviction", claim=Claim("host", "measured"), weight=1)

    def words(self) -> Words:
        title, advice = _WORDS[self.id]
        return Words(title, [lines_like(self.events)], advice)
