"""What to do about a kill: the setting, with a figure."""

from hostforensics.analysis import remedies
from hostforensics.analysis.kills import summary
from hostforensics.analysis.kills.verdicts import Verdict
from hostforensics.analysis.words import HOLDERS, RECLAIMABLE, sentence, setting
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.report import Holder, Kill
from hostforensics.units import size

WHOLE_REPORT = (
    "sudo journalctl -k --no-pager > kernel.log (with -b -1 after a reboot), or sudo dmesg >"
    " kernel.log"
)
_RECORD_JOB = "hostforensics collect -- COMMAND"
# What a cap leaves to the rest of the host, beyond what the rest used.
_HEADROOM = 0.1

_FIXED = {
    "manual": (
        "Find who pressed SysRq-f or wrote f to /proc/sysrq-trigger. The sysctl kernel.sysrq can"
        " forbid the key."
    ),
    "fragmentation": (
        "More RAM will not help. Upgrade the kernel, since 4.6 to 4.8 killed too soon here; or"
        " raise vm.min_free_kbytes, and compact with `echo 1 > /proc/sys/vm/compact_memory`."
    ),
    "node-limit": (
        "Allow more NUMA nodes (cpuset.mems, or `numactl --preferred` in place of `--membind`), or"
        " spread the load over them."
    ),
    "page-tables": remedies.PAGE_TABLES,
}


def for_kill(verdict: Verdict) -> str:
    """Return the advice that fits a kill's cause."""
    kill, holder, dump = verdict.kill, verdict.kill.holder, verdict.case.logged.dump
    if kill.cause in _FIXED:
        return _FIXED[kill.cause]
    if kill.cause == "hugetlb":
        recorded = verdict.memory.hugetlb_unused_bytes if verdict.memory else None
        unused = dump.hugetlb_free_bytes if dump else recorded
        return remedies.for_huge_pages(unused)
    if holder and holder.count is None:
        text = _for_kind(verdict, holder)
        return f"{text} Or {_raise_limit(kill)}." if kill.scope == "cgroup" else text
    if kill.cause == "cgroup-limit":
        fit = _jobs_that_fit(kill, holder)
        return (
            sentence(_raise_limit(kill) + (f", or {fit}" if fit else ""))
            + " What it needs may be more: the kill cut it short."
        )
    if holder and kill.cause != "unknown" and kill.total_bytes:
        return _for_processes(kill, holder)
    if kill.killer == "systemd-oomd":
        return (
            "See its thresholds with `oomctl`. ManagedOOMPreference=avoid spares a unit. To see"
            f" who held the memory, record it: `{_RECORD_JOB}`."
        )
    if kill.killer == "earlyoom":
        return (
            f"earlyoom logs no task table. To see who held the memory, record it: `{_RECORD_JOB}`."
            " Its -m and --avoid options set when it acts, and on whom."
        )
    return f"Get the kernel's whole report, from its `invoked oom-killer` line on: {WHOLE_REPORT}."


def _for_kind(verdict: Verdict, holder: Holder) -> str:
    kill = verdict.kill
    if holder.kind == "shmem":
        return remedies.for_shmem(
            remedies.largest_shmem(verdict.memory) if holder.name else None,
            _room(kill, holder) * 0.8,
        )
    if holder.name in HOLDERS:
        return remedies.for_hidden(holder.name)
    if holder.kind == "slab":
        inside = (
            "Kernel memory counts against the limit: look for full pipes and sockets, or for very"
            " many open or cached files."
        )
        return inside if kill.scope == "cgroup" else remedies.SLAB
    dump = verdict.case.logged.dump
    swapped = dump.swap_bytes.get("total", 0) - dump.swap_bytes.get("free", 0) if dump else 0
    zram = (
        f"{size(swapped)} was swapped: if that is zram, it is the likely holder (`zramctl`). "
        if 2 * swapped > holder.bytes
        else ""
    )
    return zram + (remedies.UNEXPLAINED if verdict.memory else remedies.UNSEEN)


def _raise_limit(kill: Kill) -> str:
    if not kill.total_bytes:
        return "raise that cgroup's memory limit"
    path = kill.limited_cgroup or kill.victim.cgroup or ""
    return (
        "raise the limit by half"
        f" ({remedies.limit_setting(path, kill.total_bytes * 1.5, round_up=True)})"
    )


def _room(kill: Kill, holder: Holder) -> float:
    """Return what the holder could have had, with some headroom left."""
    spare = sum((kill.buckets or {}).get(name) or 0 for name in RECLAIMABLE)
    room = holder.bytes + spare - _HEADROOM * (kill.total_bytes or 0)
    return min(max(room, holder.bytes / 2), 0.9 * holder.bytes)


def _jobs_that_fit(kill: Kill, holder: Holder | None) -> str | None:
    if not (holder and holder.kind == "processes" and holder.count and holder.bytes):
        return None
    each = holder.bytes / holder.count
    return (
        f"run at most {max(int(_room(kill, holder) // each), 1)} {holder.name} at once, not"
        f" {holder.count} (each took about {size(each)})"
    )


def _for_processes(kill: Kill, holder: Holder) -> str:
    room, fit = _room(kill, holder), _jobs_that_fit(kill, holder)
    is_victim = summary.is_among_holders(kill)
    cgroup = holder.cgroup or (kill.victim.cgroup if is_victim else None)
    if cgroup and cgroup != "/":
        cap = f"cap {owner(cgroup)} ({remedies.limit_setting(cgroup, room)})"
    else:
        cap = (
            f"cap {holder.name} (`systemd-run --scope -p MemoryMax={setting(room)}`, or its"
            " container's limit)"
        )
    if is_victim and holder.kind == "process":
        return (
            f"{holder.name} needs more than this host has for it: make it use less, or add RAM. To"
            f" protect the rest meanwhile, {cap}."
        )
    text = sentence(f"{fit}, and {cap}" if fit else cap)
    if not is_victim and kill.victim.name and 2 * (kill.victim.rss_bytes or 0) < holder.bytes:
        text += f" Making {kill.victim.name} smaller will do little."
    return text
