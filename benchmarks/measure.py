"""Stopwatches and gauges. All that a benchmark starts ends with its pid namespace."""

import contextlib
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.run import HOSTFORENSICS, MIB

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Row(NamedTuple):
    measure: str
    value: str
    target: str = ""
    is_met: bool | None = None


def at_most(measure, value, most, unit, detail=""):
    shown = f"{value:.3g} {unit}".strip() + (f" ({detail})" if detail else "")
    return Row(measure, shown, f"≤ {most:.3g} {unit}".strip(), value <= most)


class Cost(NamedTuple):
    seconds: float
    mib: float


def cost(command, runs=3, statuses=(0,)):
    """Return the median wall time, and the largest RSS."""
    times, peak = [], 0
    for _ in range(runs):
        started = time.perf_counter()
        # GNU time forks from a small process. A child of ours would count our own size.
        done = subprocess.run(["time", "-qf", "%M", "-o", "rss", *command], check=False, **QUIET)
        times.append(time.perf_counter() - started)
        assert done.returncode in statuses, command
        peak = max(peak, int(Path("rss").read_text()))
    return Cost(statistics.median(times), peak / 1024)


def hostforensics(*arguments, **options):
    return cost([*HOSTFORENSICS, *arguments], **options)


def start_recorder(name, *options, env=None):
    command = [*HOSTFORENSICS, "collect", "--force", "-o", name, *options]
    ending = [] if "--count" in options else ["--duration", "1h"]
    return subprocess.Popen([*command, *ending], env={**os.environ, **(env or {})}, **QUIET)


def family(pid):
    return [top := psutil.Process(pid), *top.children(recursive=True)]


def cpu_seconds(pid):
    """Return the scheduler's exact time for a process, its threads and its descendants."""
    threads = (path for each in family(pid) for path in Path(f"/proc/{each.pid}/task").iterdir())
    ended = sum(psutil.Process(pid).cpu_times()[2:4])
    return ended + sum(int((each / "schedstat").read_text().split()[0]) for each in threads) / 1e9


def pss_mib(processes):
    return sum(each.memory_full_info().pss for each in processes) / MIB


@contextlib.contextmanager
def crowd(count, every=0):
    source = Path(__file__).with_name("crowd.c")
    subprocess.run(["gcc", "-O", "-static", "-o", "crowd", source], check=True)
    command = ["./crowd", str(count), str(every)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as leader:
        assert leader.stdout.readline() == b"ready\n"
        yield
        os.killpg(leader.pid, 9)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-leader.pid, 0)
