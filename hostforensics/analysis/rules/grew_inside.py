"""A large process kept growing in one part: its runtime's heap, malloc, thread stacks or another.

The part is told from the shapes of its mappings and from a JVM's counters, so it is likely and not
certain.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import inside
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.rules.shared import inside as judgement
from hostforensics.analysis.wording import inside as words
from hostforensics.records.report import InsidePart, ProcessInside
from hostforensics.units import duration, plural, size

# Every step of a build grows until it ends. A process is worth a finding if it grew for at least
# this share of the recording, over this many readings.
_LASTING_SHARE, _FEWEST_READINGS = 0.4, 3
_MOST_EVIDENCE = 3


class GrewInside(Diagnosis):
    """`part` is the one that grew."""

    ids = ("grew-inside",)
    rank = Rank.NOTE
    needs = ("recording",)
    most = 2

    process: ProcessInside
    part: InsidePart

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        has_job = bool(measures.processes.of_job)
        for split in inside.splits(measures):
            if len(split.readings) < _FEWEST_READINGS or (has_job and not split.process.in_job):
                continue
            each = judgement.judged(split)
            if each.grew and each.seconds >= _LASTING_SHARE * measures.recording.t[-1]:
                yield cls(each, each.grew, severity="info", weight=(each.growth or {})[each.grew])

    def words(self) -> Words:
        process, growth = self.process, self.process.growth or {}
        largest = sorted(process.parts, key=lambda part: -process.parts[part])[:_MOST_EVIDENCE]
        held = ", ".join(f"{size(process.parts[part])} in {words.PARTS[part]}" for part in largest)
        threads = f", as it started {plural(process.threads_added, 'thread')}"
        return Words(
            f"{process.name} (pid {process.pid}) grew most in {words.name(process, self.part)}:"
            f" by {size(growth[self.part])} in {duration(process.seconds)}"
            f"{threads if self.part == 'stacks' and process.threads_added > 0 else ''}.",
            [f"It then held {held}.", words.heap(process)],
            words.advice(process),
        )
