"""What recording costs."""

import os
import subprocess
import time
from pathlib import Path

from benchmarks.measure import (
    QUIET,
    Row,
    at_most,
    cpu_seconds,
    crowd,
    family,
    hostforensics,
    pss_mib,
    start_recorder,
)
from tests.kernel import guest
from tests.support.run import HOSTFORENSICS, python

# A whole cycle of the slow sweep and of the full polls.
SECONDS, WARM_UP = 60, 10
PSUTIL_LOOP = """
    import psutil, time
    while True:
        list(psutil.process_iter(["ppid", "name", "uids", "status", "memory_info"]))
        time.sleep(1 - time.monotonic() % 1)
"""


def start_up():
    yield at_most("`--help`", hostforensics("--help", runs=9).seconds, 0.3, "s")
    with crowd(1000):
        plain = hostforensics("collect", "--force", "-o", "a.zip")
        yield at_most("Plain `collect`, sealed and rendered", plain.seconds, 5, "s")
        wrapped = hostforensics("collect", "--force", "-o", "a.zip", "--", "true", runs=7)
        yield at_most("`collect -- true`, sealed and rendered", wrapped.seconds, 2, "s")


def per_poll(processes, files=()):
    """Return, for a second, the milliseconds of CPU of each process and the bytes of each file."""

    def read():
        return [1000 * cpu_seconds(each.pid) for each in processes] + list(
            map(os.path.getsize, files)
        )

    time.sleep(WARM_UP)
    before = read()
    time.sleep(SECONDS)
    found = [(now - then) / SECONDS for now, then in zip(read(), before, strict=True)]
    for each in processes:
        each.kill()
        each.wait()
    return found


def beside_atop():
    for state, every in (("idle", 0), ("a tenth changing", 10)):
        with crowd(1000, every):
            # An empty ATOPACCT keeps atop from switching on the kernel's process accounting.
            running = [
                start_recorder("a.zip", "--no-gpu"),
                subprocess.Popen(
                    ["atop", "-w", f"atop{every}", "1"], env={**os.environ, "ATOPACCT": ""}, **QUIET
                ),
                subprocess.Popen(python(PSUTIL_LOOP)),
            ]
            ours, atop, loop, written, atops = per_poll(running, ["a.zip.partial", f"atop{every}"])
        detail = f"{ours:.1f} ms; atop {atop:.0f} ms, psutil {loop:.0f} ms"
        yield at_most(f"CPU a poll, {state}", ours / atop, 1 / 8, "of atop's", detail)
        detail = f"{written:.0f} B; atop {atops:.0f} B"
        yield at_most(f"Bytes a poll, {state}", written / atops, 1 / 8, "of atop's", detail)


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


def memory_without_root():
    """Around a command, where it counts against the job's own cgroup."""
    command = [*HOSTFORENSICS, "collect", "-o", "a.zip", "--no-gpu", "--", "sleep", str(WARM_UP)]
    unprivileged = ["setpriv", "--bounding-set=-all", *command]
    with crowd(1000, 10), subprocess.Popen(unprivileged, **QUIET) as recorder:
        time.sleep(WARM_UP / 2)
        ours = [each for each in family(recorder.pid) if each.name() != "sleep"]
        names, mib = ", ".join(each.name() for each in ours), pss_mib(ours)
        # PSS gives this Python a share of the interpreter's files. A job's cgroup may pay for all.
        anonymous = sum(mib_in(each, "smaps_rollup", "Pss_Anon") for each in ours)
        files = max(mib_in(each, "status", "RssFile") for each in ours)
    yield Row("PSS around a command, without root", f"{mib:.0f} MiB ({names})")
    yield Row("The same, where no other process shares Python", f"{anonymous + files:.0f} MiB")


def mib_in(process, name, key):
    text = Path(f"/proc/{process.pid}/{name}").read_text()
    return int(text.partition(f"\n{key}:")[2].split()[0]) / 1024


def processes():
    found = []
    for count in (1000, 10_000):
        with crowd(count, 10):
            found += per_poll([start_recorder("a.zip", "--no-gpu")])
    detail = f"{found[1]:.0f} ms against {found[0]:.1f} ms"
    yield at_most("A poll at 10,000 processes", found[1] / found[0], 10, "× 1,000", detail)


def cgroups():
    few, many = guest.run("cost.cgroups", Path.cwd(), seconds=900)
    detail = f"in the emulated guest, {many:.0f} ms against {few:.0f} ms"
    yield at_most("A poll at 1,000 cgroups", many / few, 10, "× 100", detail)


def flight():
    with crowd(1000, 10):
        command = start_recorder("folder", "--no-gpu", "--keep", "24h", "--textfile", "a.prom")
        (cpu,) = per_poll([command])
    yield Row("CPU a poll with `--keep` and `--textfile`, a tenth changing", f"{cpu:.1f} ms")
