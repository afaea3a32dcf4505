"""The files of an sos report, as the one poll and the one scan that they amount to."""

import os
import re
from collections.abc import Iterator

from hostforensics.parsers import counters, kernel_tables, meminfo_paste, sos_commands
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.procfs import meminfo, mountinfo, pid_status, stat, swaps
from hostforensics.records.base import Missing
from hostforensics.records.poll import Cgroup, Poll, Process, Usage
from hostforensics.records.scan import KernelScan, TmpfsMount, TmpfsScan
from hostforensics.records.session import Host
from hostforensics.records.stream import Observation

FILES = re.compile(
    r"proc/(?:meminfo|vmstat|zoneinfo|slabinfo|swaps|stat|sysvipc/shm|(?:\d+/)?net/sockstat"
    r"|1/mountinfo|\d+/status|spl/kstat/zfs/a(?:rc|bd)stats|sys/kernel/(?:osrelease|hostname))"
    r"|etc/(?:passwd|hostname)|sos_commands/(?:host|general)/hostname(?:_-f)?"
    r"|sys/(?:devices/virtual/)?block/zram\d+/mm_stat"
    r"|sys/fs/cgroup/.*/(?:cgroup\.procs|memory\.(?:current|max|stat|(?:kmem\.)?usage_in_bytes|limit_in_bytes))"
    r"|sos_commands/(?:process/ps_(?:alxwww|auxwww|axo_pid.*comm_cgroup)|filesys/df_-al(?:_.*)?|date/date_--utc)"
)
_SLAB_ROWS = 12


def records(files: dict[str, bytes]) -> tuple[Host, list[Observation]]:
    """Return the host, and what else the files show."""
    date = meminfo_paste.date(decode(files.get("sos_commands/date/date_--utc", b"")).strip())
    poll = Poll(0, 0, True, meminfo.parse(files.get("proc/meminfo", b"")))
    host = Host(0, (date and date.wall) or 0, 0, _page_size(files, poll))
    host.kernel = decode(files.get("proc/sys/kernel/osrelease", b"")).strip() or None
    host.cpus = stat.cpus(files.get("proc/stat", b""))
    if not poll.meminfo:
        return host, [
            Missing(
                0,
                "the memory ledger",
                "the sos report has no proc/meminfo",
                "Run sos with its memory plugin.",
            )
        ]
    if "proc/zoneinfo" in files:
        poll.per_cpu_free_bytes = (
            counters.per_cpu_free_pages(files["proc/zoneinfo"]) * host.page_size
        )
    poll.swap = swaps.swaps(files.get("proc/swaps", b""))
    poll.compressed = [
        each
        for name, raw in files.items()
        if name.endswith("/mm_stat") and (each := swaps.zram(name.split("/")[-2], raw))
    ]
    poll.cgroups = list(_cgroups(files))
    _add_processes(files, poll)
    found: list[Observation] = [poll, _kernel_scan(files, host.page_size), *_tmpfs(files)]
    found.append(
        Missing(
            0,
            "pipes, memfds and what changes over time",
            "an sos report is one snapshot, and its parts are read seconds apart",
            "Run: sudo hostforensics collect",
        )
    )
    for what, present in (
        ("processes", poll.processes),
        ("cgroups", poll.cgroups),
        ("slab caches", files.get("proc/slabinfo")),
    ):
        if not present:
            found.append(Missing(0, what, "the sos report has none"))
    return host, found


def host_names(files: dict[str, bytes]) -> list[str]:
    """Return the names that the report gives for its host."""
    found = (raw for name, raw in files.items() if re.search(r"/hostname(?:_-f)?$", name))
    return [name for raw in found if re.fullmatch(r"[\w.-]+", name := decode(raw).strip())]


def _page_size(files: dict[str, bytes], poll: Poll) -> int:
    pages = counters.pairs(files.get("proc/vmstat", b"")).get("nr_slab_unreclaimable")
    ratio = poll.meminfo.get("SUnreclaim", 0) / pages if pages else 0
    return min((4096, 8192, 16384, 65536), key=lambda size: abs(size - ratio))


def _first(files: dict[str, bytes], pattern: str) -> bytes:
    return next((raw for name, raw in files.items() if re.fullmatch(pattern, name)), b"")


