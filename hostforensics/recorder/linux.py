"""The few system calls that Python's standard library lacks."""

import ctypes
import os
import signal

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 1, 15, 36
_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = (
    (0x2000, 0x4000, 0x8000) if os.uname().machine.startswith(("ppc", "sparc")) else (1, 2, 4)
)


def set_name(name: str) -> None:
    """Set the name that ps and the kernel's task table show."""
    _libc.prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)


def die_with_parent(parent: int) -> None:
    """Have the kernel kill this process when `parent`, which forked it, ends."""
    _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent ends."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)


def lock_pages() -> None:
    """Keep every page that we have touched, or will touch, in RAM."""
    if _libc.mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
