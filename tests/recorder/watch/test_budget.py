"""`--fail-above` passes only a job that was measured, and the report gives the same answer."""

import shutil
from pathlib import Path

import pytest

from hostforensics.domain import budget
from hostforensics.records.watched_job import JobPeak
from tests.support.hosts import Tree, docker
from tests.support.run import GIB, MIB, ids, missing, report_of, shell

COLLECT = "$HF collect --no-gpu -o run.zip --fail-above 1G"
slow = pytest.mark.slow


def run(script):
    done = shell(script)
    assert "Traceback" not in done.stderr
    return done.returncode, " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"{COLLECT} --count 1 -- sh -c 'until [ -e run.zip ]; do sleep 0.1; done'", "`--duration`"),
        pytest.param(
            f"{COLLECT} -- sh -c 'touch up; until [ -e run.zip ]; do sleep 0.1; done' &"
            " await '[ -e up ]'; $HF finish run.zip; wait $!",
            "ended before the command did", marks=slow,
        ),
        pytest.param(f"{COLLECT} -- ./docker 0", "`--job-cgroup GLOB`", marks=slow),
        pytest.param(
            f"{COLLECT} --interval 1h --private -- sh -c 'sleep 1.5; ./docker 0.5; true'",
            "docker only asks a daemon", marks=slow,
        ),
        pytest.param(f"{COLLECT} --job-cgroup '/none/*' -- sleep 0.1", "Compare the glob", marks=slow),
        pytest.param(f"{COLLECT} -- pkill -9 hf-watch", "watched to the end", marks=slow),
    ],
    ids=["count", "finish", "client", "brief client", "glob", "watcher killed"],
)  # fmt: skip
def test_a_job_that_was_not_measured_does_not_pass(script, cause):
    shutil.copy(shutil.which("sleep"), "docker")
    status, said = run(script)
    report = report_of("run.zip")
    assert (status, report.sizing.budget, "budget-unchecked" in ids(report)) == (
        1,
        "unchecked",
        True,
    )
    assert cause in said.rpartition("could not be held to the 1.0 GiB of --fail-above")[2]
    if report.command.exit_status is None:
        assert (report.sizing.limit_bytes, report.sizing.at_least) == (None, True)
        assert "the command ended before" not in missing(report)


@pytest.mark.parametrize(
    "launch", ["sh -c 'sleep 60 &'", pytest.param("setsid -f sleep 60", marks=slow)]
)
def test_nor_does_one_that_only_launched_its_work(launch):
    status, said = run(f"{COLLECT} -- {launch} > /dev/null 2> said; s=$?; cat said >&2; exit $s")
    report = report_of("run.zip")
    assert (status, report.sizing.budget, report.sizing.limit_bytes) == (1, "unchecked", None)
    assert "sleep had only just begun" in said and "`wait`" in missing(report)


@slow
@pytest.mark.parametrize(
    "script",
    [
        "sleep 1 & wait",
        "sleep 60 & sleep 3.5",
        "(while kill -0 $$; do sleep 0.01; done) & sleep 0.2",
        '$0 -c "held = bytes(1) * (80 << 20); import time; time.sleep(0.3)"; sleep 60 &',
    ],
    ids=["waited for", "daemon", "helper that ends with it", "small leftover"],
)
def test_what_a_job_leaves_beside_its_work_does_not_count_against_it(script):
    assert run(f"{COLLECT} -- sh -c '{script}' $PY > /dev/null 2>&1")[0] == 0
    assert report_of("run.zip").sizing.limit_bytes


@slow
def test_the_programs_that_we_start_meanwhile_are_not_the_jobs():
    """A signal to the group starts a new witness, and this one the analyst too."""
    job = 'trap "" HUP; for n in $(seq 20); do kill -HUP 0; sleep 0.1; done'
    status, _ = run(f"setsid --wait {COLLECT} --warn --textfile m.prom -- sh -c '{job}'")
    sizing = report_of("run.zip").sizing
    assert (status, sizing.peak_bytes < 10 * MIB) == (0, True)
    assert {each.name for each in sizing.steps} <= {"sh", "seq", "sleep"}


@slow
def test_nor_does_one_whose_work_came_and_went_in_a_container():
    Tree()
    Tree("later").process(700, "worker", 2 * GIB, cgroup=docker("a"))
    job = "mv later/proc/700 root/proc; sleep 1; rm -r root/proc/700; sleep 0.3"
    status, said = run(f"{COLLECT} --root root --interval 100ms -- sh -c '{job}'")
    assert (status, report_of("run.zip").sizing.budget) == (1, "unchecked")
    assert "a container came and went with it" in said


@pytest.mark.parametrize(("ending", "status"), [(0, 1), pytest.param(7, 7, marks=slow)])
def test_nor_does_one_that_could_not_be_recorded(ending, status):
    done = run(f"{COLLECT} -o no/such.zip -- sh -c 'touch ran; exit {ending}'")
    assert (done[0], "could not be recorded" in done[1]) == (status, not ending)
    assert Path("ran").exists()


@slow
@pytest.mark.parametrize(
    "script",
    [f"{COLLECT} -- true", f"{COLLECT} -- sleep 0.3", f"sleep 60 & {COLLECT} --pid $! --count 2"],
)
def test_a_job_that_was_measured_passes(script):
    assert (run(script)[0], report_of("run.zip").sizing.budget) == (0, "within")


@pytest.mark.parametrize(
    ("peak", "most", "answer"),
    [(100, 100, "within"), (101, 101, "over"), (40, 101, "unchecked"), (40, None, "unchecked")],
)
def test_the_most_that_the_job_can_have_held_decides(peak, most, answer):
    seen = budget.Seen(JobPeak(1, peak * MIB, most and most * MIB, is_final=True), is_whole=True)
    assert budget.check(100 * MIB, seen).answer == answer
