"""A large process kept growing in one part: its runtime's heap, malloc, thread stacks or another.

The part is told from the shapes of its mappings and from a JVM's counters, so it is likely and not
certain.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_part
from hostforensics.analysis.measures import process_parts
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.process_parts import Split
from hostforensics.analysis.wording import part_advice
from hostforensics.records.report.processes import InsidePart, ProcessInside
from hostforensics.util.units import duration, plural, size

# Every step of a build grows until it ends. A process is worth a finding if it grew for at least
# this share of the recording, and over this many readings if its start-up is among them.
_LASTING_SHARE, _FEWEST_READINGS = 0.4, 3
# With less than this share of its growth in the later half, a process only started up.
_LATER_SHARE = 0.1
_MOST_EVIDENCE = 3
_NO_COLLECTION = "No collection was seen meanwhile, so that may be garbage."


def _kept_growing(split: Split) -> bool:
    first, last = split.readings[0], split.largest
    middle = next(e for e in reversed(split.readings) if e.t <= (first.t + last.t) / 2)
    later, whole = (
        sum(Split(split.process, [each, last]).growth().values()) for each in (middle, first)
    )
    return later >= _LATER_SHARE * whole


class GrewInside(Diagnosis):
    """`part` is the one that grew."""

    ids = ("grew-inside",)
    rank = Rank.NOTE
    needs = ("recording",)
    most = 2

    process: ProcessInside
    part: InsidePart
    may_be_garbage: bool

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        has_job = bool(measures.processes.of_job)
        found = []
        for split in process_parts.splits(measures):
            fewest = _FEWEST_READINGS if split.process.first_poll else 2
            if len(split.readings) < fewest or (has_job and not split.process.in_job):
                continue
            each = notable_part.judged(measures, split)
            is_lasting = each.seconds >= _LASTING_SHARE * measures.recording.seconds
            if each.grew and is_lasting and _kept_growing(split):
                is_unsure = each.grew == "heap" and split.may_be_garbage
                found.append(cls(each, each.grew, is_unsure, severity="info"))
        yield from sorted(found, key=lambda each: -(each.process.growth or {})[each.part])

    def words(self) -> Words:
        process, growth = self.process, self.process.growth or {}
        largest = sorted(process.parts, key=lambda part: -process.parts[part])[:_MOST_EVIDENCE]
        held = ", ".join(
            f"{size(process.parts[part])} in {part_advice.PARTS[part]}" for part in largest
        )
        threads = f", as it started {plural(process.threads_added, 'thread')}"
        return Words(
            f"{process.name} (pid {process.pid}) grew by {size(growth[self.part])} in"
            f" {duration(process.seconds)}, in {part_advice.name(process, self.part)}"
            f"{threads if self.part == 'stacks' and process.threads_added > 0 else ''}.",
            [
                f"It then held {held}.",
                part_advice.heap(process),
                _NO_COLLECTION if self.may_be_garbage else None,
            ],
            part_advice.advice(process),
        )
