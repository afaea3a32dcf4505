"""What recording costs."""

import os
import subprocess
import time
from pathlib import Path

from benchmarks.measure import (
    QUIET,
    Row,
    at_most,
    at_most_times,
    cpu_seconds,
    crowd,
    family,
    hostforensics,
    pss_mib,
    start_recorder,
)
from tests.kernel import guest
from tests.support.run import python

# A whole cycle of the slow sweep and of the full polls, and a third of one for a rougher figure.
CYCLE_SECONDS, BRIEF_SECONDS, WARM_UP = 60, 20, 6
PSUTIL_LOOP = """
    import psutil, time
    while True:
        list(psutil.process_iter(["ppid", "name", "uids", "status", "memory_info"]))
        time.sleep(1 - time.monotonic() % 1)
"""


def start_up():
    yield at_most("`--help`", hostforensics("--help", runs=9).seconds, 0.3, "s")
    collect = ["collect", "--force", "-o", "a.zip"]
    empty_job = [*collect, "--", "true"]
    yield Row("`collect -- true`, sealed and rendered", str(hostforensics(*empty_job, runs=7)))
    with crowd(1000):
        yield Row("The same at 1,000 processes", str(hostforensics(*empty_job, runs=5)))
        plain = hostforensics(*collect)
    yield at_most("Plain `collect` at 1,000 processes", plain.seconds, 5, "s")


def per_poll(processes, files=(), seconds=BRIEF_SECONDS):
    """Return, for a second, the milliseconds of CPU of each process and the bytes of each file."""

    def read():
        return [1000 * cpu_seconds(each.pid) for each in processes] + list(
            map(os.path.getsize, files)
        )

    time.sleep(WARM_UP)
    before = read()
    time.sleep(seconds)
    found = [(now - then) / seconds for now, then in zip(read(), before, strict=True)]
    for each in processes:
        each.kill()
        each.wait()
    return found


def beside_atop():
    for state, every, most in (("idle", 0, 0.08), ("a tenth changing", 10, 0.1)):
        with crowd(1000, every):
            # An empty ATOPACCT keeps atop from switching on the kernel's process accounting.
            running = [
                start_recorder("a.zip", "--no-gpu"),
                subprocess.Popen(
                    ["atop", "-w", f"atop{every}", "1"], env={**os.environ, "ATOPACCT": ""}, **QUIET
                ),
                subprocess.Popen(python(PSUTIL_LOOP)),
            ]
            time.sleep(WARM_UP)
            scanner = next(each for each in family(running[0].pid) if each.name() == "hf-scan")
            files = ["a.zip.partial", f"atop{every}"]
            scans, ours, atop, loop, written, atops = per_poll(
                [scanner, *running], files, CYCLE_SECONDS
            )
        shown = f"{ours:.1f} ms ({scans:.1f} for scans)"
        peers = f"atop's {atop:.0f} ms; psutil takes {loop:.0f} ms"
        yield at_most_times(f"CPU a poll, {state}", shown, ours / atop, most, peers)
        shown, peer = f"{written:.0f} B", f"atop's {atops:.0f} B"
        yield at_most_times(f"Bytes a poll, {state}", shown, written / atops, 1 / 8, peer)


def memory():
    with crowd(1000, 10):
        recorder = start_recorder("a.zip", "--no-gpu", "--interval", "1ms", "--count", "10000")
        time.sleep(WARM_UP / 2)
        readings = []
        while len(processes := family(recorder.pid)) > 1 and os.path.exists("a.zip.partial"):
            readings.append(pss_mib(processes))
            time.sleep(1)
        assert recorder.wait() == 0
    yield at_most("PSS of the recorder and its helpers", max(readings), 35, "MiB")
    yield at_most("Its growth over 10,000 polls", readings[-2] - readings[0], 1, "MiB")


def processes():
    found = []
    for count in (1000, 10_000):
        with crowd(count, 10):
            recorder = start_recorder("a.zip", "--no-gpu")
            time.sleep(count / 500)  # The first scans take longer with more processes.
            found += per_poll([recorder], seconds=CYCLE_SECONDS)
    few, many = found
    other = f"the {few:.1f} ms at 1,000"
    yield at_most_times("CPU a poll at 10,000 processes", f"{many:.0f} ms", many / few, 10, other)


def cgroups():
    few, many = guest.run("cost.cgroups", Path.cwd(), seconds=900)
    measure = "CPU a poll at 1,000 cgroups, in the emulated guest"
    yield at_most_times(measure, f"{many:.0f} ms", many / few, 10, f"the {few:.0f} ms at 100")


def flight():
    with crowd(1000, 10):
        command = start_recorder("folder", "--no-gpu", "--keep", "24h", "--textfile", "a.prom")
        (cpu,) = per_poll([command])
    yield Row("CPU a poll with `--keep` and `--textfile`, a tenth changing", f"{cpu:.1f} ms")
