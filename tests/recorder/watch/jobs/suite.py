"""Two tests in GoogleTest's words. It peaks at 30 MiB that forks share, and 20 MiB in each of two.

It notes its own pids in `job.pids`, and those of the recorder and its children in `our.pids`.
"""

import mmap
import os
import signal
import sys
import time
from pathlib import Path


def note(name, pids):
    with open(name, "a") as file:
        print(*pids, file=file)


def say(line):
    print(line, flush=True)
    if "--log" in sys.argv:
        print(line, file=log, flush=True)


def hold(mib):
    return mmap.mmap(-1, mib << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


def note_ours():
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            head, _, tail = (folder / "stat").read_text().rpartition(")")
        except OSError:
            continue
        parents[int(folder.name)] = head.partition("(")[2], int(tail.split()[1])
    recorders = {ppid for name, ppid in parents.values() if name == "hf-scan"}
    children = {pid for pid, (_, ppid) in parents.items() if ppid in recorders}
    note("our.pids", (recorders | children) - {os.getpid()})
    return recorders


def forks():
    shared = hold(30)
    for _ in range(2):
        if os.fork() == 0:
            note("job.pids", [os.getpid()])
            with hold(20):
                time.sleep(0.5)
            os._exit(0)
    os.wait()
    os.wait()
    shared.close()


def single():
    with hold(40):
        time.sleep(0.3)


note("job.pids", [os.getpid()])
signal.signal(signal.SIGHUP, signal.SIG_IGN)
while not os.path.exists("go"):
    time.sleep(0.02)
with open("tests.log", "a") as log:
    if os.getppid() in note_ours():
        os.kill(os.getppid(), signal.SIGHUP)  # With --warn, the analyst starts 2 s after this.
    say("[==========] Running 2 tests")
    for test in (forks, single):
        time.sleep(0.3)
        say(f"[ RUN      ] Job.{test.__name__}")
        test()
        say(f"[       OK ] Job.{test.__name__} (300 ms)")
    time.sleep(1)
    note_ours()
