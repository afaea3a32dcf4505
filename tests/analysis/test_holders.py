"""Who held the memory, where swap, ties and missing tables make that hard to tell."""

import pytest

from hostforensics.records.session import KernelLine
from hostforensics.records.watched_job import JobPeak
from tests.support import logs
from tests.support.hosts import Story
from tests.support.incidents import (
    OURS,
    counted,
    in_swap,
    logged,
    process,
    with_swap,
)
from tests.support.logs import DAEMONS
from tests.support.run import MIB, ids, report_of_text


@pytest.mark.parametrize("adj", [990, 0, -997])
def test_an_adjustment_is_scaled_by_the_limit(adj):
    tasks = [process(40, "hog", 115, oom_score_adj=adj), process(41, "cat", 1, oom_score_adj=adj)]
    (kill,) = counted([tasks] * 2, [], limit=120).report().kills
    assert (kill.victim.name, kill.limited_cgroup, kill.holder.name) == ("hog", OURS, "hog")


@pytest.mark.parametrize(("rival", "holder"), [(94, "db"), (96, None)])
def test_a_poll_cannot_rank_two_of_nearly_one_size(rival, holder):
    tasks = [process(40, "db", 100), process(41, "app", rival)]
    (kill,) = counted([tasks] * 2, tasks[1:], limit=100 + rival).report().kills
    assert (kill.holder and kill.holder.name) == holder


def test_workers_of_one_size_give_a_name_but_no_pid():
    (kill,) = counted([[process(40 + n, "cc1", 48) for n in range(4)]] * 2, []).report().kills
    assert (kill.victim.name, kill.victim.pid, kill.holder.count) == ("cc1", None, 4)


@pytest.mark.parametrize(("is_final", "victim"), [(True, "ld"), (False, None)])
def test_our_watcher_is_no_suspect_if_it_gave_its_last_record(is_final, victim):
    tasks = [process(40, "ld", 100), process(41, "hf-watch", 99)]
    story = counted([tasks] * 2, []).add(JobPeak(2, 100 * MIB, is_final=is_final))
    assert story.report().kills[0].victim.name == victim


@pytest.mark.parametrize(("parent", "in_job"), [(30, True), (1, None)])
def test_our_relay_is_no_stranger_in_the_jobs_cgroup(parent, in_job):
    tasks = [process(30, "hostforensics", 20), process(31, "cat", 1, ppid=parent)]
    tasks.append(process(40, "make", 5, ppid=30, in_job=True))
    assert counted([tasks] * 2, tasks).report().kills[0].victim.in_job is in_job


def test_our_helpers_are_known_to_share_the_recorders_pages():
    helpers = enumerate(["hf-scan", "hf-log", "hf-watch"], 41)
    ours = [process(40, "hostforensics", 20), *(process(*each, 20, ppid=40) for each in helpers)]
    workers = [process(50 + n, "cc1", 30) for n in range(3)]
    story = Story()
    story.poll([*workers, *ours], anon=110 * MIB)
    held = {each.name: each.bytes for each in story.report().memory.anon_by_name}
    assert held == {"cc1": 90 * MIB, "hostforensics": 20 * MIB}


@pytest.mark.parametrize(("regrown", "holder"), [(0, "cc1"), (5, "php-fpm")])
def test_the_next_kill_shows_whether_the_victim_shared_its_pages(regrown, holder):
    """The table fits either family sharing. The other grows by what a victim really frees."""
    text = ""
    for dead in range(2):
        forks = [(100 + n, "php-fpm", 50) for n in range(dead, 10)]
        workers = [(200 + n, "cc1", 40 + dead * regrown) for n in range(10)]
        text += logs.dmesg(logs.report([*forks, *workers], anon=530), 1000 + dead / 10)
    first, _ = report_of_text(text).kills
    assert first.holder.name == holder


def test_growth_is_carried_on_from_the_last_poll():
    polls = [[process(40, "redis", 70), process(41, "ld", size)] for size in (1, 30, 60)]
    (kill,) = counted(polls, [process(40, "redis", 70)]).report().kills
    assert (kill.victim.name, kill.holder.name, kill.holder.certainty) == ("ld", "ld", "likely")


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
    assert ("bystander" in report.headline, report.cures[0].action == "fix-leak") == (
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


@pytest.mark.parametrize(
    ("unmapped", "found"),
    [
        ([0, 3000, 3100, 0], []),
        ([0, 3100, 3000, 0], []),
        ([0, 3000, 3100, 3000, 0], ["hidden-orphaned-pages"]),
        ([0, 3000, 3100], ["hidden-orphaned-pages"]),
        ([0, 1000, 2000, 3000, 0], ["hidden-orphaned-pages"]),
    ],
)
def test_two_polls_that_catch_exiting_processes_prove_no_driver_leak(unmapped, found):
    story = Story()
    for count in unmapped:
        story.poll(anon=10 * MIB, hidden=count * MIB, Active=(10 + count) * MIB)
    assert ids(story.report()) == found


def test_a_lasting_remainder_does_not_vouch_for_pages_that_are_being_freed():
    story = Story()
    for count in (0, 1000, 0):
        story.poll(anon=10 * MIB, hidden=(2000 + count) * MIB, Active=(10 + count) * MIB)
    assert ids(story.report()) == ["unaccounted"]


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


def test_mapped_files_count_once_in_a_table_that_gives_only_rss():
    """Ten tools map the same 20 MiB of libraries. Six workers map none, and share nothing."""
    tools = [(100 + n, "tool", 21) for n in range(10)]
    workers = [(200 + n, "worker", 40) for n in range(6)]
    story = Story()
    tasks = [*((*each[:2], 1) for each in tools), *workers]
    poll = story.poll([process(*each, "/ci.slice") for each in tasks])
    poll.usage[:10] = [each._replace(file_bytes=20 * MIB) for each in poll.usage[:10]]
    story.add(*(KernelLine(0.5, line) for line in logs.report([*workers, *tools], anon=270)))
    holder = story.report().kills[0].holder
    assert (holder.name, holder.bytes) == ("worker", 240 * MIB)


def test_what_our_helpers_share_is_not_taken_off_another_family():
    ours = [(40 + n, name, 20) for n, name in enumerate(["hostforensics", *["hf-scan"] * 4])]
    forks = [(100 + n, "app", 100) for n in range(5)]
    # Ours hold between one and two times the largest of them.
    assert 300 <= logged([*forks, *ours], anon=340).kills[0].holder.bytes / MIB <= 320
