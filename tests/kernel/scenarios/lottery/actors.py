"""What the processes of any incident are made of. This runs only inside the guest.

Each actor keeps a socket open to the planter, and says goodbye before it exits. A socket that
closes without one is a death, whichever pid namespace it happened in.
"""

import ctypes
import itertools
import json
import mmap
import os
import select
import signal
import socket
import sys
import time

MIB = 1 << 20
SOCKET, CHANGES, GO, SCRATCH = "/run/lottery.sock", "/run/changes.json", "/run/go", "/scratch"
libc = ctypes.CDLL(None)
_line = None


def enter(name, adj=None):
    """Take a name, and report to the planter."""
    global _line
    if _line:
        _line.close()
    libc.prctl(15, name.encode())
    if adj is not None:
        with open("/proc/self/oom_score_adj", "w") as file:
            file.write(str(adj))
    _line = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    _line.connect(SOCKET)
    _line.send(name.encode())


def say(word):
    """Tell the planter `ready`, `done`, or a number of MiB that this process has just taken."""
    _line.send(str(word).encode() if isinstance(word, str) else f"+{word}".encode())


def changes():
    """Return what following the cures has changed. tests/lottery/follow.py has the keys."""
    with open(CHANGES) as file:
        return json.load(file)


def wait_for_go():
    """Wait until the recording has begun."""
    while not os.path.exists(GO):
        time.sleep(0.2)


def leave(status=0):
    _line.send(b"bye")
    os._exit(status)


def is_over(wait=0.0):
    """The planter writes to each actor once the incident has happened."""
    return bool(select.select([_line], [], [], max(wait, 0))[0])


def fork(name, work, adj=None):
    if (pid := os.fork()) == 0:
        try:
            enter(name, adj)
            _kept = work()
            signal.pause()
        except BaseException:
            sys.excepthook(*sys.exc_info())
        leave(1)
    return pid


def touch(size):
    area = mmap.mmap(-1, int(size * MIB), flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    say(size)
    return area


def write(area, first_mib, count):
    """Touch a part of an area, or make a copy of it if a fork shares it."""
    pages = range(len(area))[int(first_mib * MIB) : int((first_mib + count) * MIB) : 4096]
    area[pages.start : pages.stop : 4096] = b"x" * len(pages)
    say(count)


def fill_tmpfs(rate, most):
    with open(f"{SCRATCH}/data", "wb", buffering=0) as file:
        ramp(lambda: (file.write(bytes(2 * MIB)), say(2)), 2, rate, most)


def ramp(step, step_mib, rate, most=None):
    """Call `step` at a pace of `rate` MiB a second, and return what it made."""
    kept, start = [], time.monotonic()
    for count in itertools.count(1):
        kept.append(step())
        if is_over(start + count * step_mib / rate - time.monotonic()):
            break
        if most and count * step_mib >= most:
            break
    return kept
