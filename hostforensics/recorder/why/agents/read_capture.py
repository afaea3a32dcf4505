"""Prints tables of the live bytes in a capture of memray's, by line. The job's Python runs it.

Its arguments are the capture, and the job's import path.
"""

from __future__ import annotations

import collections
import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import Any, NamedTuple

_LIBRARY = re.compile(
    r"/lib(?:64)?/python\d|/(?:site|dist)-packages/|/bin/[^/.]+$|^<|/hostforensics-why-"
)
_INSTALLED = re.compile(r"/(?:site|dist)-packages/")
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
# The sizes of Python's pools, before 3.10 and since. A sample's objects are at most half the last.
_POOL_BYTES, _SAMPLED_BYTES = (256 << 10, 1 << 20), 1024
# A line that takes so many bytes of pools between two snapshots fills them itself, and so does one
# that keeps the GIL for this many snapshots, as json.loads can. With a sample of this share from
# that time, the sample decides.
_BURST_BYTES, _HELD_SNAPSHOTS, _SAMPLED_SHARE = 4 << 20, 8, 0.002
# Python keeps some dead dicts, lists, floats and tuples for reuse, unseen by any allocator. So a
# line that only makes garbage seems to keep what another line took from there. A line is believed
# if it kept this share of its objects, or this many at once, which is more than those lists hold.
_KEPT_SHARE, _KEPT_AT_ONCE = 0.1, 500
# What lives through no more snapshots than this is garbage on its way.
_KEPT_SNAPSHOTS = 10
# If the lines that are believed have this share of the sample, they are its keepers.
_BELIEVED_SHARE = 0.3
_MOST_TABLES, _MOST_PLACES, _MOST_COUNTED = 16, 12, 1000


class Line(NamedTuple):
    """`file` is a path."""

    function: str
    file: str
    line: int


class _Blocks(NamedTuple):
    """Blocks that were alive from one snapshot until before another."""

    place: Line | None
    kind: str
    first: int
    end: int
    size: int
    objects: int
    innermost: Line | None


def place_of(stack: Sequence[Line]) -> Line | None:
    """Return the innermost line of the program's own code, or else of an installed package."""
    own = [each for each in stack if not _LIBRARY.search(each.file)]
    own = own or [each for each in stack if _INSTALLED.search(each.file)]
    own = own or [each for each in stack if each.file in ("<string>", "<stdin>")]
    if not own:
        return None
    around = (each for each in own if each.function not in _COMPREHENSIONS)
    outer = next(around, own[0])
    return own[0]._replace(function=outer.function) if outer.file == own[0].file else own[0]


def described(place: Line) -> dict[str, object]:
    """Return the fields of a place. Code that was compiled from a string can have any file name."""
    name = os.path.basename(place.file) if os.path.isfile(place.file) else None
    return {"function": place.function, "file": name, "line": place.line}


def _blocks(reader: Any, count: int) -> Iterable[_Blocks]:
    from memray import AllocatorType

    for record in reader.get_temporal_allocation_records(merge_threads=False):
        stack = [Line(*each) for each in record.stack_trace()]
        place, is_mapping = place_of(stack), record.allocator == AllocatorType.MMAP
        # What a library maps as it loads, or in a thread of its own, is mostly never touched.
        is_reserved = not stack or stack[0].file.startswith("<frozen importlib")
        for each in record.intervals:
            kind, mean = "exact", each.n_bytes / max(each.n_allocations, 1)
            if is_mapping and mean in _POOL_BYTES:
                kind = "pooled"
            elif is_mapping and is_reserved:
                continue
            elif record.allocator == AllocatorType.CALLOC and mean <= _SAMPLED_BYTES:
                kind = "sampled"
            end = (
                count
                if each.deallocated_before_snapshot is None
                else each.deallocated_before_snapshot
            )
            yield _Blocks(
                place,
                kind,
                each.allocated_before_snapshot,
                end,
                each.n_bytes,
                each.n_allocations,
                stack[0] if stack else None,
            )


