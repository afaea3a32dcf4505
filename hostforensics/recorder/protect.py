"""Keeping the recorder alive and awake on a host that is short of memory."""

import contextlib
import resource

from hostforensics.collectors.source import Source
from hostforensics.parsers import cgroup_stat, counters
from hostforensics.parsers.procfs import pid_cgroup, pid_status
from hostforensics.util import syscalls

_CAP_IPC_LOCK = 14
# Under a smaller limit, locking would make a later allocation fail.
_ENOUGH_LOCKABLE_BYTES = 1 << 30
# Each descriptor held on a file in /proc costs about 6.4 KiB of kernel memory. Two thirds of these
# are for processes. One beyond them costs four times as much to poll.
_MOST_HELD = 18_000
_RESERVED_DESCRIPTORS = 128


def protect() -> list[str]:
    """Protect this process, and return the protections that were not allowed."""
    denied = []
    try:
        _lock_pages()
    except OSError:
        denied.append("lock its memory")
    try:
        set_oom_score_adj(-1000)
    except OSError:
        denied.append("lower its oom_score_adj")
    return denied


def _lock_pages() -> None:
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    privileged = _CAP_IPC_LOCK in pid_status.bits(Source().read("/proc/self/status"), b"CapEff")
    if not privileged and 0 <= limit < _ENOUGH_LOCKABLE_BYTES:
        raise PermissionError
    syscalls.lock_pages()


def set_oom_score_adj(score: int, pid: int | None = None) -> None:
    """Tell the OOM killer how gladly it may take this process, or another."""
    with open(f"/proc/{pid or 'self'}/oom_score_adj", "w") as file:
        file.write(str(score))


def own_cgroup_folder() -> str:
    """Return the folder of our own cgroup, on cgroup v2."""
    return "/sys/fs/cgroup" + (pid_cgroup.path(Source().read("/proc/self/cgroup")) or "")


def room_in_own_cgroup() -> int | None:
    """Return what is left of our own cgroup's limit, if it has one. Cache counts as room."""
    own, folder = Source(), own_cgroup_folder()
    limit, used = (own.number(f"{folder}/memory.{name}") for name in ("max", "current"))
    if not (limit and used):
        return None
    stat = counters.pairs(own.read(f"{folder}/memory.stat") or b"")
    return limit - (cgroup_stat.unreclaimable(used, stat) or used)


def descriptors_to_hold() -> int:
    """Raise the limit on open files as far as is useful, and return how many may be held."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_HELD + _RESERVED_DESCRIPTORS
    if 0 <= soft < wanted:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard)
            )
        wanted = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(wanted - _RESERVED_DESCRIPTORS, 0)
