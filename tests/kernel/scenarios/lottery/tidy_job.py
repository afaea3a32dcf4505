"""The holder and the job of a tidy incident. This runs only in the guest, as the job's command."""

import fcntl
import itertools
import mmap
import os
import signal
import sys
import time

from .actors import MIB, changes, enter, fill_tmpfs, fork, is_over, leave, ramp, say, touch, write
from .tidy import KILLS, draw

WORKER_MIB = 38


def _hold(incident, rate, most):
    """Take memory in one of the ways that a draw names."""
    kind, name, changed = incident.holder, incident.names["holder"], changes()
    workers = changed["workers"].get(name, 1000)
    if kind == "swapped":
        return ramp(lambda: touch(4), 4, rate, 20 if name in changed["mended"] else None)
    if kind == "process" and incident.asks_first:
        area, places = mmap.mmap(-1, int(most + 4) * MIB, mmap.MAP_PRIVATE), itertools.count(0, 4)
        return area, ramp(lambda: write(area, next(places), 4), 4, rate, most)
    if kind == "process":
        return ramp(lambda: touch(4), 4, rate, most)
    if kind == "workers":
        return ramp(lambda: fork(name, lambda: touch(18)), 18, rate, min(most, 18 * workers))
    if kind == "forked":
        return _forks(name, rate, most, min(4, workers))
    if kind == "short-lived":
        return _waves(name, rate, min(most, 30 * workers - 1))
    if kind == "tmpfs":
        return fill_tmpfs(rate, changed["freed"].get("shmem", most))
    step = _full_pipe if incident.seed % 4 else _page_tables
    return ramp(lambda: (step(), say(1)), 1, rate, changed["freed"].get("kernel", most))


def _forks(name, rate, most, count):
    shared, (reader, writer) = touch(40), os.pipe()

    def grow():
        kept = ramp(lambda: touch(2), 2, rate / 4, (most - 40) / 4)
        os.close(writer)
        return kept

    for _ in range(count):
        fork(name, grow)
    os.close(writer)
    os.read(reader, 1)
    return shared


def _waves(name, rate, most):
    """Ever larger crowds of processes, each of which lives for a fraction of a second."""
    start = time.monotonic()
    while not is_over():
        size = min((time.monotonic() - start) * rate, most)
        reader, writer = os.pipe()

        def live(reader=reader, writer=writer):
            _kept = touch(30)
            os.close(writer)
            os.read(reader, 1)
            time.sleep(0.1)
            leave()

        crowd = [fork(name, live) for _ in range(int(size // 30) + 1)]
        os.close(reader)
        os.close(writer)
        for pid in crowd:
            os.waitpid(pid, 0)
        if size == most:
            say("done")


def _full_pipe():
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, MIB)
    os.write(writer, bytes(MIB))
    os.close(writer)
    return reader


def _page_tables():
    """Reading one byte in each 2 MiB takes a page of tables and no other memory."""
    area = mmap.mmap(-1, 512 * MIB, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ)
    area.madvise(mmap.MADV_NOHUGEPAGE)
    area[:: 2 * MIB]
    return area


def read_file(size, again=False):
    """Read a part of the root disk through the page cache."""
    with open("/dev/vda", "rb", buffering=0) as disk:
        pages = mmap.mmap(disk.fileno(), size * MIB, prot=mmap.PROT_READ)
        while again and not is_over():
            pages[:: 16 * 4096]
        for _ in range(size):
            disk.read(MIB)
        signal.pause()


def _cycle(size):
    kept = [touch(4) for _ in range(size // 4)]
    for area in itertools.cycle(kept):
        area[:: 4 * 4096]
        if is_over():
            break
    return kept


def holder(incident, room):
    """Do what the holder of an incident does, given the MiB that are left under its limit."""
    ending = incident.ending
    if ending == "thrashing":
        return touch(room - 50), read_file(200, again=True)
    if ending == "full-of-cache":
        return read_file(room + 80)
    if ending in ("throttled", "swapping"):
        return _cycle(room + 70)
    most = 0.45 * room
    if ending in KILLS:
        most = incident.need * (room + 70) - 30 * (incident.limit != "host")
    kept = _hold(incident, room / incident.ramp_seconds, most)
    say("done")
    return kept


def _job(incident, room):
    """A worker of a steady size, and perhaps the holder. The job ends with its first dead child."""
    names = incident.names
    adj = 1000 if incident.ending == "oom_score_adj" else None
    # Where it has to be the largest process, it is larger than any of the holder's.
    size = (
        WORKER_MIB if incident.holder in ("tmpfs", "kernel") or not incident.holder_in_job else 12
    )

    def work():
        kept = touch(size)
        # A process of a real job has usually been there for a poll or two.
        time.sleep(1.3)
        say("ready")
        return kept

    def take():
        time.sleep(1.3)
        return holder(incident, room - size)

    if incident.wrapper_status is None:
        is_holder_first = incident.holder_in_job and adj is None and size < WORKER_MIB
        enter(names["holder" if is_holder_first else "worker"])
        if is_holder_first:
            fork(names["worker"], work)
        elif incident.holder_in_job:
            fork(names["holder"], take)
        if adj:
            with open("/proc/self/oom_score_adj", "w") as file:
                file.write(str(adj))
        signal.signal(signal.SIGUSR1, lambda *_: leave())
        signal.signal(signal.SIGUSR2, lambda *_: leave(1))
        _kept = take() if is_holder_first else work()
    else:
        enter("make")
        fork(names["worker"], work, adj)
        if incident.holder_in_job:
            fork(names["holder"], take)
        signal.signal(signal.SIGUSR1, lambda *_: leave())
        signal.signal(signal.SIGUSR2, lambda *_: leave(incident.wrapper_status))
        os.wait()
        leave(incident.wrapper_status)
    while True:
        signal.pause()


if __name__ == "__main__":
    _job(draw(int(sys.argv[1])), int(sys.argv[2]))
