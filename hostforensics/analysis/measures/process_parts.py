"""What are the largest processes made of, and which part of them grew?"""

import collections
from typing import NamedTuple

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.domain.heaps import cap_bytes
from hostforensics.records import composition
from hostforensics.records.composition import Inside, InsideScan
from hostforensics.records.report.processes import Heap, InsidePart
from hostforensics.util.units import MIB

# The usual size of a thread's stack, which few threads ever fill.
_STACK_BYTES = 8 * MIB


class Reading(NamedTuple):
    """One sample of a process's mappings."""

    t: float
    inside: Inside

    @property
    def parts(self) -> dict[InsidePart, int]:
        """Resident bytes by part."""
        each = self.inside
        # A large block of malloc's that follows a guard page has the shape of a stack too.
        stacks = min(each.stack_bytes, max(each.threads, 1) * _STACK_BYTES)
        return {
            "heap": each.heap_bytes,
            "malloc": each.malloc_bytes,
            "arenas": each.arena_bytes,
            "stacks": stacks,
            "other_anon": each.other_bytes + each.stack_bytes - stacks,
            "files": each.file_bytes,
            "shared": each.shared_bytes,
        }

    @property
    def total_bytes(self) -> int:
        """The process's RSS."""
        return sum(self.parts.values())

    def is_of_its_exit(self, before: "Reading") -> bool:
        """Say whether the threads, or a JVM's counters, went before the memory did."""
        now, then = self.inside, before.inside
        lost_threads = self.parts["stacks"] < now.stack_bytes <= then.threads * _STACK_BYTES
        had_counters, has_counters = (e.heap and e.heap.used_bytes is not None for e in (then, now))
        return lost_threads or bool(had_counters and not has_counters)


class Split(NamedTuple):
    """A process's readings, oldest first."""

    process: Known
    readings: list[Reading]

    @property
    def largest(self) -> Reading:
        """The last reading at which it was largest."""
        return max(reversed(self.readings), key=lambda each: each.total_bytes)

    @property
    def heap_use(self) -> list[tuple[float, int]]:
        """The heap at each reading: by its counters where it has them, else what is resident."""
        # A JVM's count of what is used stands still until its first collection.
        return [
            (t, max(heap.used_bytes or 0, 0 if heap.collections else inside.heap_bytes))
            for t, inside in self.readings
            if (heap := inside.heap)
        ]

    @property
    def heap(self) -> Heap | None:
        """The runtime's heap at its peak."""
        heaps = [heap for each in self.readings if (heap := each.inside.heap)]
        if not heaps:
            return None
        last, peak = heaps[-1], max(used for _, used in self.heap_use)
        limit = next((heap.limit_bytes for heap in reversed(heaps) if heap.limit_bytes), None)
        return Heap(min(peak, limit or peak), limit, last.runtime)

    @property
    def may_be_garbage(self) -> bool:
        """Whether it is a JVM that did not collect between its first reading and its largest."""
        before, after = self.readings[0].inside.heap, self.largest.inside.heap
        if not (after and after.runtime == "jvm"):
            return False
        return (after.collections or 0) <= ((before and before.collections) or 0)

    def growth(self) -> dict[InsidePart, int]:
        """Return how much each part grew, from the first reading to the largest."""
        first, last = self.readings[0], self.largest
        grown = {part: count - first.parts[part] for part, count in last.parts.items()}
        before, after = first.inside.heap, last.inside.heap
        if after and after.runtime == "jvm" and not self.may_be_garbage:
            # Garbage makes a heap's pages resident too. What outlives a collection is growth.
            grown["heap"] = (after.retained_bytes or 0) - ((before and before.retained_bytes) or 0)
        return grown


@cached
def splits(measures: Measures) -> list[Split]:
    """Return the processes that were looked into, largest first."""
    readings = collections.defaultdict(list)
    for scan in sorted(measures.recording.all(InsideScan), key=lambda scan: scan.t):
        poll = measures.recording.poll_at(scan.t)
        for each in scan.processes:
            if process := measures.processes.find(each.pid, poll):
                readings[process].append(Reading(scan.t, each))
    for taken in readings.values():
        while len(taken) > 1 and taken[-1].is_of_its_exit(taken[-2]):
            taken.pop()
    found = [Split(process, each) for process, each in readings.items()]
    return sorted(found, key=lambda each: -each.largest.total_bytes)


def heap_cap(measures: Measures, split: Split) -> int | None:
    """Return the cap of a process's heap: its own, or else an estimate of its runtime's default."""
    if (heap := split.heap) is None:
        return None
    limited = measures.cgroups.limiting(split.process.cgroup or "/")
    ram = [int(max(measures.ledger.total, default=0)), *(limited[1:] if limited else ())]
    return cap_bytes(composition.Heap(heap.runtime, heap.limit_bytes), min(ram))


@cached
def heaps(measures: Measures) -> dict[Known, Heap]:
    """Return the heap of each process that has one."""
    return {each.process: heap for each in splits(measures) if (heap := each.heap)}
