"""A limit that held work up and killed nobody, and whose limit it was."""

import pytest

from hostforensics.records.session import JobEnd, JobSignal, JobStart
from hostforensics.records.watched_job import JobPeak
from tests.support import logs
from tests.support.incidents import (
    OURS,
    THEIRS,
    UNIT,
    ended,
    group,
    logged,
    strained,
)
from tests.support.run import MIB, ids, said


def test_strain_says_whose_it_is():
    report = strained().report()
    assert said(report) == ("cgroup", "measured", "thrashing")
    assert report.headline.startswith(
        "Unit indexer.service was thrashing at its 300 MiB limit: indexer"
    )
    assert (ids(report), "MemoryMax=600M" in report.findings[0].advice) == (["thrashing"], True)
    throttled = strained(anon=300, cache=0, refaults=0, high=300).report()
    assert (said(throttled)[2], "MemoryHigh=600M" in throttled.findings[0].advice) == (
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


@pytest.mark.parametrize(("stall", "limit_bytes"), [(0.5, None), (0, 280 * MIB)])
def test_a_job_that_thrashed_is_not_sized_by_its_peak(stall, limit_bytes):
    story = strained(stall)
    story.records[1].processes[0].in_job = True
    peak = JobPeak(9, 250 * MIB, 250 * MIB, is_final=True)
    report = story.add(JobStart(0, ["index"], 40), peak, JobEnd(9.5, 0)).report()
    assert (report.sizing.peak_bytes, report.sizing.limit_bytes) == (250 * MIB, limit_bytes)


@pytest.mark.parametrize(
    ("options", "where"),
    [({}, "the limit of unit indexer.service"), ({"in_view": False, "reclaim": 100}, "host's RAM")],
)
def test_a_brief_stall_does_not_prove_that_nothing_ran_out(options, where):
    report = strained(0.4, seconds=2, **options).report()
    assert (said(report), where in report.headline) == (("nothing", "likely", "brief-stall"), True)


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


def test_a_cgroup_full_of_dirty_cache():
    state = logs.cgroup_block(OURS, 512, anon=20, file=488, shmem=0)
    assert (
        "dirty pages, took 488 MiB" in logged([(500, "dd", 20)], limited=OURS, state=state).headline
    )


def test_a_stall_on_a_host_whose_meminfo_was_not_read():
    story = strained(in_view=False)
    for poll in story.records[1:]:
        poll.meminfo = {}
    assert story.report().verdict.ran_out == "unknown"
