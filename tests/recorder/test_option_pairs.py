"""A real job under every pair of `collect`'s options that go together."""

import itertools
import re
import zipfile
from pathlib import Path

import msgspec
import pytest

from hostforensics.records.stream import Observation
from hostforensics.records.watched_job import JobSample, JobStep
from hostforensics.render import charts
from tests.support.run import MIB, cli, report_of, shell

JOB = Path(__file__).with_name("watch") / "jobs/suite.py"
PLANTED_BYTES = (30 + 2 * 20 + 6) * MIB
# The key is the option's name, and after a space what tells its values apart.
OPTIONS = {
    "--count": "--count 4",
    "--detach": "--detach",
    "--duration": "--duration 4s",
    "--fail-above low": "--fail-above 50M",
    "--fail-above high": "--fail-above 120M",
    "--force": "--force",
    "--host-state": "--host-state state.json",
    "--interval": "--interval 100ms",
    "--job": "--job suite",
    "--job-cgroup": "--job-cgroup '*'",
    "--keep": "--keep 10m",
    "--keep-size": "--keep-size 5M",
    "--label": "--label runner",
    "--max-size": "--max-size 32K",
    "--no-gpu": "--no-gpu",
    "--no-warn": "--no-warn",
    "--on-incident": "--on-incident true --incident-timeout 5s",
    "--pid": "--pid $job",
    "--pid-file": "--pid-file pids",
    "--private": "--private",
    "--read-output": "--read-output",
    "--root": "--root /",
    "--stop-below": "--stop-below 1M",
    "--termination-log": "--termination-log message",
    "--test-start": r"--test-start 'RUN +\] (\S+)' --test-end '(?P<outcome>OK) \] (?P<name>\S+)'",
    "--tests": "--tests",
    "--tests-log": "--tests-log tests.log",
    "--textfile": "--textfile m.prom",
    "--vgpu-dir": "--vgpu-dir .",
    "--warn": "--warn",
    "--why": "--why",
}
WITHOUT_COMMAND = {"--detach", "--keep", "--pid"}
NEED_COMMAND = {"--read-output", "--stop-below", "--termination-log", "--tests", "--test-start"}
BUDGETS = {"--fail-above low", "--fail-above high"}
CLASHES = [
    *itertools.product(WITHOUT_COMMAND, NEED_COMMAND),
    *itertools.product({"--detach", "--keep"}, {*BUDGETS, "--why"}),
    BUDGETS, {"--count", "--duration"}, {"--warn", "--no-warn"}, {"--pid", "--keep"},
]  # fmt: skip
PAIRS = [
    pair for pair in itertools.combinations(OPTIONS, 2) if set(pair) not in list(map(set, CLASHES))
]
# More options in one run would be quicker, but one could hide what another two do.
MOST_IN_A_RUN = 8


def covering_runs():
    """Return few runs, such that each pair is in one of them."""
    left, runs = list(PAIRS), []
    while left:
        run = set(left[0])
        while len(run) < MOST_IN_A_RUN:
            fits = [
                name
                for name in OPTIONS
                if name not in run and not any(set(each) <= run | {name} for each in CLASHES)
            ]
            run.add(max(fits, key=lambda name: sum(set(e) <= run | {name} for e in left)))
        left = [pair for pair in left if not set(pair) <= run]
        runs.append(tuple(sorted(run)))
    return runs


def record(names):
    """Return the exit status of `collect`, which leaves run.zip."""
    target = "flight" if "--keep" in names else "run.zip"
    collect = f"$HF collect -o {target} {' '.join(OPTIONS[name] for name in names)}"
    job = f"$PY -S {JOB} {'--log' * ('--tests-log' in names)}"
    if not WITHOUT_COMMAND & set(names):
        return shell(f"touch go; {collect} -- {job}").returncode
    started = "pgrep -x hf-watch" if "--pid" in names else "pgrep -x hf-scan"
    ending = "$HF finish flight -o run.zip" if "--keep" in names else "$HF finish run.zip"
    if not {"--detach", "--keep"} & set(names):
        ending = ""
    return shell(f"""
        {job} > tests.out & job=$!
        await '[ -s job.pids ]'
        {collect} & recorder=$!
        await '{started}'; touch go; wait $job
        {ending}
        {"kill $recorder" * ("--keep" in names)}
        wait $recorder
    """).returncode


def pids_in(name):
    return set(map(int, Path(name).read_text().split()))


def test_every_option_takes_part():
    listed = set(re.findall(r"^\W+(--[a-z-]+)", cli("collect", "--help").stdout, re.MULTILINE))
    used = set(re.findall(r"--[a-z-]+", " ".join(OPTIONS.values())))
    assert len(listed) > 20 and listed - used <= {"--help", "--output"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "names",
    [*covering_runs(), *(pytest.param(each, marks=pytest.mark.long) for each in PAIRS)],
    ids=" ".join,
)
def test_the_invariants_hold(names):
    status, report = record(names), report_of("run.zip")
    lines = zipfile.ZipFile("run.zip").read("events.jsonl").splitlines()
    records = [msgspec.json.decode(line, type=Observation) for line in lines]
    groups = [group for each in records if isinstance(each, JobSample) for group in each.running]
    counted = {each.pid for each in report.processes if each.in_job}
    counted |= {each.pid for each in records if isinstance(each, JobStep)}
    counted |= {each.pid for group in groups for each in group.processes}
    assert pids_in("our.pids") and not counted & pids_in("our.pids")
    assert counted <= pids_in("job.pids") or "--job-cgroup" in names
    sizing = report.sizing
    assert status == int(bool(sizing) and sizing.budget in ("over", "unchecked"))
    if not (sizing or "--pid" in names) and {"--detach", "--keep"} & set(names):
        return

    assert report.command.peak_bytes == sizing.peak_bytes
    assert max(each.peak_bytes or 0 for each in (*sizing.steps, *report.tests)) <= sizing.peak_bytes
    drawn = charts.of(report)
    areas = [each for each in drawn.first.lines if each.shape == "area"]
    stack = list(map(sum, zip(*(each.values for each in areas), strict=True)))
    assert (drawn.first.id, max(stack)) == ("job", pytest.approx(sizing.peak_bytes, rel=0.02))
    opens_at = areas[0].seconds.index(drawn.axis.seconds[drawn.axis.opens_at])
    assert stack[opens_at] == pytest.approx(sizing.peak_bytes, rel=0.02)
    if {"--count", "--duration"} & set(names):
        return

    assert sizing.peak_bytes == pytest.approx(PLANTED_BYTES, rel=0.1)
    answers = {"--fail-above low": "over", "--fail-above high": "within"}
    assert sizing.budget == next((answers[name] for name in names if name in answers), None)
    if {"--tests", "--tests-log", "--test-start"} & set(names):
        growths = [each.growth_bytes for each in report.tests]
        assert growths == [pytest.approx(mib * MIB, abs=10 * MIB) for mib in (70, 40)]
