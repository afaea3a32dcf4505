"""Thresholds on the job's end."""

from hostforensics.records.session import JobEnd, JobSignal, JobStart, KernelLine
from tests.support import logs
from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.incidents import (
    ended,
    process,
    ran_out,
)
from tests.support.run import MIB, finding, ids, report_of

edge = Edges()


@edge(1050, 950)
def a_watchdog_had_a_reason(available):
    return ran_out(ended(137, 9, available=available)) == "host"


@edge(1.2, 0.8)
def the_job_obeyed_a_signal(seconds):
    return "job-stopped" in ids(ended(2, None, JobSignal(3.5 - seconds, 2)).report())


@edge(4, 3)
def the_time_was_up(limit):
    return "job-timed-out" in ids(
        ended(137, 9, command=["timeout", "-s", "KILL", str(limit), "x"]).report()
    )


@edge(5.5, 4.5)
def a_childs_kill_ended_the_job(seconds):
    story = Story().add(JobStart(0, ["make"], 500), JobEnd(1.5 + seconds, 137, 9))
    for n in range(9):
        story.poll(
            [process(500, "make", 1, in_job=True), *[process(501, "ld", 90, in_job=True)] * (n < 2)]
        )
    return (
        story.add(KernelLine(1.5, logs.killed(501, "ld", 90))).report().command.killed_by == "oom"
    )


@edge(250, 260)
def a_client_that_is_large_itself(size):
    story = Story().add(JobStart(0, ["docker"], 500), JobEnd(0, 0))
    story.poll([process(500, "docker", size, in_job=True)])
    return story.report().command.peak_bytes is not None


@edge(450, 550)
def available_fell_before_an_abrupt_end(fall):
    story = Story()
    for n in range(21):
        story.poll(total=10_000 * MIB, anon=int((100 + fall * n / 10) * MIB))
    return "down" in finding(report_of(story.spool("spool", ended=False)), "abrupt-end").title


test_both_sides = edge.as_test()
