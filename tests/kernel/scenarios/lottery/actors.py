"""The processes of an incident. This runs only inside the guest, and is also the job's command.

Each actor keeps a socket open to the planter, and says goodbye before it exits. A socket that
closes without one is a death, whichever pid namespace it happened in.
"""

import ctypes
import fcntl
import itertools
import mmap
import os
import select
import signal
import socket
import sys
import time

from scenarios.lottery.draw import KILLS, draw

MIB = 1 << 20
SOCKET, SCRATCH = "/run/lottery.sock", "/scratch"
WORKER_MIB = 38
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
    return mmap.mmap(-1, int(size * MIB), flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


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


def hold(kind, name, seed, rate, most):
    """Take memory in one of the ways that a draw names."""
    if kind in ("process", "swapped"):
        return ramp(lambda: touch(4), 4, rate, most)
    if kind == "workers":
        return ramp(lambda: fork(name, lambda: touch(18)), 18, rate, most)
    if kind == "forked":
        shared = touch(40)
        for _ in range(4):
            fork(name, lambda: ramp(lambda: touch(2), 2, rate / 4, most and (most - 40) / 4))
        return shared
    if kind == "short-lived":
        return _waves(name, rate, most)
    if kind == "tmpfs":
        file = open(f"{SCRATCH}/data", "wb", buffering=0)  # noqa: SIM115
        return ramp(lambda: file.write(bytes(2 * MIB)), 2, rate, most)
    return ramp(_full_pipe if seed % 2 else _page_tables, 1, rate, most)


def _waves(name, rate, most):
    """Ever larger crowds of processes, each of which lives for a fraction of a second."""
    start = time.monotonic()
    while not is_over():
        size = min((time.monotonic() - start) * rate, most or 1e9)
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
    ending, name = incident.ending, incident.names["holder"]
    if ending == "thrashing":
        return touch(room - 50), read_file(200, again=True)
    if ending == "full-of-cache":
        return read_file(room + 80)
    if ending in ("throttled", "swapping"):
        return _cycle(room + 70)
    most = None if ending in KILLS else 0.45 * room
    return hold(incident.holder, name, incident.seed, room / incident.ramp_seconds, most)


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
        _line.send(b"ready")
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
