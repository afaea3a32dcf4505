"""Which limit ran out, for whom, and how sure we are."""

import pytest

from hostforensics.analysis import rules, verdict
from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.records.base import Missing
from hostforensics.records.poll import Process
from hostforensics.records.scan import KernelScan
from hostforensics.records.session import JobEnd, JobSignal, JobStart, KernelLine
from hostforensics.render import diagnoses
from tests.support import logs
from tests.support.hosts import Story
from tests.support.incidents import (
    OURS,
    THEIRS,
    UNIT,
    counted,
    ended,
    group,
    host,
    logged,
    process,
    strained,
)
from tests.support.logs import DAEMONS
from tests.support.run import (
    MIB,
    REPOSITORY,
    SAMPLES,
    ids,
    missing,
    report_of,
    report_of_text,
    said,
)


def test_silence_is_healthy_only_where_everything_was_seen():
    assert said(host()) == ("nothing", "measured", None)
    for story, claim, words in (
        (Story(view="container"), ("nothing", "likely"), "limits above this container"),
        (Story().add(Missing(0, "kernel log", "denied")), ("unknown", None), "counts no OOM kills"),
    ):
        story.poll().vmstat.clear()
        report = story.report()
        assert (said(report)[:2], words in report.headline) == (claim, True)
    assert said(report_of_text("nothing here\n")) == ("unknown", None, None)


def test_a_failed_job_is_never_called_healthy():
    report = ended(1).report()
    assert (said(report), "healthy" in report.headline) == (("unknown", None, "job-failed"), False)
    assert said(ended(134, 6).report())[0] == "unknown"


@pytest.mark.parametrize(
    ("story", "name", "words"),
    [
        (ended(139, 11, JobSignal(1, 10)), "job-killed", "SIGSEGV"),
        (ended(7, None, JobSignal(1, 1)), "job-failed", "status 7"),
        (ended(129, 1, JobSignal(1, 1)), "job-stopped", "SIGHUP"),
        (ended(137, 9, command=["timeout", "600", "x"]), "job-killed", "SIGKILL"),
    ],
)
def test_a_signal_that_the_job_outlived_is_not_its_end(story, name, words):
    report = story.report()
    assert (report.verdict.finding, words in report.headline) == (name, True)


def test_a_kill_next_door_is_only_a_finding():
    lines = logs.report(
        [(900, "thumbs", 95)], limited=THEIRS, state=logs.cgroup_block(THEIRS, 100, anon=95)
    )
    beside = [KernelLine(3.2, line) for line in lines]
    killed, passed = ended(137, 9, *beside).report(), ended(0, None, *beside).report()
    assert (said(killed), ids(killed)) == (
        ("nothing", "measured", "job-killed"),
        ["job-killed", "oom-kill"],
    )
    assert (passed.verdict.ran_out, passed.headline[:21]) == ("nothing", "The command succeeded")
    assert "Outside the job: thumbs" in passed.headline


def test_a_burst_that_began_before_the_recording_still_counts():
    story = Story().add(
        *(KernelLine(t, logs.killed(pid, "app", 90)) for t, pid in ((-5, 7), (0.5, 8)))
    )
    story.poll(), story.poll()
    assert ids(story.report()) == ["oom-kill", "earlier-oom-kill"]


def test_a_count_that_rose_with_no_cgroup_in_view_clears_nobody():
    story = Story(view="container").add(
        JobStart(0, ["sh"], 5), JobEnd(0.9, 137), Missing(0, "kernel log", "denied")
    )
    story.poll([(5, "sh", MIB, {"in_job": True}), (6, "hog", 90 * MIB, {"in_job": True})])
    story.poll([], oom_kill=1)
    report = story.report()
    assert (report.verdict.ran_out, report.kills[0].certainty) == ("unknown", "likely")
    assert "not by the OOM killer" not in report.headline


@pytest.mark.parametrize(("stalls", "scope"), [(0, "cgroup"), (50, "global")])
def test_a_container_tells_a_limit_above_it_from_the_host(stalls, scope):
    story = Story(view="container", cgroup_version="v2")
    for n in range(2):
        tasks = [process(6, "app", 90, "/")] * (1 - n)
        poll = story.poll(
            tasks, [group("/", 90, oom_kill=n)], n, total=1000 * MIB, cache=0, anon=700 * MIB
        )
        poll.vmstat["allocstall_normal"] = n * stalls
    report = story.report()
    assert (report.kills[0].scope, report.kills[0].limited_cgroup, report.verdict.certainty) == (
        scope,
        None,
        "likely",
    )
    assert ("out of view" in report.headline) == (scope == "cgroup")


@pytest.mark.parametrize(
    ("options", "change", "cause"),
    [
        ({}, ("", ""), "fragmentation"),
        ({}, ("dirty:0", f"dirty:{110 << 8}"), "process"),
        ({"free": 20}, ("", ""), "process"),
        ({"free": 150, "cache": 2}, ("free_cma:0", f"free_cma:{140 << 8}"), "process"),
        ({"free": 20, "cache": 900, "constraint": "MEMORY_POLICY"}, ("", ""), "node-limit"),
    ],
    ids=["clean cache", "dirty cache", "at the watermark", "CMA", "another node"],
)
def test_spare_memory_counts_only_if_the_request_could_have_used_it(options, change, cause):
    memory = {"free": 40, "cache": 120, "blocks": [9000, 0, 0, 0], **options}
    text = logs.dmesg(logs.report([(500, "trainer", 700), *DAEMONS], order=2, **memory)).replace(
        *change
    )
    if "cma" in change[0]:
        text = text.replace(" present:", " free_cma:143360kB present:")
    assert report_of_text(text).kills[0].cause == cause


