"""The report's tables, in the order in which every format shows them. Empty ones are left out."""

from collections.abc import Iterator

from hostforensics.analysis.kills import summary
from hostforensics.analysis.words import BUCKETS, describe_hidden, describe_shmem, largest_buckets
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.report import Growth, Kill, Memory, Report
from hostforensics.render.table import Cell, Table, bounded, counted, shared, sized, table
from hostforensics.units import duration, plural, size

_RSS = (
    "RSS is the memory that a process has in RAM. It counts shared pages again, so it ranks"
    " processes but does not add up."
)
_MOST_KILLS = 1000


def about(report: Report) -> str:
    """Return one line on what the report was made from."""
    source = report.source
    if report.hosts:
        return f"An overview of {plural(len(report.hosts), 'host')}."
    kinds = {
        "meminfo": "a pasted /proc/meminfo",
        "sos": "an sos report",
        "vgpu": "a HAMi vGPU region",
    }
    parts = [
        f"From {kinds.get(source.kind, f'a {source.kind}')}"
        + (f" of {source.label}" if source.label else ""),
        source.started and source.started[:19].replace("T", " ") + " UTC",
        source.duration_seconds
        and f"{plural(report.poll_count, 'poll')} in {duration(source.duration_seconds)}",
        source.kernel and f"Linux {source.kernel}",
        source.cpus and plural(source.cpus, "CPU"),
        report.memory and f"{size(report.memory.total_bytes)} of RAM",
    ]
    return ", ".join(str(part) for part in parts if part) + "."


def fleet(report: Report) -> list[Table]:
    """Return the tables of an overview."""
    hosts = table(
        "hosts",
        "Hosts",
        "One row for each --label, or for each boot where there is none.",
        "Host|Kills|RAM|Least available|Verdict on its worst recording",
        [
            [
                each.label,
                counted(each.kill_count),
                sized(each.total_bytes),
                sized(each.least_available_bytes),
                Cell(each.headline, detail=each.worst_recording),
            ]
            for each in report.hosts
        ],
    )
    recurring = table(
        "recurring",
        "What recurs",
        "A victim counts for each kill, and a holder for each incident.",
        "Name|Role|Times|Hosts|First|Last",
        [
            [
                each.name,
                each.role,
                counted(each.count),
                counted(len(each.hosts)),
                _minute(each.first),
                _minute(each.last),
            ]
            for each in report.recurring
        ],
    )
    return [each for each in (hosts, recurring) if each.rows]


def _minute(time: str | None) -> str | None:
    return time and time[:16].replace("T", " ")


def ledger(memory: Memory | None) -> list[Table]:
    """Return the ledger, and what is known to be inside its buckets."""
    return [each for each in _ledger(memory) if each.rows] if memory else []


