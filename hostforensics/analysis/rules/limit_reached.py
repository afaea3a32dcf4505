"""A program or a platform named the limit that it reached, such as a heap's cap or /dev/shm."""

from collections.abc import Iterator
from typing import get_args

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures, heap_room
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.wording import failure_sentences
from hostforensics.analysis.wording.terms import capitalised, first_clause
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.report.verdict import RanOut
from hostforensics.util.units import size

# A GPU's message has figures that another rule reasons from.
_OUTCOMES = [each for each in get_args(RanOut) if each != "gpu"]
_ADDRESS_SPACE = "`ulimit -v` allows {} of address space."
_SETS_SHM = (
    "That is --shm-size for Docker, or an emptyDir with `medium: Memory` in Kubernetes. Only what"
    " is written to it takes RAM."
)


class LimitReached(Diagnosis):
    """`count` is how many different messages of this kind the text has."""

    ids = ("limit-reached",)
    rank = Rank.REFUSAL
    most = 5

    failure: ClassifiedFailure
    count: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for failure, count in failures.by_kind(measures, *_OUTCOMES):
            if failure.printout.kind == "eviction":
                continue  # It has a rule of its own.
            severity, sign = failures.sign(measures, failure)
            yield cls(failure, count, severity=severity, sign=sign)

    def words(self) -> Words:
        statement, printout, claim, clue, limit, candidates = self.failure
        words = failure_sentences.of(statement, printout, self.count)
        if clue == "roomy-shm":
            return _beside_roomy_shm(words, candidates[0].pool)
        if self.sign and (heap := self.sign.pool) and heap.outer:
            if candidates:
                return _beside_stated_limit(words, heap, heap.outer)
            has_size = "used_bytes" in statement.figures or "{limit}" in str(printout.title)
            return _beside_heap(words, heap, heap.outer, has_size)
        stated = "The text gives /dev/shm {}." if claim.ran_out == "shm" else _ADDRESS_SPACE
        if claim.ran_out == "shm" and limit:
            words = words._replace(advice=_SETS_SHM)
        return failure_sentences.extended(words, evidence=stated.format(size(limit)) * bool(limit))


def _beside_roomy_shm(words: Words, shm: Pool) -> Words:
    return Words(
        f"The message often means a full /dev/shm, but the text gives it {size(shm.size)}, so it"
        " may have had another cause.",
        words.evidence,
        "Watch `df -h /dev/shm` while it runs. If that has room, look for a mapped file that was"
        " cut, or replaced on a network file system.",
    )


def _beside_stated_limit(words: Words, heap: Pool, outer: Pool) -> Words:
    whole = "its memory limit" if outer.kind == "cgroup" else "the machine's RAM"
    both = f"Its cap is {size(heap.size)}, and {whole} is {size(outer.size)}"
    if not heap_room.is_full(heap):
        return failure_sentences.extended(words, evidence=f"{both}.")
    title = f"{words.title} {both}, which has no room for a larger one."
    return Words(title, words.evidence, "Or make the program keep less.")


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
