"""Runs each benchmark in a pid namespace and a folder of its own, and prints a Markdown table.

With `--write`, the rows also take the place of that benchmark's in docs/performance.md.
"""

import os
import re
import subprocess
import sys
import tempfile
import time

from benchmarks import (
    adoption,
    any_host,
    false_alarms,
    hosts,
    job_output,
    last_release,
    naming,
    page_load,
    recorder,
    reports,
    sizing,
    versions,
    why_cost,
)
from tests.support.run import REPOSITORY, namespace

ALL = {
    each.__name__: each
    for each in (
        recorder.start_up, recorder.beside_atop, recorder.memory,
        last_release.job_memory, last_release.job_polls, last_release.job_start_up,
        recorder.processes, recorder.cgroups, recorder.flight, hosts.descriptors, hosts.gpus,
        hosts.sweep, hosts.tests, reports.long_recordings, reports.large_log, reports.many_kills,
        false_alarms.false_alarms, reports.many_failures,
        reports.comparison, reports.fleet, page_load.page,
        sizing.build_cost, sizing.bursts, sizing.advice,
        adoption.action_install, adoption.uvx, naming.pods,
        job_output.read_output, job_output.watching, why_cost.why_cost,
        any_host.standalone, any_host.look_back,
    )
}  # fmt: skip
PAGE = REPOSITORY / "docs/performance.md"
# These take over a minute each for a figure or two, and `quick` names all the others.
SLOW = (
    "action_install",
    "large_log",
    "false_alarms",
    "pods",
    "processes",
    "watching",
    "job_polls",
    "memory",
    "cgroups",
    "tests",
    "build_cost",
    "bursts",
    "advice",
    "why_cost",
    "standalone",
    "look_back",
)


def main(arguments):
    if os.getpid() == 1:
        return measure(*arguments)
    names = [each for each in arguments if each != "--write"]
    if names == ["quick"]:
        names = [name for name in ALL if name not in SLOW]
    if unknown := set(names) - set(ALL):
        sys.exit(f"unknown: {', '.join(unknown)}. There are: quick, {', '.join(ALL)}")
    for install in (versions.today, versions.release, versions.last_release):
        install()
    print("| Measure | Result | Target | Benchmark |\n|---|---|---|---|", flush=True)
    return max([run(name, "--write" in arguments) for name in names or ALL])


def run(name, writes):
    started, command = time.monotonic(), [*namespace(), sys.executable, "-m", "benchmarks", name]
    done = subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout, end="", flush=True)
    print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    own_rows = re.compile(rf"(?:^\|.*\| `{name}` \|\n)+", re.MULTILINE)
    if writes and (rows := own_rows.search(done.stdout)):
        PAGE.write_text(own_rows.sub(lambda _: rows[0], PAGE.read_text()))
    return done.returncode


def measure(name):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        rows = list(ALL[name]())
    for row in rows:
        missed = " (**missed**)" if row.is_met is False else ""
        print(f"| {row.measure} | {row.value} | {row.target}{missed} | `{name}` |")
    return any(row.is_met is False for row in rows)


sys.exit(main(sys.argv[1:]))
