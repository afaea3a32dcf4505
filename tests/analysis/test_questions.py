"""`report --at`, `--from`, `--to` and `--fit`."""

import json
from pathlib import Path

import pytest

from hostforensics import api
from hostforensics.records.measured_tests import TestRun as RunOfTest
from hostforensics.records.session import JobEnd, JobStart, KernelLine
from hostforensics.records.watched_job import JobPeak, JobSample, JobStep, ProcessSize, Running
from tests.support import logs
from tests.support.hosts import Story, cgroup
from tests.support.incidents import logged
from tests.support.jobs import IN_JOB, job, step
from tests.support.pages import LOTTERY
from tests.support.run import GIB, MIB, SAMPLES, assert_refused, cli, ids


def host():
    """`early` grows for 10 s and exits at 15. `late` grows from 20 s, and is killed at 29.5."""
    story = Story()
    for t in range(40):
        tasks = [(9, "steady", 500 * MIB, {"cgroup": "/steady"})]
        tasks += [(10, "early", (100 + 90 * min(t, 10)) * MIB)] * (t < 15)
        tasks += [(11, "late", (100 + 50 * (t - 20)) * MIB)] * (20 <= t < 30)
        groups = [cgroup("/steady", 500 * MIB)] * (t == 0)
        story.poll(tasks, groups, oom_kill=int(t >= 30))
    return story


def with_kill():
    return host().add(KernelLine(29.5, logs.killed(11, "late", 600))).bundle()


def test_a_moment_has_only_what_ran_then_at_its_size_then():
    report = api.report(with_kill(), at="5")
    assert {e.name: e.peak_rss_bytes // MIB for e in report.processes} == {
        "early": 550,
        "steady": 500,
    }
    assert (report.kills, report.growth, report.poll_count) == ([], [], 1)
    assert [(each.path, each.peak_bytes) for each in report.cgroups] == [("/steady", 500 * MIB)]
    assert (report.verdict.ran_out, report.memory.seconds) == ("nothing", 5)


@pytest.mark.parametrize(
    ("times", "name", "mib", "kills"),
    [
        ({"start": "2s", "end": "8s"}, "early", 540, 0),
        ({"end": "4"}, "early", 360, 0),
        ({"start": "21", "end": "26"}, "late", 250, 0),
        ({"start": "25"}, "late", 200, 1),
    ],
)
def test_a_stretch_has_its_own_growth_and_kills(times, name, mib, kills):
    report = api.report(with_kill(), **times)
    grown = [(each.name, each.grew_bytes // MIB) for each in report.growth if each.pid]
    assert (grown, len(report.kills)) == ([(name, mib)], kills)
    assert f"The largest growth was in {name}" in report.headline


def test_a_kill_before_the_stretch_is_no_part_of_it():
    report = api.report(with_kill(), start="32")
    assert (report.kills, report.findings, report.verdict.ran_out) == ([], [], "nothing")


@pytest.mark.parametrize(("end", "count"), [("26", 0), ("35", 1)])
def test_a_log_beside_the_bundle_is_cut_too(end, count):
    Path("log").write_text(logs.dmesg([logs.killed(11, "late", 600)], uptime=1029.5))
    kills = api.report(host().bundle(), "log", end=end).kills
    assert [each.certainty for each in kills] == ["measured"] * count


@pytest.mark.parametrize(
    "time", ["5s", "5000ms", "14:13:25", "2026-09-21T14:13:25Z", "2026-09-21 16:13:25+02:00"]
)
def test_the_forms_of_a_time(time):
    done = cli("report", with_kill(), "--at", time, "--format", "json")
    assert json.loads(done.stdout)["source"]["stretch"] == {"start_seconds": 5, "end_seconds": 5}


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ("--at 5m", "outside the recording, which runs for 39.0 s"),
        ("--to 14:00", "outside the recording"),
        ("--at noon", "is no time"),
        ("--at 25:00", "is no time"),
        ("--from 9 --to 3", "later than"),
        ("--at 3 --to 9", "not both"),
        ("--at 3 --fit 1G", "whole recording"),
        ("--fit 2", "with its unit"),
        ("--fit 2G", "needs a job"),
        (f"--at 3 {SAMPLES}/build.zip", "one recording"),
    ],
)
def test_a_question_that_has_no_answer(options, word):
    with pytest.raises(api.HostforensicsError, match=word):
        given = dict(zip(*[iter(options.split())] * 2, strict=False))
        api.report(
            with_kill(),
            *options.split()[len(given) * 2 :],
            at=given.get("--at"),
            start=given.get("--from"),
            end=given.get("--to"),
            fit_bytes={"2": 2, "1G": GIB, "2G": 2 * GIB}.get(given.get("--fit")),
        )


