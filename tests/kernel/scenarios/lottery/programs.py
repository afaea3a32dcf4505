"""The made-up programs of untidy incidents. This runs only in the guest, and is also a command.

Each says `ready` once it is at its steady size, and `done` once its work has passed. One that was
there before the recording waits for `GO` to begin its work.
"""

import ctypes
import itertools
import mmap
import os
import signal
import sys
import time

from . import real_programs
from .actors import (
    MIB,
    changes,
    enter,
    fill_tmpfs,
    fork,
    is_over,
    leave,
    libc,
    ramp,
    say,
    touch,
    wait_for_go,
    write,
)  # fmt: skip
from .untidy import REAL, draw


def run(program):
    enter(program.name, program.adj)
    if program.uid:
        os.setuid(program.uid)
    if program.does in REAL:
        return getattr(real_programs, program.does)(program)
    return globals()[program.does](program)


def _ready():
    say("ready")
    wait_for_go()


def steady(program):
    kept = touch(program.mib)
    _ready()
    say("done")
    return kept


def grow(program):
    kept = ramp(lambda: touch(2), 2, program.rate, program.mib)
    say("done")
    return kept


def _leaked(program):
    is_mended = program.name in changes()["mended"]
    return None if is_mended else ramp(lambda: touch(1), 1, program.rate)


def leak(program):
    return steady(program), _leaked(program)


def batches(program):
    def batch():
        _kept = ramp(lambda: touch(4), 4, program.rate, program.mib)
        time.sleep(1.2)
        leave()

    say("done")
    while not is_over(0.5):
        os.waitpid(fork(program.name, batch), 0)


def pool(program):
    """The workers leak at unequal rates, as their shares of the requests differ."""

    def start(number):
        own = program._replace(rate=program.rate * (0.8 + 0.2 * (number % 3)))
        fork(program.name, lambda: (touch(program.mib), wait_for_go(), _leaked(own)))

    count = changes()["workers"].get(program.name, program.workers)
    for number in range(count):
        start(number)
    _ready()
    say("done")
    for number in itertools.count(count):
        os.wait()
        if is_over():
            return
        start(number)


def saver(program):
    data, places = touch(program.mib), itertools.count(0, 2)
    _ready()
    time.sleep(2.5)
    child = fork(program.name, lambda: None)
    ramp(lambda: write(data, next(places), 2), 2, program.rate, program.mib)
    time.sleep(1)
    say("done")
    return data, child


def _disk_cache(mib):
    """Return a mapping of a part of the root disk that nothing else reads."""
    with open("/dev/vda", "rb") as disk:
        pages = mmap.mmap(disk.fileno(), int(mib) * MIB, access=mmap.ACCESS_COPY, offset=1200 * MIB)
        disk.seek(1200 * MIB)
        while disk.tell() < (1200 + int(mib)) * MIB:
            disk.read(MIB)
        say(int(mib))
        return pages, os.dup(disk.fileno())


def locker(program):
    pages, disk = _disk_cache(program.mib)
    start = ctypes.byref(ctypes.c_char.from_buffer(pages))
    # Locking pages that may be written would copy them.
    libc.mprotect(start, ctypes.c_size_t(len(pages)), mmap.PROT_READ)
    kept = changes()["freed"].get(program.name, program.mib)
    libc.mlock(start, ctypes.c_size_t(min(int(kept) * MIB, len(pages))))
    _ready()
    say("done")
    return pages, disk


def reader(program):
    kept = _disk_cache(program.mib)
    _ready()
    say("done")
    return kept


def spool(program):
    fill_tmpfs(program.rate, changes()["freed"].get("shmem", program.mib))
    say("done")


if __name__ == "__main__":
    incident = draw(int(sys.argv[1]))
    _kept = run(incident.programs[incident.job])
    signal.signal(signal.SIGALRM, lambda *_: leave())
    signal.alarm(1)
    signal.pause()
