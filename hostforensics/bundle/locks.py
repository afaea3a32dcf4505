"""Two advisory locks on a spool. The kernel drops them when their holder dies.

The recorder holds the first byte. `finish` takes the second to ask it to stop, which needs no
pid and works across pid namespaces. Closing any descriptor of the file drops a process's locks,
so a holder must use one descriptor throughout.
"""

import contextlib
import errno
import fcntl
import time

_OWNER, _STOP = 0, 1


def _try(fd: int, mode: int, byte: int) -> bool:
    try:
        fcntl.lockf(fd, mode | fcntl.LOCK_NB, 1, byte)
    except OSError as error:
        # On a file system without locks, nobody can be seen to hold one.
        return error.errno not in (errno.EACCES, errno.EAGAIN)
    return True


def _is_held(fd: int, byte: int) -> bool:
    if not _try(fd, fcntl.LOCK_SH, byte):
        return True
    with contextlib.suppress(OSError):
        fcntl.lockf(fd, fcntl.LOCK_UN, 1, byte)
    return False


def own(fd: int) -> bool:
    """Become the spool's owner, unless it has one."""
    return _try(fd, fcntl.LOCK_EX, _OWNER)


def own_soon(fd: int) -> bool:
    """Like `own`, but outlasts a reader that is testing the lock at this very moment."""
    for _ in range(100):
        if own(fd):
            return True
        time.sleep(0.01)
    return False


def is_owned(fd: int) -> bool:
    """Say whether another process is recording to the spool."""
    return _is_held(fd, _OWNER)


def request_stop(fd: int) -> bool:
    """Ask the recorder to stop, for as long as `fd` stays open."""
    return _try(fd, fcntl.LOCK_EX, _STOP)


def stop_requested(fd: int) -> bool:
    """Say whether another process asks the recorder to stop."""
    return _is_held(fd, _STOP)
