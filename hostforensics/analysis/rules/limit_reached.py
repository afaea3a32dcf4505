"""A program or a platform named the limit that it reached, such as a heap's cap or /dev/shm."""

from collections.abc import Iterator
from typing import get_args

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures, heap_room
from hostforensics.analysis.evidence.failures import Judged
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.wording import failure_sentences
from hostforensics.analysis.wording.terms import capitalised, first_clause
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.report.verdict import RanOut
from hostforensics.util.units import size

# A GPU's message has figures that another rule reasons from.
_OUTCOMES = [each for each in get_args(RanOut) if each != "gpu"]


class LimitReached(Diagnosis):
    """`count` is how many different messages of this kind the text has."""

    ids = ("limit-reached",)
    rank = Rank.REFUSAL
    most = 5

    failure: Judged
    count: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for failure, count in failures.by_kind(measures, *_OUTCOMES):
            if failure.printout.kind == "eviction":
                continue  # It has a rule of its own.
            severity, sign = failures.sign(measures, failure)
            yield cls(failure, count, severity=severity, sign=sign)

    def words(self) -> Words:
        statement, printout, _, _, limit = self.failure
        evidence = f"`ulimit -v` allows {size(limit)} of address space." if limit else ""
        words = failure_sentences.of(statement, printout, self.count)
        if self.sign and (heap := self.sign.pool) and heap.outer:
            return _beside_heap(words, heap, heap.outer, "used_bytes" in statement.figures)
        return failure_sentences.extended(words, evidence=evidence)


def _beside_heap(words: Words, heap: Pool, outer: Pool, has_size: bool) -> Words:
    """Return a program's words on its heap, with what the recording shows in their place."""
    said = first_clause(words.title) + (
        f" at {size(heap.size)}" if heap.size and not has_size else ""
    )
    where = str(owner(outer.name, outer.workload)) if outer.name else "the host"
    whole = f"{'Its limit' if outer.name else 'Its RAM'} is {size(outer.size)}"
    evidence = [f"{capitalised(where)} had {size(outer.room)} to spare. {whole}."]
    if heap_room.is_full(heap):
        title = f"{said}, but {where} was full too, so a larger heap alone will not help."
        return Words(title, evidence, "Or make the program keep less.")
    title = f"{said}, while {where} had {size(outer.room)} to spare, so its cap can be raised."
    return Words(title, evidence, words.advice)