def _cgroup_folders(files: dict[str, bytes]) -> Iterator[tuple[str, str]]:
    """Yield each memory cgroup's folder in the report, and its path."""
    for name in files:
        if match := re.fullmatch(
            r"(sys/fs/cgroup(/.+))/memory\.current|(sys/fs/cgroup/memory(/.+))/memory\.usage_in_bytes",
            name,
        ):
            yield match[1] or match[3], match[2] or match[4]


def _cgroups(files: dict[str, bytes]) -> Iterator[Cgroup]:
    for folder, path in _cgroup_folders(files):
        usage, limit, kernel = (
            counters.number(
                files.get(f"{folder}/memory.{v2}") or files.get(f"{folder}/memory.{v1}")
            )
            for v2, v1 in (
                ("current", "usage_in_bytes"),
                ("max", "limit_in_bytes"),
                ("", "kmem.usage_in_bytes"),
            )
        )
        stat = counters.pairs(files.get(f"{folder}/memory.stat", b""))
        if usage is not None:
            yield Cgroup(
                path,
                usage,
                limit_bytes=limit,
                stat=stat | ({"kmem_usage": kernel} if kernel else {}),
            )


def _add_processes(files: dict[str, bytes], poll: Poll) -> None:
    homes = {
        pid: path
        for folder, path in _cgroup_folders(files)
        for pid in files.get(f"{folder}/cgroup.procs", b"").split()
    }
    listed = sos_commands.processes(
        files.get("sos_commands/process/ps_alxwww")
        or files.get("sos_commands/process/ps_auxwww", b"")
    )
    names = sos_commands.names(_first(files, "sos_commands/process/ps_axo.*"))
    with_status = {
        int(match[1])
        for name in files
        if (match := re.fullmatch(r"proc/([0-9]{1,9})/status", name))
    }
    for pid in sorted(listed.keys() | with_status):
        key, cgroup = len(poll.processes), homes.get(b"%d" % pid)
        status = pid_status.parse(files.get(f"proc/{pid}/status", b""))
        if status and status.anon_bytes is not None and status.file_bytes is not None:
            poll.processes.append(
                Process(key, pid, status.name, status.ppid, status.uid, cgroup=cgroup)
            )
            poll.usage.append(
                Usage(
                    key,
                    status.anon_bytes,
                    status.file_bytes,
                    status.shmem_bytes,
                    status.swap_bytes,
                    status.hwm_bytes,
                )
            )
        elif row := listed.get(pid):
            # `ps` does not split RSS. The missing high-water mark tells the analysis so.
            poll.processes.append(
                Process(key, pid, names.get(pid) or row.name, row.ppid, row.uid, cgroup=cgroup)
            )
            poll.usage.append(Usage(key, 0, row.rss_bytes, None, None, None))


def _kernel_scan(files: dict[str, bytes], page_size: int) -> KernelScan:
    gauges = kernel_tables.sockstat(_first(files, r"proc/.*sockstat"), page_size)
    gauges |= kernel_tables.zfs(_first(files, ".*/arcstats"), _first(files, ".*/abdstats"))
    slabs = kernel_tables.slabinfo(files.get("proc/slabinfo", b""), page_size)[:_SLAB_ROWS]
    return KernelScan(
        0, gauges, slabs, segments=kernel_tables.sysv_segments(files.get("proc/sysvipc/shm", b""))
    )


def _tmpfs(files: dict[str, bytes]) -> Iterator[TmpfsScan]:
    raw = _first(files, "sos_commands/filesys/df.*")
    sizes = sos_commands.df(raw)
    table = [
        each
        for each in mountinfo.mounts(files.get("proc/1/mountinfo", b""))
        if each.fstype in ("tmpfs", "devtmpfs")
    ]
    # Without the table of mounts, go by the name that most systems give the file system.
    points = {each.device: decode(os.fsencode(each.point)) for each in reversed(table)} or dict(
        enumerate(re.findall(r"^(?:dev)?tmpfs .*% (/.*)", decode(raw), re.MULTILINE))
    )
    if sizes:
        yield TmpfsScan(
            0,
            [
                TmpfsMount(device, point, *sizes[point])
                for device, point in points.items()
                if sizes.get(point, (0,))[0]
            ],
        )
