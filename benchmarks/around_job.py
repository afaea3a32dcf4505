"""What recording costs around a job, on a host with 1,000 processes of which a tenth change."""

import os
import subprocess
import time
from pathlib import Path

import psutil

from benchmarks.cached import installed
from benchmarks.measure import QUIET, Row, cpu_seconds, crowd, pss_mib

WARM_UP, SECONDS = 6, 60
# Its size changes all the time, but too little to set off scans, which come by chance.
_BUSY = """
import mmap, random, subprocess
random.seed(1)
kept = b"x" * (40 << 20)
while True:
    held = mmap.mmap(-1, random.randrange(1, 5) << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    subprocess.run(["sleep", "0.05"])
"""
JOBS = {
    "a quiet job": ["--", "sleep", "1000"],
    "a changing job": ["--", "python3", "-Sc", _BUSY],
}


def _start(arguments, prefix=()):
    command = [*prefix, *installed(), "collect", "--force", "--no-gpu", "-o", "a.zip", *arguments]
    return subprocess.Popen(command, **QUIET)


def _ours(recorder):
    top = psutil.Process(recorder.pid)
    return [top, *(each for each in top.children() if each.name().startswith(("hf-", "cat")))]


def _mib(process, name, key):
    text = Path(f"/proc/{process.pid}/{name}").read_text()
    return int(text.partition(f"\n{key}:")[2].split()[0]) / 1024


def _memory(options, prefix):
    """PSS gives other Pythons a share of the mapped files. A job's cgroup may pay for all."""
    with _start([*options, "--", "sleep", str(WARM_UP)], prefix) as recorder:
        time.sleep(WARM_UP - 2)
        ours = _ours(recorder)
        anonymous = sum(_mib(each, "smaps_rollup", "Pss_Anon") for each in ours)
        names = ", ".join(f"{each.name()} {pss_mib([each]):.1f}" for each in ours)
        total = anonymous + max(_mib(each, "status", "RssFile") for each in ours)
        return f"{total:.1f} MiB (PSS: {names})"


def job_memory():
    with crowd(1000, 10):
        yield Row("Our memory around a command, as root", _memory([], []))
        yield Row("The same without root", _memory([], ["setpriv", "--bounding-set=-all"]))
        yield Row("As root, with `--read-output`", _memory(["--read-output"], []))


def _spent(recorder):
    cpu = sum(cpu_seconds(each.pid, alone=True) for each in _ours(recorder))
    return 1000 * cpu, os.path.getsize("a.zip.partial")


def job_polls():
    for job, arguments in JOBS.items():
        with crowd(1000, 10), _start(arguments) as recorder:
            time.sleep(SECONDS)  # A job's first minute is sampled in more detail.
            before = _spent(recorder)
            time.sleep(SECONDS)
            cpu, written = (
                (now - then) / SECONDS for now, then in zip(_spent(recorder), before, strict=True)
            )
            recorder.terminate()
        yield Row(f"A second around {job}", f"{cpu:.1f} ms of CPU, {written:.0f} B written")
