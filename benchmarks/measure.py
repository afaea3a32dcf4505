"""Stopwatches and gauges. All that a benchmark starts ends with its pid namespace."""

import contextlib
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.cached import installed
from tests.support.run import MIB

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Row(NamedTuple):
    measure: str
    value: str
    target: str = ""
    is_met: bool | None = None


def at_most(measure, value, most, unit, detail=""):
    shown = f"{value:.3g} {unit}".strip() + (f" ({detail})" if detail else "")
    return Row(measure, shown, f"≤ {most:.3g} {unit}".strip(), value <= most)


def at_most_times(measure, shown, ratio, most, other):
    """Return a row that leads with an absolute figure, and whose target is a ratio to another."""
    return Row(measure, f"{shown}, {ratio:.3g} × {other}", f"≤ {most:.3g} ×", ratio <= most)


class Cost(NamedTuple):
    """Wall time, the CPU time of all processes, and the peak RSS of the largest."""

    seconds: float
    cpu_seconds: float
    mib: float

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.cpu_seconds:.3g} s of CPU, {self.mib:.0f} MiB"


def costs(*commands, runs=3, statuses=(0,)):
    """Run the commands in turn, so that a slow spell meets them all, and return their medians."""

    def once(command):
        # GNU time forks from a small process. A child of ours would count our own size.
        timed = ["time", "-qf", "%U %S %M", "-o", "used", *command]
        started = time.perf_counter()
        assert subprocess.run(timed, check=False, **QUIET).returncode in statuses, command
        seconds = time.perf_counter() - started
        user, system, kib = map(float, Path("used").read_text().split())
        return seconds, user + system, kib / 1024

    rounds = [list(map(once, commands)) for _ in range(runs)]
    return [
        Cost(*map(statistics.median, zip(*each, strict=True))) for each in zip(*rounds, strict=True)
    ]


def hostforensics(*arguments, **options):
    return costs([*installed(), *arguments], **options)[0]


def start_recorder(name, *options, env=None):
    command = [*installed(), "collect", "--force", "-o", name, *options]
    ending = [] if "--count" in options else ["--duration", "1h"]
    return subprocess.Popen([*command, *ending], env={**os.environ, **(env or {})}, **QUIET)


def family(pid):
    return [top := psutil.Process(pid), *top.children(recursive=True)]


def cpu_seconds(pid, alone=False):
    """Return the scheduler's exact time for a process and, unless alone, its descendants."""
    pids = [pid] if alone else [each.pid for each in family(pid)]
    threads = (path for each in pids for path in Path(f"/proc/{each}/task").iterdir())
    ended = 0 if alone else sum(psutil.Process(pid).cpu_times()[2:4])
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
        try:
            yield
        finally:
            os.killpg(leader.pid, 9)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-leader.pid, 0)
