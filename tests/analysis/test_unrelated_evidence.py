"""What happened at another time, or to somebody else, does not become the verdict."""

from pathlib import Path

import pytest

from hostforensics.records.gpu import Gpu, GpuPoll, GpuProcess
from hostforensics.records.refusals import OutputRead
from hostforensics.records.session import JobEnd, JobStart, KernelLine
from tests.support import logs
from tests.support.hosts import STARTED, Story
from tests.support.incidents import THEIRS, process
from tests.support.run import MIB, ids, report_of


@pytest.mark.parametrize(("seconds", "ran_out"), [(59, "cgroup"), (61, "unknown")])
def test_a_clients_status_137_is_a_kills_doing_only_soon_after_it(seconds, ran_out):
    story = Story().add(JobStart(0, ["docker"], 500), JobEnd(1.5 + seconds, 137))
    for n in range(seconds + 3):
        inside = [process(600, "java", 200, THEIRS)] * (n < 2)
        story.poll([process(500, "docker", 20, "/", in_job=True), *inside], oom_kill=int(n >= 2))
    story.add(KernelLine(1.5, logs.killed(600, "java", 200, "Memory cgroup out of memory")))
    assert story.report().verdict.ran_out == ran_out


def test_a_neighbour_that_is_killed_again_does_not_lead_a_jobs_report():
    kills = (
        KernelLine(t, logs.killed(pid, "indexer", 45)) for t, pid in ((-2 * 86400, 7), (1.5, 8))
    )
    story = Story().add(JobStart(0, ["make"], 500), JobEnd(20, 139, 11), *kills)
    for n in range(21):
        neighbour = [process(8, "indexer", 45, THEIRS)] * (n < 2)
        story.poll([process(500, "make", 20, in_job=True), *neighbour], oom_kill=int(n >= 2))
    report = story.report()
    assert (report.verdict.finding, "recurring-victim" in ids(report)) == ("job-killed", True)


@pytest.mark.parametrize(
    ("seconds", "has_ended", "ran_out"),
    [(1, True, "host"), (-86400, True, "nothing"), (60, False, "host")],
)
def test_a_cut_report_in_another_log_counts_only_if_it_can_be_the_recordings(
    seconds, has_ended, ran_out
):
    story = Story()
    for _ in range(3):
        story.poll()
    lines = [each for each in logs.report() if "Killed process" not in each]
    Path("log").write_text(logs.journal(lines[:-1], STARTED + seconds))
    report = report_of(story.spool("spool", ended=has_ended), "log")
    assert (report.verdict.ran_out, "oom-without-victim" in ids(report)) == (ran_out, True)
    assert ("not tied to this recording" in report.headline) == (ran_out == "nothing")


@pytest.mark.parametrize(("was_read", "ran_out"), [(False, "gpu"), (True, "unknown")])
def test_a_full_gpu_does_not_explain_a_failure_whose_output_names_no_shortage(was_read, ran_out):
    server = GpuProcess(500, True, bytes=9400 * MIB)
    device = Gpu("GPU-1", 0, total_bytes=10_000 * MIB, used_bytes=9500 * MIB, processes=[server])
    story = Story().add(JobStart(0, ["pytest"], 500), GpuPoll(0, "nvml", [device]), JobEnd(1, 1))
    story.add(*[OutputRead(1, 100)] * was_read)
    story.poll([process(500, "pytest", 20, "/", in_job=True)])
    assert story.report().verdict.ran_out == ran_out
