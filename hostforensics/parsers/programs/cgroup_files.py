"""A cgroup's `memory.stat`, of version 1 or 2, with its limit if that was pasted too."""

from collections.abc import Iterator

from hostforensics.parsers.counters import UNLIMITED
from hostforensics.parsers.printout import COUNT, Printout, Table, regex
from hostforensics.records.statements import CgroupMemory

_COUNTERS = r"(?:^[a-z_0-9]{3,40}\x20\d{1,20}(?:\n|\Z)){2,}"
_LIMIT = rf"memory\.(?:max|limit_in_bytes):? ?({COUNT})$"
# The keys that say what the memory is. Any other line may be somebody's own text.
_KEYS = {
    "anon", "file", "kernel", "kernel_stack", "pagetables", "percpu", "sock", "shmem", "slab",
    "slab_reclaimable", "slab_unreclaimable", "file_dirty", "active_file", "inactive_file",
    "cache", "rss", "dirty", "swap", "unevictable", "active_anon", "inactive_anon",
}  # fmt: skip


def _stat(text: str) -> Iterator[CgroupMemory]:
    limits = [int(each) for each in regex(_LIMIT).findall(text)]
    for lines in regex(_COUNTERS).finditer(text):
        # The kernel's report of a kill holds the same lines, and is read as a report.
        if "cgroup stats for" in text[max(lines.start() - 600, 0) : lines.start()]:
            continue
        stat = {key: int(value) for key, value in map(str.split, lines[0].splitlines())}
        limit = stat.get("hierarchical_memory_limit", limits[-1] if limits else UNLIMITED)
        # Version 1 counts the cgroups below only under these keys.
        stat |= {key[6:]: value for key, value in stat.items() if key.startswith("total_")}
        if {"anon", "file"} <= stat.keys() or {"rss", "cache"} <= stat.keys():
            known = {key: min(value, UNLIMITED) for key, value in stat.items() if key in _KEYS}
            yield CgroupMemory(known, limit_bytes=limit if 0 < limit < UNLIMITED else None)


TABLES = [
    Table(
        [
            "inactive_file ",
            "memory.stat",
            "kernel_stack ",
            "rss_huge ",
            "file_mapped ",
            "total_rss ",
        ],
        _stat,
    )
]
PRINTOUTS = [
    Printout(
        "cgroup-oom-count",
        "kernel",
        "cgroup",
        [("oom_kill ", r"^oom [1-9]\d* oom_kill (?P<kills>[1-9]\d{0,9})$")],
        "The cgroup's memory.events shows that it reached its limit, and that processes were"
        " killed.",
        "Raise memory.max, through whatever made the cgroup, or make it use less.",
        evidence=["Its count of kills is {kills}."],
        is_echo_of_kill=True,
    ),
    Printout(
        "cgroup-high",
        "kernel",
        "cgroup",
        [("oom_kill ", r"^high (?P<times>[1-9]\d{0,18}) max \d+ oom 0 oom_kill 0$")],
        "The cgroup's memory.events shows that memory.high throttled it. Nothing was killed.",
        "Raise memory.high (MemoryHigh= for a unit). Its memory.pressure shows how long it waits.",
        evidence=["It went over that mark {times} times."],
    ),
    Printout(
        "cgroup-pids",
        "kernel",
        "tasks",
        ["fork rejected by pids controller"],
        "A cgroup reached its limit on processes and threads.",
        "Raise pids.max: TasksMax= for a unit, --pids-limit for Docker, podPidsLimit for the"
        " kubelet.",
    ),
]