def _with_bursts(blocks: list[_Blocks]) -> list[_Blocks]:
    """Return the blocks, with each pool that no sample speaks for at the line that took it."""
    bursts = collections.defaultdict(list)
    sampled: collections.Counter[int] = collections.Counter()
    beats = (e for e in blocks if e.innermost and e.innermost.function == "_heartbeat")
    # The tracker's thread beats every third snapshot, for as long as it gets the GIL.
    held = {
        n for e in beats if e.end - e.first >= _HELD_SNAPSHOTS for n in range(e.first + 3, e.end)
    }
    for each in blocks:
        if each.kind == "pooled" and (each.size >= _BURST_BYTES or each.first in held):
            bursts[each.place].append(each)
        elif each.kind == "sampled":
            sampled[each.first] += each.size
    unsampled = {
        each
        for group in bursts.values()
        if sum(sampled[n] for n in {e.first for e in group})
        < _SAMPLED_SHARE * sum(e.size for e in group)
        for each in group
    }
    return [each._replace(kind="exact") if each in unsampled else each for each in blocks]


def _without_reuse(blocks: list[_Blocks], capture: str) -> list[_Blocks]:
    """Return the blocks, less the samples that another line may have taken over."""
    from memray._memray import compute_statistics

    kept = collections.defaultdict(list)
    for each in blocks:
        if each.kind == "sampled" and each.end - each.first > _KEPT_SNAPSHOTS:
            kept[each.place, each.innermost].append(each)
    if sum(each.size for each in blocks if each.kind == "pooled") < 2 * _BURST_BYTES:
        return blocks
    statistics = compute_statistics(capture, num_largest=_MOST_COUNTED)
    made = {Line(*line): count for line, count in statistics.top_locations_by_count}
    doubted = {
        key
        for key, group in kept.items()
        if median_low(each.objects for each in group) < _KEPT_AT_ONCE
        and sum(each.objects for each in group)
        < _KEPT_SHARE * (made.get(key[1], 0) if key[1] else 0)
    }
    sizes = {key: sum(each.size for each in group) for key, group in kept.items()}
    believed = max((size for key, size in sizes.items() if key not in doubted), default=0)
    is_known = believed >= _BELIEVED_SHARE * (believed + sum(sizes[key] for key in doubted))
    found = []
    for each in blocks:
        if each.kind != "sampled" or (each.place, each.innermost) not in doubted:
            found.append(each)
        elif not is_known:
            found.append(each._replace(place=None))
    return found


def _moments(blocks: list[_Blocks], count: int) -> list[int]:
    """Return evenly spread snapshots, with that of the peak and the last."""
    changes = [0] * (count + 1)
    for each in blocks:
        changes[each.first] += each.size
        changes[each.end] -= each.size
    totals = list(itertools.accumulate(changes[:count]))
    step = -(-count // _MOST_TABLES)
    return sorted({*range(0, count, step), totals.index(max(totals)), count - 1})


def _table(blocks: list[_Blocks], moment: int) -> dict[str, object]:
    sums: dict[str, collections.Counter[Line | None]] = collections.defaultdict(collections.Counter)
    for each in blocks:
        if each.first <= moment < each.end:
            sums[each.kind][each.place] += each.size
    exact, sampled = sums["exact"], sums["sampled"]
    largest = (place for each in (exact, sampled) for place, _ in each.most_common(_MOST_PLACES))
    places = [
        {**described(each), "bytes": exact[each], "sampled_bytes": sampled[each]}
        for each in dict.fromkeys(largest)
        if each
    ]
    totals = {f"{kind}_bytes": sum(sums[kind].values()) for kind in ("pooled", "sampled")}
    return {"total_bytes": sum(exact.values()), "places": places, **totals}


def main() -> None:
    """Print a line of JSON for each table. Its times are Unix seconds."""
    sys.path[:] = sys.argv[2:]
    import memray

    reader = memray.FileReader(sys.argv[1])
    since = reader.metadata.start_time.timestamp()
    times = [each.time / 1000 for each in reader.get_memory_snapshots()]
    # What came after the last snapshot counts as one more.
    times.append(max(times, default=since) + 0.001)
    blocks = _with_bursts(list(_blocks(reader, len(times))))
    blocks = _without_reuse(blocks, sys.argv[1])
    for moment in _moments(blocks, len(times)):
        print(json.dumps({"time": times[moment], "since": since, **_table(blocks, moment)}))


if __name__ == "__main__":
    main()
