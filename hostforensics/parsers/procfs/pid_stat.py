"""/proc/PID/stat. Reading it waits for a process that is stuck in exec."""

from typing import NamedTuple

_PF_FORKNOEXEC, _PF_KTHREAD = 0x40, 0x200000


class Stat(NamedTuple):
    """The fields that `status` lacks. Ticks are those of the clock, and count from the boot."""

    group: int
    session: int
    has_terminal: bool
    is_kernel_thread: bool
    # It has forked, and not run a program of its own since.
    is_fork: bool
    minor_faults: int
    # Those of the children that it has waited for.
    children_minor_faults: int
    cpu_ticks: int
    start_ticks: int


def parse(raw: bytes | None) -> Stat | None:
    """Return the fields, or None if the text is no stat. The name may hold any byte but NUL."""
    fields = (raw or b"").rpartition(b")")[2].split(None, 20)[1:20]
    try:
        _, group, session, terminal, _, flags, faults, children, _, _, user, system = map(
            int, fields[:12]
        )
        start = int(fields[18])
    except (ValueError, IndexError):
        return None
    is_kernel, is_fork = bool(flags & _PF_KTHREAD), bool(flags & _PF_FORKNOEXEC)
    return Stat(
        group, session, terminal != 0, is_kernel, is_fork, faults, children, user + system, start
    )


def start_ticks(raw: bytes | None) -> int | None:
    """Return the start time alone."""
    return stat.start_ticks if (stat := parse(raw)) else None
