"""The tables of the job's needs and limits, and of what the largest processes are made of."""

from collections.abc import Iterator

from hostforensics.analysis.wording import allocation_sentences, part_advice
from hostforensics.analysis.wording.terms import LIMITS
from hostforensics.records.report import Report
from hostforensics.render.table import (
    COUNTED_LIMITS,
    Cell,
    Table,
    counted,
    place,
    shared,
    sized,
    table,
)
from hostforensics.util.units import duration, size


def sizing(report: Report) -> Iterator[Table]:
    """Yield the tables of the job's steps, its peak and its workers."""
    if not (found := report.sizing):
        return
    is_moment = bool(report.source.stretch and report.source.stretch.is_moment)
    yield table(
        "steps",
        "What the job ran then" if is_moment else "Largest steps",
        "Each of the job's processes at its own peak. They need not have run at one time."
        * (not is_moment),
        f"Step|Subject|{'Size' if is_moment else 'Peak'}|Ran for",
        [
            [
                each.name,
                each.subject,
                sized(each.peak_bytes),
                None if is_moment else _span(each.seconds),
            ]
            for each in found.steps
        ],
    )
    yield table(
        "at-peak",
        "What ran at the job's peak",
        "Each name's part of the peak. A shared page counts once.",
        "Name|Processes|Its part|Of the peak",
        [
            [
                each.name,
                counted(each.count or None),
                sized(each.bytes),
                shared(each.bytes, found.peak_bytes),
            ]
            for each in found.at_peak
        ],
    )
    yield table(
        "workers",
        "Workers against memory",
        f"The worst case, in which the largest {found.worker_name}"
        f" {'threads' if found.workers_are_threads else 'steps'} peak together. This run had"
        f" {found.worker_count}.",
        "Workers|Worst peak|Limit for that",
        [
            [counted(each.count), sized(each.peak_bytes), sized(each.limit_bytes)]
            for each in found.workers
        ],
    )


def _span(seconds: float) -> Cell:
    return Cell(duration(seconds) if seconds >= 0.1 else "< 0.1 s", seconds)


def allocations(report: Report) -> Table:
    """Return the table of `--why`."""
    method = allocation_sentences.METHODS[report.profiling.method] if report.profiling else ""
    return table(
        "allocations",
        "Where the memory was allocated",
        f"What each place gained and kept, by {method}.",
        "Function|File|Class|Objects|Grew|Share",
        [
            [
                each.function,
                each.file and f"{each.file}:{each.line}",
                each.type,
                counted(each.objects),
                sized(each.bytes),
                shared(round(1000 * each.share), 1000),
            ]
            for each in report.allocations
        ],
    )


def limits(report: Report) -> Table:
    """Return the table of the limits that refuse requests."""
    rows: list[list[Cell | str | None]] = []
    for each in report.limits:
        amount = counted if each.kind in COUNTED_LIMITS else sized
        whose = place(each.path) if each.kind == "cgroup-tasks" else each.name or each.path
        figures = amount(each.peak_used), amount(each.allowed), shared(each.peak_used, each.allowed)
        rows.append([LIMITS[each.kind], whose, *figures, counted(each.refusals or None)])
    return table(
        "limits",
        "Limits that refuse",
        "At these limits a request fails, and nothing is killed.",
        "Limit|Of|Most used|Allows|Share|Refusals",
        rows,
    )


def inside(report: Report) -> Iterator[Table]:
    """Yield the parts of the largest processes."""
    rows: list[list[Cell | str | None]] = []
    for each in report.inside:
        for part in sorted(each.parts, key=lambda part: -each.parts[part]):
            grown = each.growth[part] if each.growth else None
            if 20 * each.parts[part] < each.rss_bytes and part != each.grew:
                continue
            label = part_advice.name(each, part)
            if part == "heap" and each.heap and each.heap.limit_bytes:
                label += f", limited to {size(each.heap.limit_bytes)}"
            rows.append([f"{each.name} ({each.pid})", label, sized(each.parts[part]), sized(grown)])
    leading = sorted(report.inside, key=lambda each: not each.in_job)
    yield table(
        "inside",
        "Inside the largest processes",
        "Parts of a twentieth or more, told from the shapes of mappings. Growth is since the first"
        " reading; a JVM's heap has grown by what outlived its collections."
        + "".join(f" For {each.name}: {each.advice}" for each in leading[:1] if each.advice),
        "Process|Part|Resident|Grew",
        rows,
    )
