"""Runs each benchmark in a pid namespace and a folder of its own, and prints a Markdown table."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks import (
    adoption,
    hosts,
    job_output,
    naming,
    page_load,
    recorder,
    reports,
    sizing,
    versions,
)
from tests.support.run import REPOSITORY, namespace

ALL = {
    each.__name__: each
    for each in (
        recorder.start_up, recorder.beside_atop, recorder.memory, recorder.memory_without_root,
        recorder.processes, recorder.cgroups, recorder.flight, hosts.descriptors, hosts.gpus,
        hosts.sweep, hosts.tests, reports.long_recordings, reports.large_log, reports.many_kills,
        reports.comparison, reports.fleet, page_load.page,
        sizing.build_cost, sizing.bursts, sizing.advice,
        adoption.action_install, adoption.uvx, naming.pods,
        job_output.read_output, job_output.watching_limits,
    )
}  # fmt: skip
# These take minutes each, and `quick` names all the others.
SLOW = ("action_install", "cgroups", "tests", "build_cost", "bursts", "advice")


def main(names):
    if os.getpid() == 1:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            rows = list(ALL[names[0]]())
        for row in rows:
            verdict = {True: "met", False: "**missed**", None: ""}[row.is_met]
            print(f"| {row.measure} | {row.value} | {row.target} | {verdict} |", flush=True)
        return any(row.is_met is False for row in rows)
    if names == ["quick"]:
        names = [name for name in ALL if name not in SLOW]
    if unknown := set(names) - set(ALL):
        sys.exit(f"unknown: {', '.join(unknown)}. There are: quick, {', '.join(ALL)}")
    for install in (versions.today, versions.release):
        install()
    print("| Measure | Result | Target | |\n|---|---|---|---|", flush=True)
    return max(map(run, names or ALL))


def run(name):
    started = time.monotonic()
    status = subprocess.call(
        [*namespace(), sys.executable, "-m", "benchmarks", name], cwd=REPOSITORY
    )
    print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return status


sys.exit(main(sys.argv[1:]))