def test_a_log_has_no_moments():
    assert_refused(cli("report", SAMPLES / "neighbour.log", "--at", "3"), "need a bundle")


def build():
    """a.c is compiled from 0 to 4 s, and takes 300 MiB. Then b.c grows to 200 MiB, until 9 s."""
    story = Story().add(JobStart(0, ["make"], 40, budget_bytes=100 * MIB))
    for t in range(10):
        pid, size = (50, 300 * MIB) if t < 4 else (51, 40 * (t - 4) * MIB)
        story.poll([(40, "make", MIB, IN_JOB), (pid, "cc1", size, IN_JOB)])
        running = [Running("cc1", 1, size, processes=[ProcessSize(pid, size, size, 0)])]
        story.add(JobSample(t, size, running))
    steps = [(0, 50, 300, 4, "a.c"), (4, 51, 200, 5, "b.c")]
    story.add(*(JobStep(t, n, n, "cc1", m * MIB, s, f, m * MIB, has_ended=True) for t, n, m, s, f in steps))  # fmt: skip
    story.add(RunOfTest(3, 0, "test_a", "pytest", "failed", 5, None, 51, MIB, 200 * MIB, MIB))
    peak = JobPeak(9, 300 * MIB, 300 * MIB, 1, [Running("cc1", 1, 300 * MIB)], is_final=True)
    return story.add(peak, JobEnd(9, 1, None, 300 * MIB)).bundle()


@pytest.mark.parametrize(
    ("times", "mib"),
    [({"at": "6.5"}, 80), ({"start": "5", "end": "7"}, 120), ({"start": "5"}, 200)],
)
def test_a_job_s_steps_and_peak_are_those_of_the_stretch(times, mib):
    report = api.report(build(), **times)
    assert [(each.subject, each.peak_bytes) for each in report.sizing.steps] == [("b.c", mib * MIB)]
    assert (report.sizing.peak_bytes, report.sizing.limit_bytes) == (mib * MIB, None)
    assert "cc1 (on b.c)" in report.headline and "over-budget" not in ids(report)
    assert report.command.exit_status == (1 if times == {"start": "5"} else None)
    assert [(each.name, each.peak_bytes) for each in report.tests] == [("test_a", None)]


@pytest.mark.slow
@pytest.mark.parametrize("path", LOTTERY, ids=lambda path: path.stem)
def test_a_real_recording_cut_to_all_of_itself_keeps_its_verdict(path):
    whole, cut = api.report(path), api.report(path, start="0")
    assert (cut.verdict.ran_out, cut.verdict.culprit) == (
        whole.verdict.ran_out,
        whole.verdict.culprit,
    )
    half = api.report(path, end=f"{whole.source.duration_seconds / 2:.3f}")
    assert all(each.seconds <= half.source.stretch.end_seconds for each in half.kills)


@pytest.mark.parametrize("times", [{"start": "9.3"}, {"end": "9.7"}])
def test_a_stretch_that_misses_the_kill_does_not_deny_it(times):
    story = Story().add(JobStart(0, ["./app"], 40))
    for t in range(12):
        story.poll([(40, "app", 90 * MIB, IN_JOB)] * (t < 10), oom_kill=int(t >= 10))
    story.add(JobEnd(9.5, 137, 9, 90 * MIB))
    if "start" in times:
        story.add(KernelLine(8.9, logs.killed(40, "app", 90)))
    report = api.report(story.bundle(), **times)
    assert "job-killed" not in ids(report) and "not by the OOM killer" not in report.headline
    assert "status 137" in report.headline