def test_a_container_that_went_with_its_victim():
    story, postgres = Story(cgroup_version="v2"), process(7, "postgres", 3000, UNIT)
    for _ in range(2):
        story.poll(
            [postgres, process(40, "hog", 490)],
            [group("/system.slice", 3490), group(UNIT, 3000), group(OURS, 490, 512)],
        )
    story.poll([postgres], [group("/system.slice", 3000, oom=1, oom_kill=1)], 1).removed_cgroups = [
        OURS
    ]
    (kill,) = story.report().kills
    assert (kill.limited_cgroup, kill.victim.name, kill.holder.name) == (OURS, "hog", "hog")


def test_a_kill_in_the_middle_of_a_poll_counts_once():
    """The poll read the host's count and the parent's before the kill, and the child's after it."""
    story = Story(cgroup_version="v2")
    for parent, child in ((0, 0), (0, 0), (0, 1), (1, 1)):
        cgroups = [
            group("/system.slice", 190, oom=parent, oom_kill=parent),
            group(OURS, 190 * (1 - child), 200, oom=child, oom_kill=child),
        ]
        story.poll([process(40, "hog", 190)] * (1 - child), cgroups, parent)
    assert [(kill.victim.name, kill.limited_cgroup) for kill in story.report().kills] == [
        ("hog", OURS)
    ]


def test_a_job_that_outlived_a_kill_and_was_cancelled_later():
    story = ended(
        143, None, JobSignal(20.4, 15), KernelLine(0.5, logs.killed(501, "ld", 90)), at=20.5
    )
    story.records[2].processes.append(Process(9, 501, "ld", in_job=True))
    report = story.report()
    assert (
        report.kills[0].victim.in_job,
        report.command.killed_by,
        "job-stopped" in ids(report),
    ) == (True, "none", True)


def test_a_client_is_not_under_an_unrelated_units_limit():
    story = strained()
    story.records[1].processes.append(Process(9, 5, "kubectl", cgroup="/user.slice", in_job=True))
    report = story.add(JobStart(0, ["kubectl"], 5), JobEnd(9.5, 0)).report()
    assert (report.verdict.ran_out, "Outside the job" in report.headline) == ("nothing", True)


def test_sysrq_claims_no_more_than_its_report_shows():
    assert said(logged(order=-1, free=300))[:2] == ("nothing", "measured")
    assert said(logged(order=-1))[0] == "host"
    assert said(logged(order=-1, state=[]))[0] == "unknown"


def test_a_limit_that_was_lowered():
    story = Story()
    story.poll([process(500, "java", 300)], [group(OURS, 300, 600)])
    story.poll([], [group(OURS, 0, 200)], oom_kill=1)
    lines = logs.report(
        [(500, "java", 300)], limited=OURS, state=logs.cgroup_block(OURS, 200, anon=300)
    )
    report = story.add(*(KernelLine(0.7, line) for line in lines)).report()
    assert "lowered from 600 MiB to 200 MiB" in report.headline
    assert "--memory=600m" in report.findings[0].advice


def test_the_zfs_cache_is_no_shortage():
    def ran_out(gauges):
        story = Story().add(KernelScan(0, gauges))
        story.poll(total=10_000 * MIB, anon=1500 * MIB, cache=0, hidden=8000 * MIB)
        return story.report().verdict.ran_out

    assert (ran_out({}), ran_out({"zfs_arc": 8000 * MIB})) == ("host", "nothing")


def test_a_proven_kill_has_no_notes_on_growth():
    assert ids(counted([[process(40, "ld", 20 * n)] for n in range(1, 11)], []).report()) == [
        "oom-kill"
    ]


def test_other_killers():
    oomd = "Jun 11 21:00:00 h systemd-oomd[6]: Killed /ci.slice/a.scope due to memory pressure for /ci.slice being 71.00% > 50.00% for > 20s with reclaim activity\n"
    report = report_of_text(oomd)
    assert (report.verdict.ran_out, "ManagedOOMPreference=omit" in report.findings[0].advice) == (
        "unknown",
        True,
    )
    assert report_of_text(oomd.replace("ci.slice", "user.slice")).verdict.ran_out == "host"
    stall = report_of_text(
        "[ 9.000000] java: page allocation stall for 42 secs: order:0, mode:0xcc0(GFP_KERNEL)\n"
    )
    assert (said(stall)[0], stall.headline[:17]) == ("host", "java waited 42 s ")


def test_one_quantity_has_one_figure():
    report = report_of(SAMPLES / "neighbour.zip")
    (kill,) = report.kills
    victim = next(each for each in report.processes if each.pid == kill.victim.pid)
    assert kill.victim.rss_bytes == report.command.peak_bytes == victim.peak_rss_bytes
    assert kill.tasks.by_name[0].held_bytes == kill.holder.bytes
    assert sum(each.bytes for each in report.memory.anon_by_name) <= report.memory.buckets["anon"]
    assert not [
        each.name
        for each in report.processes + report.processes_by_name
        if each.name.startswith("hf-")
    ]


def test_a_claim_that_cannot_be_is_withdrawn(monkeypatch):
    class TooLarge(Diagnosis):
        ids, rank = ("too-large",), Rank.KILL

        @classmethod
        def find(cls, measures):
            yield cls()

        def words(self):
            return Words("It held 103% of RAM.", [], "")

        def parts(self):
            return [(103, 100)]

    monkeypatch.setattr(rules, "all_rules", lambda: [TooLarge])
    with pytest.warns(verdict.WithdrawnClaim):
        report = host()
    assert (report.findings, report.verdict.ran_out, "withdrawn" in missing(report)) == (
        [],
        "unknown",
        True,
    )


def test_the_manual_lists_every_diagnosis():
    assert (REPOSITORY / "docs/diagnoses.md").read_text() == diagnoses.page()
