"""The tables of what used memory: tests, processes, cgroups, tmpfs and swap."""

from collections.abc import Iterator

from hostforensics.analysis.wording.terms import BUCKETS, largest_buckets, tmpfs_name
from hostforensics.records.report import Report
from hostforensics.records.report.memory import Growth
from hostforensics.render.sections.gpu_tables import gpus
from hostforensics.render.sections.job_tables import inside, limits, sizing
from hostforensics.render.sections.kill_tables import failures
from hostforensics.render.sections.pod_tables import pods
from hostforensics.render.sections.source_tables import is_recorded
from hostforensics.render.table import Cell, Table, bounded, counted, place, shared, sized, table
from hostforensics.util.units import duration

_RSS = (
    "RSS is the memory that a process has in RAM. It counts shared pages again, so it ranks"
    " processes but does not add up."
)


def details(report: Report) -> list[Table]:
    """Return the tables of failures, processes, cgroups, tmpfs, swap, growth and GPUs."""
    return [
        each
        for each in (
            failures(report),
            _tests(report),
            *sizing(report),
            limits(report),
            *gpus(report),
            *inside(report),
            pods(report),
            *_processes(report),
            *_stores(report),
        )
        if each.rows
    ]


def _tests(report: Report) -> Table:
    return table(
        "tests",
        "Tests",
        "Growth is the peak less the size at the test's start. Left is what it had not given back"
        " by its end.",
        "Test|Outcome|Time|Growth|Peak|Left|GPU",
        [
            [
                Cell(each.name, detail=each.suite, whole=True),
                each.outcome + (f", {each.unmeasured}" if each.unmeasured else ""),
                Cell(
                    "" if each.duration_seconds is None else f"{each.duration_seconds:.2f} s",
                    each.duration_seconds,
                ),
                bounded(each.growth_bytes, each.peak_is_lower_bound),
                bounded(each.peak_bytes, each.peak_is_lower_bound),
                sized(each.left_bytes),
                sized(each.gpu_peak_bytes),
            ]
            for each in report.tests
        ],
    )


def _processes(report: Report) -> Iterator[Table]:
    is_peak = is_recorded(report)
    when = "Each group at its largest. " * is_peak
    yield table(
        "processes",
        "Largest processes",
        f"{_RSS} PSS shares those pages out.",
        f"Name|Pid|{'Peak RSS' if is_peak else 'RSS'}|PSS|Swap|Job|In",
        [
            [
                each.name,
                counted(each.pid),
                sized(each.peak_rss_bytes),
                sized(each.pss_bytes),
                sized(each.peak_swap_bytes or None),
                "yes" if each.in_job else None,
                place(each.cgroup, each.workload),
            ]
            for each in report.processes
        ],
    )
    for name, title, groups in (
        ("names", "name", report.processes_by_name),
        ("owners", "container or unit", report.processes_by_cgroup),
    ):
        rows: list[list[Cell | str | None]] = [
            [
                each.name
                if name == "names"
                else place(each.name, each.workload).text or each.name or "unknown",
                counted(each.count),
                sized(each.peak_rss_bytes),
            ]
            for each in groups
        ]
        if len(rows) > 1:
            yield table(
                name,
                f"Processes by {title}",
                f"{when}Summed RSS counts shared pages again, so it is more than the group held.",
                f"{title.capitalize()}|Processes|{'Peak summed' if is_peak else 'Summed'} RSS",
                rows,
            )
    yield table(
        "cgroups",
        "Cgroups",
        "A cgroup is a group of processes with one memory limit, such as a container. Its use"
        " includes its cache and its descendants." + " Mostly is as of its fullest poll." * is_peak,
        f"Cgroup|{'Peak' if is_peak else 'Use'}|Limit|Of limit|Kills|Mostly",
        [
            [
                place(each.path, each.workload) if each.path != "/" else "/",
                sized(each.peak_bytes),
                sized(each.limit_bytes),
                shared(each.peak_bytes, each.limit_bytes),
                counted(each.oom_kills or None),
                ", ".join(largest_buckets(each.buckets, 2)),
            ]
            for each in report.cgroups
        ],
    )


def _what_grew(growth: Growth) -> str:
    if growth.kind == "process":
        return f"{growth.name} (pid {growth.pid})"
    return (
        (BUCKETS[growth.name].label if growth.name in BUCKETS else "memory in use")
        if growth.kind == "bucket"
        else place(growth.name, growth.workload).text or "/"
    )


def _stores(report: Report) -> Iterator[Table]:
    use = (
        "Peak use" if is_recorded(report) else "Most in use" if report.poll_count > 1 else "In use"
    )
    yield table(
        "tmpfs",
        "tmpfs",
        "Files on these mounts are kept in RAM.",
        f"Mount|{use}|Size|Seen by pid",
        [
            [
                Cell(tmpfs_name(each.path, each.workload), detail=each.path)
                if each.workload
                else each.path,
                sized(each.peak_used_bytes),
                sized(each.size_bytes),
                counted(each.pid),
            ]
            for each in report.tmpfs
        ],
    )
    yield table(
        "swap",
        "Swap",
        "zram and zswap compress pages, and keep them in RAM.",
        f"Area|{use}|Size|RAM taken",
        [
            [each.name, sized(each.peak_used_bytes), sized(each.size_bytes), sized(each.ram_bytes)]
            for each in report.swap
        ],
    )
    yield table(
        "growth",
        "What grew",
        "Only steady growth over a long time suggests a leak.",
        "What|Grew|Shape|Per second|Full in|Limit",
        [
            [
                _what_grew(each),
                sized(each.grew_bytes),
                each.shape,
                sized(each.bytes_per_second),
                Cell(
                    "" if each.seconds_until_full is None else duration(each.seconds_until_full),
                    each.seconds_until_full,
                ),
                each.nearest_limit,
            ]
            for each in report.growth
        ],
    )