@pytest.mark.parametrize(("time", "ran_out"), [("4.5", "nothing"), ("8", "unknown")])
def test_a_moment_without_a_poll_is_not_called_healthy(time, ran_out):
    story = Story()
    for after in (1, 1, 1, 1, 1, 1, 6, 1):
        story.poll([(9, "steady", 500 * MIB)], after=after)
    assert api.report(story.bundle(), at=time).verdict.ran_out == ran_out
    assert api.report(story.bundle(), start=time).verdict.ran_out == ran_out


@pytest.mark.parametrize(
    ("end", "words"), [("5", "Of 2 tests, test_big grew most: 80"), ("7", "test_next ran.")]
)
def test_a_stretch_does_not_blame_the_test_that_it_ends_in(end, words):
    story = Story().add(JobStart(0, ["pytest"], 40))
    for _ in range(10):
        story.poll([(40, "pytest", 90 * MIB, IN_JOB)])
    for n, (t, name, mib) in enumerate([(1, "big", 81), (3, "small", 2), (6, "next", 3)]):
        story.add(RunOfTest(t, n, f"test_{name}", "pytest", "passed", 2, None, 40, MIB, mib * MIB, MIB))  # fmt: skip
    headline = api.report(story.bundle(), end=end).headline
    assert words in headline and "was running" not in headline


def test_a_leak_fits_no_limit():
    report = api.report(LOTTERY[0].with_name("2003.zip"), fit_bytes=4 * GIB)
    assert (report.fit.fits, report.fit.workers) == (None, None)
    assert report.cures[0].action == "fix-leak" and "leak fills 4.0 GiB" in report.headline


def pool():
    """Four workers of 100 MiB ran beside 20 MiB of their parent's."""
    running = [Running("worker", 4, 400 * MIB, 4, 400 * MIB)]
    story = job(420, running=running)
    return story.add(*(step(n, "worker", 100, has_ended=True) for n in range(4))).bundle()


@pytest.mark.parametrize(
    ("mib", "fits", "workers"), [(100, False, 0), (300, False, 2), (470, True, 4), (2048, True, 17)]
)
def test_how_many_workers_fit(mib, fits, workers):
    done = cli("report", pool(), "--fit", f"{mib}M", "--format", "json")
    report = json.loads(done.stdout)
    assert (report["fit"]["fits"], report["fit"]["workers"]) == (fits, workers)
    wanted = (workers, mib * MIB) if workers else (None, 470 * MIB)
    assert [(each["workers"], each["bytes"]) for each in report["cures"]] == [wanted]


def test_fit_agrees_with_the_table_of_workers():
    rows = api.report(SAMPLES / "build.zip").sizing.workers
    for row in rows:
        assert api.report(SAMPLES / "build.zip", fit_bytes=row.limit_bytes).fit.workers == row.count
    assert len(rows) > 1


def test_one_more_worker_may_be_as_large_as_the_largest():
    story = job(110, running=[Running("cc1", 2, 110 * MIB, 2, 110 * MIB)])
    story.add(step(0, "cc1", 100), step(1, "cc1", 15))
    assert api.report(story.bundle(), fit_bytes=GIB).fit.workers == 9


@pytest.mark.parametrize(("mib", "fits"), [(100, False), (4000, None)])
def test_a_job_that_was_killed_is_not_said_to_fit(mib, fits):
    assert api.report(SAMPLES / "limit.zip", fit_bytes=mib * MIB).fit.fits is fits


def test_the_workers_of_a_logged_kill_count_double_beside_the_rest():
    Path("log").write_text(logs.dmesg(logs.report()))
    report = api.report("log", fit_bytes=2 * GIB)
    # 14 took 45 MiB each, and all else some 250 MiB.
    assert (report.fit.workers, report.fit.is_guess, report.fit.fits) == (17, True, None)
    assert [each.workers for each in report.cures if each.workers] == [17]
    assert logged().cures[0].workers == 6
