"""The few system calls that Python lacks. conda's builds lack memfds and pidfds too."""

import ctypes
import errno
import fcntl
import os
import signal
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 1, 4, 15, 36
_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = (
    (0x2000, 0x4000, 0x8000) if os.uname().machine.startswith(("ppc", "sparc")) else (1, 2, 4)
)
# Calls this new have one number on x86, Arm, POWER, s390 and RISC-V alike.
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434
_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 8
_MFD_CLOEXEC, _IN_MODIFY = 1, 2


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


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


def forbid_core_dump() -> None:
    """Leave no core, whatever signal ends this process."""
    _libc.prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0), 0, 0, 0)


def watch_writes(path: str) -> int:
    """Return an inotify descriptor, which becomes readable when a file is written to."""
    fd = _checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
    try:
        _checked(_libc.inotify_add_watch(fd, os.fsencode(path), _IN_MODIFY))
    except OSError:
        os.close(fd)
        raise
    return fd


def lock_pages() -> None:
    """Keep every page that we have touched, or will touch, in RAM."""
    _checked(_libc.mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT))


def release_free_memory() -> None:
    """Give the kernel back the pages that malloc holds unused. Only glibc can."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(ctypes.c_size_t(0))


def memfd(name: str) -> int:
    """Return a descriptor of a new file in memory."""
    if not hasattr(_libc, "memfd_create"):
        raise OSError(errno.ENOSYS, "the C library has no memfd_create")
    return _checked(_libc.memfd_create(name.encode(), _MFD_CLOEXEC))


def pidfd(pid: int) -> int:
    """Return a descriptor that stays tied to the process that has this pid now."""
    return _checked(_libc.syscall(*map(ctypes.c_long, (_PIDFD_OPEN, pid, 0))))


def wait_status(process_fd: int) -> int | None:
    """Return how the process of a pidfd ended, once it is reaped. That takes Linux 6.15."""
    info = bytearray(struct.pack("Q56x", _PIDFD_INFO_EXIT))
    try:
        fcntl.ioctl(process_fd, _PIDFD_GET_INFO, info)
    except OSError:
        return None
    given, status = struct.unpack("Q52xi", info)
    return int(status) if given & _PIDFD_INFO_EXIT else None


def send_signal(process_fd: int, number: int) -> None:
    """Signal the process of a pidfd."""
    _checked(_libc.syscall(*map(ctypes.c_long, (_PIDFD_SEND_SIGNAL, process_fd, number, 0, 0))))
