"""The ledger's tables."""

from collections.abc import Iterator

from hostforensics.analysis.wording.terms import BUCKETS, describe_hidden, describe_shmem
from hostforensics.records.report import Report
from hostforensics.records.report.memory import Memory
from hostforensics.render.sections.source_tables import is_recorded
from hostforensics.render.table import Cell, Table, shared, sized, table
from hostforensics.util.units import elapsed, size


def ledger(report: Report) -> list[Table]:
    """Return the ledger, and what is known to be inside its buckets."""
    memory = report.memory
    return [each for each in _ledger(memory, _when(report, memory)) if each.rows] if memory else []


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
