"""Signals by their numbers on Linux. A reader on another system has other ones in `signal`."""

SIGINT, SIGTRAP, SIGABRT, SIGBUS, SIGKILL, SIGSEGV, SIGTERM = 2, 5, 6, 7, 9, 11, 15
# A shell reports a death by a signal as this plus the signal's number.
STATUS_BASE = 128
KILLED_STATUS = STATUS_BASE + SIGKILL
# A time-out or a cancellation sends one of these first.
STOP_ORDERS = (SIGINT, SIGTERM)
# A runtime aborts when it cannot have memory, and a full tmpfs gives SIGBUS.
MAY_BE_MEMORY = (SIGABRT, SIGBUS, SIGTRAP)

_NAMES = (
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU",
    "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
)  # fmt: skip


def name(number: int) -> str:
    """Return `SIGKILL`, or `signal 40` for one that has no name."""
    return f"SIG{_NAMES[number - 1]}" if 1 <= number <= len(_NAMES) else f"signal {number}"
