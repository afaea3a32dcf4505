"""Which limit ran out, for whom, and how sure we are."""

import json
import random
from pathlib import Path

import pytest

from hostforensics.analysis import rules, verdict
from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.records.base import Missing
from hostforensics.records.poll import Process
from hostforensics.records.scan import KernelScan
from hostforensics.records.session import JobEnd, JobSignal, JobStart, KernelLine
from hostforensics.render import diagnoses, treemap
from tests.kernel.scenarios.lottery.draw import draw
from tests.lottery import less_evidence
from tests.lottery.score import score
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
    in_swap,
    logged,
    process,
    strained,
    with_swap,
)
from tests.support.logs import DAEMONS
from tests.support.run import MIB, REPOSITORY, SAMPLES, ids, missing, report_of, report_of_text

KEPT = sorted((REPOSITORY / "tests/lottery/kept").glob("*.zip"))


def said(report):
    return report.verdict.ran_out, report.verdict.certainty, report.verdict.finding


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


@pytest.mark.parametrize("adj", [990, 0, -997])
def test_an_adjustment_is_scaled_by_the_limit(adj):
    tasks = [process(40, "hog", 115, oom_score_adj=adj), process(41, "cat", 1, oom_score_adj=adj)]
    (kill,) = counted([tasks] * 2, [], limit=120).report().kills
    assert (kill.victim.name, kill.limited_cgroup, kill.holder.name) == ("hog", OURS, "hog")


def test_workers_of_one_size_give_a_name_but_no_pid():
    (kill,) = counted([[process(40 + n, "cc1", 48) for n in range(4)]] * 2, []).report().kills
    assert (kill.victim.name, kill.victim.pid, kill.holder.count) == ("cc1", None, 4)


def test_growth_is_carried_on_from_the_last_poll():
    polls = [[process(40, "redis", 70), process(41, "ld", size)] for size in (1, 30, 60)]
    (kill,) = counted(polls, [process(40, "redis", 70)]).report().kills
    assert (kill.victim.name, kill.holder.name, kill.holder.certainty) == ("ld", "ld", "likely")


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


def test_strain_says_whose_it_is():
    report = strained().report()
    assert said(report) == ("cgroup", "measured", "thrashing")
    assert report.headline.startswith(
        "Unit indexer.service was thrashing at its 300 MiB limit: indexer"
    )
    assert (ids(report), "MemoryMax=450M" in report.findings[0].advice) == (["thrashing"], True)
    throttled = strained(anon=300, cache=0, refaults=0, high=300).report()
    assert (said(throttled)[2], "MemoryHigh=450M" in throttled.findings[0].advice) == (
        "throttled",
        True,
    )
    assert said(strained(in_view=False, reclaim=100, available=100).report()) == (
        "host",
        "measured",
        "thrashing",
    )
    assert said(strained(in_view=False, view="container").report()) == (
        "cgroup",
        "likely",
        "thrashing",
    )


def test_cache_that_is_read_once_is_no_strain():
    report = strained(anon=10, cache=290, refaults=0).report()
    assert (said(report), ids(report)) == (("nothing", "measured", None), ["cgroup-full-of-cache"])


def test_a_job_that_was_throttled_until_its_time_out():
    story = strained(anon=300, cache=0, refaults=0, high=300)
    story.records[1].processes[0].in_job = True
    report = story.add(JobStart(0, ["timeout", "9", "x"], 40), JobEnd(9.5, 124)).report()
    assert (said(report), "memory.high" in report.headline) == (
        ("cgroup", "likely", "job-timed-out"),
        True,
    )


def test_a_leaker_that_filled_the_swap_is_no_bystander():
    report = with_swap(
        logs.report([(500, "leaker", 200), (501, "postgres", 500), *DAEMONS]), 900, 0, leaker=900
    )
    holder = report.kills[0].holder
    assert (holder.name, holder.bytes, holder.swap_bytes, holder.certainty) == (
        "leaker",
        200 * MIB,
        900 * MIB,
        "measured",
    )
    assert ("bystander" in report.headline, "filled the swap" in report.findings[0].advice) == (
        False,
        True,
    )


