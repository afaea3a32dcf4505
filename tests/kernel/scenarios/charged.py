"""Jobs in cgroups of their own, and the most that the kernel says each cgroup could not reclaim."""

import os
import shutil
import time
from pathlib import Path

from scenarios import plant, runtimes
from scenarios.plant import TOP

from hostforensics.recorder.options import Options, hand_over

_PROGRAMS = {
    "pool": """
import multiprocessing, time
table = bytearray(b"x" * (40 << 20))
def work(_):
    table[: 10 << 20 : 4096] = bytes(10 << 8)
    own = b"y" * (15 << 20)
    time.sleep(3)
with multiprocessing.Pool(4) as pool:
    pool.map(work, range(4), 1)
""",
    "threads": """
import threading, time
threading.stack_size(64 << 10)
stop = threading.Event()
for _ in range(3000):
    threading.Thread(target=stop.wait, daemon=True).start()
time.sleep(2)
__import__("os")._exit(0)
""",
    "mapped": """
import mmap, time
own = b"x" * (30 << 20)
with open("large", "rb") as file:
    mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
mapped[::4096]
time.sleep(1)
""",
}
_LOCK = "import ctypes; assert ctypes.CDLL(None).mlockall(1) == 0"
_PROGRAMS["locked"] = _PROGRAMS["mapped"].replace("mapped[::4096]", _LOCK).replace("large", "other")
COMMANDS = {
    "build": "make -sj4",
    "processes": 'for n in $(seq 500); do sleep 1000 & all="$all $!"; done; sleep 2; kill $all; wait',
    **{name: f"python3 {name}.py" for name in _PROGRAMS},
}


def _unreclaimable(folder):
    """Return it with the kernel's part, by memory.stat alone."""
    stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
    anon, shmem, kernel, cached, locked = (
        int(stat[key]) for key in ("anon", "shmem", "kernel", "slab_reclaimable", "unevictable")
    )
    # Unevictable pages include the anonymous ones that are locked.
    return max(anon + shmem, locked) + kernel - cached, kernel - cached


def _record(name, command):
    folder = Path(TOP + plant.cgroup(f"/{name}"))
    if (pid := os.fork()) == 0:
        plant.become()
        job = ["sh", "-c", f"echo 0 > {folder}/cgroup.procs; {command}"]
        hand_over(Options(f"/var/tmp/{name}.zip", gpu=False, command=job))
    most = 0, 0
    while not os.waitpid(pid, os.WNOHANG)[0]:
        most = max(most, _unreclaimable(folder))
        time.sleep(0.02)
    shutil.copy(f"/var/tmp/{name}.zip", "/exchange")
    return most


def run():
    runtimes.mount()
    shutil.rmtree("/mnt/hostforensics/render")
    os.chdir("/var/tmp")
    for name, text in _PROGRAMS.items():
        Path(f"{name}.py").write_text(text)
    for name in "abcd":
        Path(f"{name}.cc").write_text("#include <map>\n#include <string>\n")
    Path("Makefile").write_text("all: a.o b.o c.o d.o")
    # What is read here is in the cache already, and charged to nobody's job.
    plant.sh("make -s a.o; rm a.o")
    plant.sh("truncate -s 200M large other")
    return {name: _record(name, command) for name, command in COMMANDS.items()}