def _ledger(memory: Memory) -> Iterator[Table]:
    total = memory.total_bytes
    when = f", {duration(memory.seconds)} in" if memory.seconds else ""
    yield table(
        "ledger",
        "Where the RAM is",
        f"At the poll with the least available memory{when}. The rows do not overlap, and add up to"
        f" {size(total)}.",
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


def place(cgroup: str | None) -> Cell:
    """Return a cell that names a cgroup's owner."""
    return Cell(
        "" if cgroup in (None, "/") else str(owner(cgroup or "")).removeprefix("cgroup "),
        detail=cgroup,
    )


def when(kill: Kill) -> str:
    """Return the best short form of a kill's time."""
    if kill.seconds is not None and not kill.earlier:
        return f"{kill.seconds:.1f} s in"
    return kill.time[:19].replace("T", " ") if kill.time else kill.logged_time or ""


def kills(report: Report) -> Table:
    """Return a row for each kill."""
    has_hosts = len({each.host for each in report.kills}) > 1 or bool(report.hosts)
    return table(
        "kills",
        "Kills",
        "The victim died, the trigger made the request that failed, and the holder had the most"
        " memory.",
        "When|Host|Victim|RSS|Trigger|Holder|Cause",
        [
            [
                when(each),
                each.host if has_hosts else None,
                summary.victim_name(each),
                sized(each.victim.rss_bytes),
                each.trigger.name if each.trigger else None,
                summary.describe(each.holder).rstrip(",") if each.holder else "unknown",
                each.cause,
            ]
            for each in report.kills[:_MOST_KILLS]
        ],
    )


def tallies(kill: Kill) -> list[Table]:
    """Return a kill's task table, tallied in each way that tells something."""
    tasks = kill.tasks
    if tasks is None:
        return []
    cut = "" if tasks.complete else " in what is left of its table"
    note = (
        f"The kernel listed {plural(tasks.count, 'task')}{cut}. Summed RSS counts shared pages"
        " again."
    )
    found = [
        table(
            "by-name",
            "Tasks at the kill, by name",
            note,
            "Name|Tasks|RSS",
            [[each.name, counted(each.count), sized(each.rss_bytes)] for each in tasks.by_name],
        )
    ]
    if tasks.by_cgroup:
        rows: list[list[Cell | str | None]] = [
            [
                place(each.cgroup).text or each.cgroup or "not seen by a poll",
                counted(each.count),
                sized(each.rss_bytes),
            ]
            for each in tasks.by_cgroup
        ]
        found.append(
            table(
                "by-cgroup",
                "By container or unit",
                "From the recording: the kernel's table has no such column.",
                "Owner|Tasks|RSS",
                rows,
            )
        )
    if len(tasks.by_user) > 1:
        found.append(
            table(
                "by-user",
                "By user",
                "",
                "Uid|Tasks|RSS",
                [
                    [str(each.uid), counted(each.count), sized(each.rss_bytes)]
                    for each in tasks.by_user
                ],
            )
        )
    return found


def details(report: Report) -> list[Table]:
    """Return the tables of processes, cgroups, tmpfs, swap, growth and GPUs."""
    return [
        each
        for each in (_tests(report), *_gpus(report), *_processes(report), *_stores(report))
        if each.rows
    ]


def _tests(report: Report) -> Table:
    return table(
        "tests",
        "Tests",
        "Growth is the peak RSS less that at the test's start. Left is what it had not given back"
        " by its end.",
        "Test|Outcome|Time|Growth|Peak|Left|GPU",
        [
            [
                Cell(each.name, detail=each.suite),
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
    yield table(
        "processes",
        "Largest processes",
        f"{_RSS} PSS shares those pages out.",
        "Name|Pid|Peak RSS|PSS|Swap|Job|In",
        [
            [
                each.name,
                counted(each.pid),
                sized(each.peak_rss_bytes),
                sized(each.pss_bytes),
                sized(each.peak_swap_bytes or None),
                "yes" if each.in_job else None,
                place(each.cgroup),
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
                each.name if name == "names" else place(each.name).text or each.name or "unknown",
                counted(each.count),
                sized(each.peak_rss_bytes),
            ]
            for each in groups
        ]
        if len(rows) > 1:
            yield table(
                name,
                f"Processes by {title}",
                "Each group at the poll where its summed RSS was largest.",
                f"{title.capitalize()}|Processes|Peak RSS",
                rows,
            )
    yield table(
        "cgroups",
        "Cgroups",
        "A cgroup is a group of processes with one memory limit, such as a container. Its use"
        " includes its cache and its descendants.",
        "Cgroup|Peak|Limit|Of limit|Kills|Mostly",
        [
            [
                place(each.path) if each.path != "/" else "/",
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
    return BUCKETS[growth.name].label if growth.kind == "bucket" else place(growth.name).text or "/"


def _stores(report: Report) -> Iterator[Table]:
    yield table(
        "tmpfs",
        "tmpfs",
        "Files on these mounts are kept in RAM.",
        "Mount|Peak use|Size|Seen by pid",
        [
            [each.path, sized(each.peak_used_bytes), sized(each.size_bytes), counted(each.pid)]
            for each in report.tmpfs
        ],
    )
    yield table(
        "swap",
        "Swap",
        "zram and zswap compress pages, and keep them in RAM.",
        "Area|Peak use|Size|RAM taken",
        [
            [each.name, sized(each.peak_used_bytes), sized(each.size_bytes), sized(each.ram_bytes)]
            for each in report.swap
        ],
    )
    yield table(
        "growth",
        "What grew",
        "Only steady growth over a long time suggests a leak.",
        "What|Grew|Shape|Per second|Full in",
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
            ]
            for each in report.growth
        ],
    )


def _gpus(report: Report) -> Iterator[Table]:
    rows: list[list[Cell | str | None]] = []
    for gpu in report.gpus:
        power = gpu.peak_power_milliwatts and gpu.peak_power_milliwatts // 1000
        total = "the host's" if gpu.unified else sized(gpu.total_bytes)
        rows.append(
            [
                f"{gpu.index}: {gpu.name or gpu.uuid}",
                Cell(size(gpu.peak_used_bytes), gpu.peak_used_bytes),
                total,
                counted(gpu.peak_utilization_percent),
                counted(gpu.peak_temperature_celsius),
                counted(power),
            ]
        )
        rows += [
            [
                f"{gpu.index}: MIG instance {each.id}",
                sized(each.peak_used_bytes),
                sized(each.total_bytes),
                None,
                None,
                None,
            ]
            for each in gpu.mig
        ]
    yield table(
        "gpus",
        "GPUs",
        "Each figure is its peak. A MIG instance is a partition of a GPU.",
        "GPU|Used|Memory|Busy %|°C|Watts",
        rows,
    )
    yield table(
        "gpu-processes",
        "Processes on GPUs",
        "A pid without a name is from another pid namespace, or ended between polls.",
        "GPU|Name|Pid|Peak|Kind|In",
        [
            [
                str(gpu.index),
                each.name,
                counted(each.pid),
                Cell(size(each.peak_bytes), each.peak_bytes),
                ", ".join(each.kinds),
                place(each.cgroup),
            ]
            for gpu in report.gpus
            for each in gpu.processes or []
        ],
    )
    yield table(
        "gpu-events",
        "GPU events",
        "An Xid is the NVIDIA driver's number for a fault.",
        "When|Kind|Times|Text",
        [
            [
                each.time and each.time[:19].replace("T", " "),
                f"Xid {each.xid}" if each.kind == "xid" else each.kind,
                counted(each.count),
                each.text,
            ]
            for each in report.gpu_events
        ],
    )
    rows = []
    for region in report.vgpu:
        name = Cell(region.container or "(a file)", detail=region.pod)
        rows += [
            [
                name,
                str(each.index),
                sized(each.used_bytes),
                sized(each.limit_bytes or None),
                *map(
                    sized,
                    (each.context_bytes, each.module_bytes, each.buffer_bytes, each.offset_bytes),
                ),
                counted(each.sm_util),
                sized(each.nvml_bytes),
                region.error,
            ]
            for each in region.devices
        ] or [[name, *[None] * 9, region.error or "no device yet"]]
    yield table(
        "vgpu",
        "HAMi vGPU",
        "Sums over each container's live slots, at its peak. SM is the use of the GPU's cores.",
        "Container|GPU|Used|Quota|Context|Module|Buffer|Offset|SM %|NVML|Problem",
        rows,
    )