def test_polls_count_swap_too():
    story = counted(
        [[process(40, "postgres", 120), process(41, "leaker", 78)]] * 2,
        [process(40, "postgres", 120)],
    )
    in_swap(story.records[1], 1, 78, 300)
    assert story.report().kills[0].holder.name == "leaker"


def test_no_holder_exceeds_its_limit():
    state = logs.cgroup_block(OURS, 200, anon=196, file=0, shmem=0)
    report = logged([(500, "worker", 1024)], limited=OURS, state=state)
    assert (report.kills[0].holder.bytes, "98% of the limit" in report.headline) == (
        196 * MIB,
        True,
    )


def test_a_table_without_a_ledger_names_no_holder():
    report = logged(state=[])
    assert (report.kills[0].holder, report.kills[0].cause) == (None, "unknown")
    assert "The largest that was seen is cc1plus" in " ".join(report.findings[0].evidence)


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


def test_a_throttle_counts_after_its_limit_is_raised():
    story = strained(anon=300, cache=0, refaults=0, high=300)
    story.poll(cgroups=[group(UNIT, 950, high=1000, stalled=5)])
    assert "memory.high of 300 MiB" in story.report().headline


def test_slow_refaults_and_rare_blips_are_no_strain():
    slow = strained(None, seconds=600, refaults=1500, reclaim=1500)
    blips = strained(0, seconds=300, refaults=900, reclaim=900, in_view=False)
    for n, poll in enumerate(blips.records[1:]):
        poll.pressure["memory_full"] = n // 15 * 400_000
    assert (slow.report().verdict.ran_out, blips.report().verdict.ran_out) == ("nothing", "nothing")


def test_the_hosts_stall_is_not_lent_to_a_container_of_cache():
    story = strained(in_view=False, reclaim=100, available=50)
    for poll in story.records[1:]:
        poll.cgroups = [group(THEIRS, 10, 512, 500)]
    assert [each.title[:12] for each in story.report().findings if each.id == "thrashing"] == [
        "The host was"
    ]


def test_a_roomy_host_is_not_blamed_for_the_refaults_of_a_cgroup():
    story = strained(reclaim=100)
    for poll in story.records[1:]:
        poll.cgroups[0].pressure["some"] = 0
    assert "thrashing" not in ids(story.report())


def test_a_known_sender_is_not_taken_for_a_watchdog():
    assert ended(130, 2, JobSignal(3.4, 2), available=900).report().verdict.ran_out == "nothing"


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


def test_a_cgroup_full_of_dirty_cache():
    state = logs.cgroup_block(OURS, 512, anon=20, file=488, shmem=0)
    assert (
        "dirty pages, took 488 MiB" in logged([(500, "dd", 20)], limited=OURS, state=state).headline
    )


def test_a_kill_that_cannot_fit_a_limit_does_not_share_its_holder():
    lines = logs.report(
        [(500, "java", 195)], limited=OURS, state=logs.cgroup_block(OURS, 200, anon=195)
    )
    text = logs.dmesg([*lines, logs.killed(9, "node", 3900, "Memory cgroup out of memory")])
    assert report_of_text(text).kills[1].holder is None


def test_a_full_swap_is_a_rival_when_the_table_is_missing():
    lines = logs.report([(500, "java", 200), *DAEMONS], hidden=400)
    assert with_swap(lines, 900, 0, java=900).kills[0].holder.name == "java"
    assert with_swap([line for line in lines if line[0] != "["], 900, 0).kills[0].holder is None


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


def test_an_incident_leads_with_its_holder():
    tasks = [(500, "sidecar", 5, 997), (501, "leaker", 800), *DAEMONS]
    both = logs.dmesg(logs.report(tasks)) + logs.dmesg(logs.report(tasks[1:]), 1006)
    assert report_of_text(both).headline.startswith("leaker (800 MiB) was killed")
    assert logged(tasks).headline.startswith("leaker held 800 MiB")


def test_one_odd_poll_proves_no_hidden_holder():
    story = Story()
    for anon, hidden in ((3000, 0), (10, 3100), (10, 0)):
        story.poll(anon=anon * MIB, hidden=hidden * MIB, Active=(anon + hidden) * MIB)
    report = story.report()
    assert (
        report.memory.buckets["unaccounted"],
        report.memory.unaccounted_holders,
        ids(report),
    ) == (3100 * MIB, [], [])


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


