"""What recording a job costs, beside the last release."""

import os
import subprocess
import time
from pathlib import Path

import psutil

from benchmarks.measure import QUIET, at_most, costs, cpu_seconds, crowd, pss_mib
from benchmarks.versions import last_release, today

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
    "no job": ["--duration", "1h"],
    "a quiet job": ["--", "sleep", "1000"],
    "a changing job": ["--", "python3", "-Sc", _BUSY],
}


def _start(version, name, arguments, prefix=()):
    command = [*prefix, *version(), "collect", "--force", "--no-gpu", "-o", name, *arguments]
    return subprocess.Popen(command, **QUIET)


def _ours(recorder):
    top = psutil.Process(recorder.pid)
    return [top, *(each for each in top.children() if each.name().startswith(("hf-", "cat")))]


def _mib(process, name, key):
    text = Path(f"/proc/{process.pid}/{name}").read_text()
    return int(text.partition(f"\n{key}:")[2].split()[0]) / 1024


def _memory(version, prefix):
    """PSS gives other Pythons a share of the mapped files. A job's cgroup may pay for all."""
    with _start(version, "a.zip", ["--", "sleep", str(WARM_UP)], prefix) as recorder:
        time.sleep(WARM_UP - 2)
        ours = _ours(recorder)
        anonymous = sum(_mib(each, "smaps_rollup", "Pss_Anon") for each in ours)
        names = ", ".join(f"{each.name()} {pss_mib([each]):.1f}" for each in ours)
        return anonymous + max(_mib(each, "status", "RssFile") for each in ours), names


def job_memory():
    users = {"as root": [], "without root": ["setpriv", "--bounding-set=-all"]}
    with crowd(1000, 10):
        for user, prefix in users.items():
            (now, names), (then, _) = (_memory(each, prefix) for each in (today, last_release))
            detail = f"{now:.1f} MiB against {then:.1f}; PSS: {names}"
            yield at_most(f"Our memory around a command, {user}", now / then, 0.85, "", detail)


def job_polls():
    for job, arguments in JOBS.items():
        with crowd(1000, 10):
            versions = {"a.zip": today, "b.zip": last_release}
            running = {name: _start(each, name, arguments) for name, each in versions.items()}

            def read(running=running):
                return [
                    figure
                    for name, each in running.items()
                    for figure in (
                        1000 * sum(cpu_seconds(e.pid, alone=True) for e in _ours(each)),
                        os.path.getsize(f"{name}.partial"),
                    )
                ]

            time.sleep(SECONDS)  # A job's first minute is sampled in more detail.
            before = read()
            time.sleep(SECONDS)
            cpu, written, old_cpu, old_written = (
                (now - then) / SECONDS for now, then in zip(read(), before, strict=True)
            )
            for each in running.values():
                each.terminate()
                each.wait()
        detail = f"{cpu:.1f} ms against {old_cpu:.1f}"
        yield at_most(f"CPU a poll with {job}", round(cpu / old_cpu, 2), 1, "", detail)
        detail = f"{written:.0f} B against {old_written:.0f}"
        yield at_most(f"Bytes a poll with {job}", round(written / old_written, 2), 1, "", detail)


def job_start_up():
    collect = ["collect", "--force", "-o", "a.zip", "--", "true"]
    now, then = costs([*today(), *collect], [*last_release(), *collect], runs=15)
    detail = f"{now.seconds:.2f} s against {then.seconds:.2f}"
    yield at_most("`collect -- true`", now.seconds / then.seconds, 1.25, "", detail)
