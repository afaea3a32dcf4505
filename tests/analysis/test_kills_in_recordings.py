"""Joining a kill to what the polls saw, and telling how a job ended."""

from pathlib import Path

import pytest

from hostforensics.records.session import JobEnd, JobSignal, JobStart, KernelLine
from tests.support import logs
from tests.support.hosts import STARTED, Story, cgroup, docker
from tests.support.run import MIB, ids, missing, report_of

OURS, THEIRS = docker("a"), docker("b")


def tasks(rows=logs.NEIGHBOURS):
    homes = {"unit-tests": {"cgroup": OURS, "in_job": True}, "cc1plus": {"cgroup": THEIRS}}
    return [(pid, name, mib * MIB, homes.get(name, {})) for pid, name, mib in rows]


def neighbour(**host):
    """The job dies between 3 s and 4 s, and the neighbour's container goes right after."""
    story = Story(**host).add(JobStart(0, ["./unit-tests"], 500))
    for _ in range(4):
        story.poll(tasks(), total=1100 * MIB, cache=0)
    for _ in range(12):
        story.poll(tasks(logs.DAEMONS), oom_kill=1, total=1100 * MIB, cache=0)
    return story.add(JobEnd(3.6, 137, 9))


def test_rows_get_their_cgroups():
    report = neighbour().add(*(KernelLine(3.5, line) for line in logs.report())).report()
    (kill,) = report.kills
    assert (
        "bystander when the host ran out of RAM: 14 cc1plus processes in container bbbbbbbbbbbb held"
        " 630 MiB" in report.headline
    )
    assert (kill.tasks.by_cgroup[0].cgroup, kill.tasks.by_cgroup[0].count, kill.holder.cgroup) == (
        THEIRS,
        14,
        THEIRS,
    )
    assert (report.command.killed_by, kill.certainty, kill.time) == (
        "oom",
        "measured",
        "2026-09-21T14:13:23.500Z",
    )
    # They were there all along, so a cap below their size would only kill them.
    assert [each.action for each in report.cures] == ["fewer-workers", "raise"]


def test_counters_alone_give_a_likely_kill():
    report = neighbour().report()
    (kill,) = report.kills
    assert (kill.victim.pid, kill.certainty, kill.tasks, report.command.killed_by) == (
        500,
        "likely",
        None,
        "oom",
    )
    assert (kill.holder.name, kill.holder.cgroup, kill.holder.certainty) == (
        "cc1plus",
        THEIRS,
        "likely",
    )


@pytest.mark.parametrize(
    "text",
    [
        logs.dmesg(logs.report(), 1003.5),
        logs.journal(logs.report(), STARTED + 4),
        "".join(f"Sep 21 19:43:24 host kernel: {line}\n" for line in logs.report()),
    ],
    ids=["uptime", "date", "local time without a year"],
)
def test_a_log_that_agrees_is_joined(text):
    Path("log").write_text(text)
    (kill,) = report_of(neighbour().bundle(), "log").kills
    assert (kill.certainty, kill.holder.cgroup, kill.victim.in_job) == ("measured", THEIRS, True)


@pytest.mark.parametrize(
    "text",
    [
        logs.dmesg(logs.report(), 5000),
        logs.dmesg(logs.report(), 1014),
        logs.journal(logs.report(), STARTED + 86400),
        logs.dmesg(logs.report([(pid, "other", mib) for pid, _, mib in logs.NEIGHBOURS]), 1003.5),
        "\n".join(logs.report()),
    ],
    ids=["later", "after the counter rose", "another day", "other rows", "no time"],
)
def test_a_log_that_disagrees_is_kept_apart(text):
    Path("log").write_text(text)
    report = report_of(neighbour().bundle(), "log")
    own, other = report.kills
    assert (own.certainty, other.seconds, other.tasks.by_cgroup, other.victim.in_job) == (
        "likely",
        None,
        None,
        None,
    )
    assert "could not be joined" in missing(report)


def job(*ending, oom_kill=0, command=("make",), cgroups=(), **host):
    story = Story(**host).add(JobStart(0, list(command), 500))
    story.poll([(500, command[0], 300 * MIB, {"in_job": True, "cgroup": OURS})], cgroups)
    story.poll([], cgroups, oom_kill)
    return story.add(*ending)


def test_an_earlier_kill_is_not_the_jobs():
    report = job(JobEnd(0.9, 0)).add(*(KernelLine(-300, line) for line in logs.report())).report()
    assert (report.kills[0].earlier, report.kills[0].victim.in_job, report.command.killed_by) == (
        True,
        False,
        "none",
    )
    assert "healthy" in report.headline
    assert "1 earlier OOM kill" in report.headline


@pytest.mark.parametrize(
    ("story", "killed_by", "name"),
    [
        (job(JobEnd(0.9, 137, 9)), "signal", "job-killed"),
        (job(JobEnd(0.9, 137)), "none", "job-killed"),
        (job(JobSignal(0.5, 15), JobEnd(0.9, 143, 15)), "signal", "job-stopped"),
        (job(JobEnd(0.9, 124), command=["timeout"]), "none", "job-timed-out"),
        # The host's counter rose for somebody else: the job's own cgroup counted nothing.
        (
            job(JobEnd(0.9, 137, 9), oom_kill=1, cgroups=[cgroup(OURS, MIB)], view="container"),
            "signal",
            "job-killed",
        ),
    ],
)
def test_deaths_that_are_no_oom_kill(story, killed_by, name):
    report = story.report()
    assert (report.command.killed_by, ids(report), report.kills) == (killed_by, [name], [])
    assert "not by the OOM killer" in report.headline


def test_a_daemons_client_has_no_peak():
    story = Story().add(JobStart(0, ["docker", "run", "image"], 500), JobEnd(1, 0))
    story.poll(
        [(500, "docker", 30 * MIB, {"in_job": True}), (900, "train", 900 * MIB, {"cgroup": OURS})]
    )
    report = story.report()
    assert report.command.peak_bytes is None
    assert "--job-cgroup" in missing(report)
