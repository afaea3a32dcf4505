"""Runs each benchmark in a pid namespace and a folder of its own, and prints a Markdown table.

The exit status is 1 if a target is missed. With `--write`, the rows also replace that benchmark's
in the manual, without their targets.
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
    around_job,
    false_alarms,
    hosts,
    job_output,
    naming,
    page_load,
    recorder,
    reports,
    sizing,
    why_cost,
)
from benchmarks.cached import installed
from tests.support.run import REPOSITORY, namespace

ALL = {
    each.__name__: each
    for each in (
        recorder.start_up, recorder.beside_atop, recorder.memory,
        around_job.job_memory, around_job.job_polls,
        recorder.processes, recorder.cgroups, recorder.flight, hosts.descriptors, hosts.gpus,
        hosts.sweep, hosts.tests, reports.long_recordings, reports.large_log, reports.many_kills,
        false_alarms.false_alarms, reports.many_failures,
        reports.comparison, reports.fleet, page_load.page,
        sizing.build_cost, sizing.bursts, sizing.advice,
        adoption.action_install, adoption.uvx, naming.pods,
        job_output.read_output, why_cost.why_cost,
        any_host.standalone, any_host.look_back,
    )
}  # fmt: skip
PAGES = REPOSITORY / "docs/performance.md", REPOSITORY / "docs/accuracy.md"
# These score accuracy, take a quarter of an hour or more each, and run only when they are named.
ACCURACY = "false_alarms", "advice"
# These take over a minute each for a figure or two, and `quick` names all the others.
SLOW = (
    "action_install",
    "large_log",
    "pods",
    "processes",
    "job_polls",
    "memory",
    "cgroups",
    "tests",
    "build_cost",
    "bursts",
    "why_cost",
    "standalone",
    "look_back",
)


def main(arguments):
    if os.getpid() == 1:
        return measure(*arguments)
    names = [each for each in arguments if each != "--write"]
    if names in ([], ["quick"]):
        left_out = ACCURACY + SLOW if names else ACCURACY
        names = [name for name in ALL if name not in left_out]
    if unknown := set(names) - set(ALL):
        sys.exit(f"unknown: {', '.join(unknown)}. There are: quick, {', '.join(ALL)}")
    installed()
    print("| Measure | Result | Target | Benchmark |\n|---|---|---|---|", flush=True)
    return max([run(name, "--write" in arguments) for name in names])


def run(name, writes):
    started, command = time.monotonic(), [*namespace(), sys.executable, "-m", "benchmarks", name]
    done = subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout, end="", flush=True)
    print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    own_rows = re.compile(rf"(?:^\|.*\| `{name}` \|\n)+", re.MULTILINE)
    if writes and (rows := own_rows.search(done.stdout)):
        without_targets = re.sub(rf"\|[^|]*(?=\| `{name}` \|)", "", rows[0])
        for page in PAGES:
            page.write_text(own_rows.sub(lambda _: without_targets, page.read_text()))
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
