"""The ledger's tables."""

from collections.abc import Iterator

from hostforensics.analysis.measures import buckets
from hostforensics.analysis.wording.terms import BUCKETS, describe_hidden, describe_shmem
from hostforensics.records.report import Report
from hostforensics.records.report.memory import Memory
from hostforensics.render.sections.source_tables import is_recorded
from hostforensics.render.table import Cell, Table, shared, sized, table
from hostforensics.util.units import elapsed, size

_LEAST_HOLDER_SHARE = 0.002
_UNNAMED = dict.fromkeys(("anon", "shmem", "unaccounted"), "not known") | {
    "hugetlb": "the pool of huge pages",
    "balloon": "the hypervisor",
}


def ledger(report: Report) -> list[Table]:
    """Return the ledger, and what is known to be inside its buckets."""
    memory = report.memory
    return [each for each in _ledger(memory, _when(report, memory)) if each.rows] if memory else []


def holders(report: Report) -> Table:
    """Return the largest holders of the host's RAM, of whatever kind. They do not overlap."""
    memory, found = report.memory, list[tuple[int, str, str]]()
    has_names = False
    for bucket, whole in buckets.held(memory.buckets if memory else {}).items():
        assert memory
        named = _named_in(memory, bucket)
        # The sizes of shared memory include what is in swap.
        scale = min(whole / (sum(count for _, count in named) or 1), 1)
        found += [(int(count * scale), name, bucket) for name, count in named]
        rest = whole - sum(int(count * scale) for _, count in named)
        unnamed = "others" if named else _UNNAMED.get(bucket, "the kernel")
        found.append((rest, unnamed, bucket))
        has_names |= bool(named)
    total, then = (memory.total_bytes, memory.seconds or 0) if memory else (0, 0)
    return table(
        "holders",
        f"Who held the RAM at {elapsed(then)}" if report.source.stretch else "Who holds the RAM",
        f"{_when(report, memory) if memory else ''}The rows do not overlap.",
        "Holder|Kind|Size|Share",
        [
            [name, BUCKETS[bucket].label, sized(count), shared(count, total)]
            for count, name, bucket in sorted(found, reverse=True)
            if has_names and count >= max(_LEAST_HOLDER_SHARE * total, 1)
        ],
    )


def _named_in(memory: Memory, bucket: str) -> list[tuple[str, int]]:
    if bucket == "anon":
        return [(each.name, each.bytes) for each in memory.anon_by_name]
    if bucket == "shmem":
        return [(describe_shmem(each), each.bytes) for each in memory.shmem_holders]
    return [
        ("likely " * (each.certainty == "likely") + describe_hidden(each), each.bytes)
        for each in memory.hidden_holders
        if each.bucket == bucket
    ]


def _when(report: Report, memory: Memory) -> str:
    if report.poll_count < 2:
        return ""
    look = "At the poll" if is_recorded(report) else "In the snapshot"
    since = f", {elapsed(memory.seconds)} in" if memory.seconds else ""
    return f"{look} with the least available memory{since}. "


def _ledger(memory: Memory, when: str) -> Iterator[Table]:
    total = memory.total_bytes
    summed = f"The rows do not overlap, and add up to {size(total)}."
    if unknown := memory.unknown_bytes:
        summed = f"The rows do not overlap. Another {size(unknown)} of {size(total)} is unknown."
    yield table(
        "ledger",
        "Where the RAM is",
        when + summed,
        "Bucket|Size|Share|What it is",
        [
            [
                BUCKETS[name].label,
                Cell(size(count), count),
                shared(count, total),
                BUCKETS[name].meaning,
            ]
            for name, count in memory.buckets.items()
            if count or name == "unaccounted"
        ],
    )
    rows: list[list[Cell | str | None]] = [
        [describe_hidden(each), sized(each.bytes), each.certainty, each.overlaps]
        for each in memory.unaccounted_holders
    ]
    rest: list[Cell | str | None] = ["not explained", sized(memory.unexplained_bytes), None, None]
    yield table(
        "unaccounted",
        "Inside the unaccounted memory",
        "Holders that no process and no line of /proc/meminfo shows.",
        "Holder|Size|Certainty|Overlap",
        rows and [*rows, rest],
    )
    rows = [[describe_shmem(each), sized(each.bytes)] for each in memory.shmem_holders]
    rest = ["not explained", sized(memory.shmem_unexplained_bytes)]
    yield table(
        "shmem",
        "Inside the shared memory",
        "These sizes include swapped pages, so the rest can be negative.",
        "Holder|Size",
        rows and [*rows, rest],
    )
    rows = [
        ["slab cache", each.name, sized(each.bytes), each.meaning] for each in memory.slab_caches
    ]
    rows += [
        ["page tables", f"{each.name} (pid {each.pid})", sized(each.bytes), None]
        for each in memory.page_tables
    ]
    rows += [
        ["allocation site", each.name, sized(each.bytes), None] for each in memory.allocation_sites
    ]
    rows += [
        [BUCKETS[each.bucket].label, describe_hidden(each), sized(each.bytes), each.overlaps]
        for each in memory.kernel_holders
    ]
    rows += [["vmalloc", each.name, sized(each.bytes), None] for each in memory.vmalloc_callers]
    rows = sorted(
        (row for row in rows if _value(row[2]) > total / 500), key=lambda row: -_value(row[2])
    )
    yield table(
        "kernel",
        "Inside the kernel's memory",
        "A slab cache holds kernel objects of one type.",
        "Kind|Name|Size|Usually",
        rows,
    )


def _value(cell: Cell | str | None) -> float:
    return (cell.value or 0) if isinstance(cell, Cell) else 0
