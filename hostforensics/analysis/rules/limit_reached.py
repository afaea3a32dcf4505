"""A program or a platform named the limit that it reached, such as a heap's cap or /dev/shm."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, RefusalWeight, Words
from hostforensics.analysis.facts import HeapRoom
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.rules.shared import failures, heap_room
from hostforensics.analysis.rules.shared.failures import Judged
from hostforensics.analysis.wording import failure_sentences, heap_advice
from hostforensics.util.units import size

_OUTCOMES = ("host", "cgroup", "heap", "address-space", "commit", "shm", "tasks", "mappings")


class LimitReached(Diagnosis):
    """`count` is how many different messages of this kind the text has.

    `heap` is the room beside a full heap, which only a recording shows.
    """

    ids = ("limit-reached",)
    rank = Rank.REFUSAL
    most = 5

    failure: Judged
    count: int
    heap: HeapRoom | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for failure, count in failures.by_kind(measures, *_OUTCOMES):
            if failure.printout.kind == "eviction":
                continue  # It has a rule of its own.
            severity, claim = failures.severity_and_claim(measures, failure)
            is_kill = failures.kills(failure)
            weight = RefusalWeight.KILL_AT_NAMED_LIMIT if is_kill else RefusalWeight.NAMED_LIMIT
            heap = heap_room.of(measures, failure)
            yield cls(failure, count, heap, severity=severity, claim=claim, weight=weight)

    def words(self) -> Words:
        statement, printout, _, _, limit = self.failure
        evidence = f"`ulimit -v` allows {size(limit)} of address space." if limit else ""
        words = failure_sentences.of(statement, printout, self.count)
        if self.heap:
            return heap_advice.added(words, printout.kind, self.heap)
        return failure_sentences.extended(words, evidence=evidence)
