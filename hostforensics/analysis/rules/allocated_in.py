"""With `--why`: the function or the class that holds most of the job's growth, or why none does."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import allocations
from hostforensics.analysis.evidence.allocations import Allocated
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import allocation_sentences, part_advice
from hostforensics.domain.growth import LEAST_BYTES
from hostforensics.util.units import duration, percent, size

_ELSEWHERE = {
    "memray": f"The rest is in no live block of its Python's. {part_advice.MALLOC_RERUN}",
    "py-spy": "Stacks cannot show the rest, and memray can.",
    "class-histogram": "The rest is garbage, is outside the heap, or came after the last table.",
    "heap-sampling": (
        "The rest is garbage, is outside the heap as Buffers are, or came after the last table."
    ),
}


class AllocatedIn(Diagnosis):
    """`found.rows` are the report's `allocations`."""

    ids = ("allocated-in", "allocations-spread", "allocations-elsewhere")
    rank = Rank.GROWTH
    needs = ("recording",)

    found: Allocated

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (found := allocations.of(measures)) is None:
            return
        if found.rows:
            yield cls(found, name=None if found.named else "allocations-spread", severity="info")
        elif found.profiling.measured_bytes >= 2 * LEAST_BYTES:
            yield cls(found, name="allocations-elsewhere", severity="info")

    def words(self) -> Words:
        found, profiling = self.found, self.found.profiling
        when = (
            "from its start"
            if found.is_from_the_start
            else f"in {duration(profiling.seconds)} before its peak"
        )
        grew = f"The job grew by {size(profiling.measured_bytes)} {when}"
        evidence = [
            f"{grew}, and the profile has {size(profiling.profiled_bytes)}.",
            f"The method is {allocation_sentences.METHODS[profiling.method]}.",
            allocation_sentences.cost(profiling),
        ]
        if not found.rows:
            title = f"No code is named: {evidence[0][0].lower()}{evidence[0][1:]}"
            return Words(title, evidence[1:], _ELSEWHERE[profiling.method])
        if (own := found.own_class) and own.type != found.rows[0].type and own.objects:
            evidence.insert(
                0,
                f"Of the program's own classes, `{own.type}` grew most: by {own.objects:,}"
                f" objects.",
            )
        if found.named:
            advice = "Look for what keeps a reference to those objects, or take less at once."
            return Words(allocation_sentences.named(found.named), evidence, advice)
        first = found.rows[0]
        return Words(
            "No one place is known to hold most of the growth. The largest is"
            f" {allocation_sentences.place(first)}, with {percent(first.share, 1)}.",
            evidence,
        )