@pytest.mark.parametrize(
    ("path", "setting"),
    [
        ("/kubepods.slice", "kubeReserved"),
        (
            "/kubepods/burstable/pod11111111-2222-3333-4444-555555555555",
            "resources.limits.memory: 300Mi",
        ),
        ("/lxc.payload.web/system.slice/api.service", "MemoryMax=300M"),
        (f"/lxc.payload.web{OURS}", "docker run --memory=300m"),
        ("/lxc.payload.web", "lxc.cgroup2.memory.max = 300M"),
        ("/nomad.slice/share.slice/1b2c.worker.scope", "memory = 300, or memory_max"),
        (f"/actions_job/{'c' * 64}", "300M as the container's memory limit"),
        (f"/machine.slice/libpod-{'c' * 64}.scope/container", "podman run --memory=300m"),
        ("/slurm/uid_1/job_7/step_0", "sbatch --mem=300M"),
        (UNIT, "MemoryMax=300M"),
        ("/batch", "300M in its memory.max"),
    ],
)
def test_advice_names_the_innermost_owners_setting(path, setting):
    report = logged([(500, "app", 195)], limited=path, state=logs.cgroup_block(path, 200, anon=195))
    assert setting in report.findings[0].advice


def test_advice_names_no_tool_that_nothing_shows():
    text = logs.dmesg(logs.report()).replace("/ci.slice", "/")
    assert "MemoryMax" not in report_of_text(text).findings[0].advice


def test_advice_names_the_size_of_huge_page():
    lines = logs.report([(500, "make", 100), *DAEMONS], huge=2048)
    text = logs.dmesg(lines).replace("total=1024 hugepages_free=1024", "total=2 hugepages_free=2")
    advice = report_of_text(text.replace("size=2048kB", "size=1048576kB")).findings[0].advice
    assert ("hugepages-1048576kB/nr_hugepages" in advice, "vm.nr_hugepages" in advice) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("sign", "name"),
    [
        ("", "zram_or_zswap"),
        ("zswap: loaded using pool zstd", "zswap"),
        ("zram0: detected capacity change from 0 to 8", "zram"),
    ],
)
def test_compressed_pages_are_named_only_as_far_as_the_log_decides(sign, name):
    text = logs.dmesg([sign, *logs.report([(500, "make", 100), *DAEMONS], hidden=600)])
    assert (
        report_of_text(text.replace(" present:", " zspages:614400kB present:")).kills[0].holder.name
        == name
    )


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
    assert any(each["parent"] == "anon" for each in treemap.boxes(report.memory))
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


@pytest.mark.parametrize("bundle", KEPT, ids=lambda path: path.stem)
def test_recorded_incidents_are_right_and_less_evidence_turns_none(bundle):
    truth = json.loads(bundle.with_suffix(".json").read_text())
    assert score(draw(int(bundle.stem)), truth, report_of(bundle)) == ("right", [])
    assert list(less_evidence.turns_in_bundle(Path(bundle), trials=2)) == []


@pytest.mark.parametrize(
    "lines",
    [
        logs.report(),
        logs.report([(500, "postgres", 100), *DAEMONS], shmem=600),
        logs.report([(500, "postgres", 100), *DAEMONS], slab=600),
        logs.report([(500, "app", 30, 1000), (501, "java", 700), *DAEMONS], layout="6.8"),
        logs.report(
            [(500, "app", 40)],
            limited=OURS,
            state=logs.cgroup_block(OURS, 200, anon=40, file=155, shmem=155),
        ),
    ],
    ids=["neighbour", "shmem", "slab", "adjustment", "cgroup"],
)
def test_a_cut_paste_turns_no_verdict(lines):
    whole = report_of_text("\n".join(lines))
    assert whole.kills[0].holder
    for seed in range(15):
        cut = less_evidence.without_lines(lines, random.Random(seed))
        assert less_evidence.turns(whole, report_of_text("\n".join(["dmesg", *cut]))) == [], seed
