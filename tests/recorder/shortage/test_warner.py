"""When the recorder warns, and what its lines say, for hosts that are written poll by poll."""

import pytest

from hostforensics.collectors.source import Source
from hostforensics.parsers import find_statements
from hostforensics.recorder import console
from hostforensics.recorder.shortage.warner import Warner
from hostforensics.records.poll import Compressed, SwapDevice
from hostforensics.records.session import JobEnd, KernelLine
from tests.support import logs
from tests.support.hosts import Story, Tree, cgroup, docker
from tests.support.run import GIB, MIB

# All but this much of the made-up host's 8 GiB is there for processes.
ROOM = 8 * GIB - 150 * MIB
JOB = {"in_job": True}


@pytest.fixture
def told(capfd):
    """Returns a function that gives the lines printed for a story, as they read back."""

    def play(story):
        warner = Warner(Source("root"), warns=True)
        for record in story.records:
            warner.see(record)
        console.wait_for_background()
        text = capfd.readouterr().err
        lines = find_statements.snapshots(text, text)
        assert len(lines) == text.count("\n")
        return lines

    return play


def leaving(*percents, interval=1.0, story=None, **memory):
    """A job that leaves these shares of RAM available, one a poll."""
    story = story or Story(interval)
    for percent in percents:
        held = ROOM - 8 * GIB * percent // 100
        story.poll([(9, "agent", 200 * MIB), (10, "hog", held - 200 * MIB, JOB)], cache=0, **memory)
    return story


def events(lines):
    return [each.event for each in lines]


def test_a_steady_fall_names_the_holder_and_its_pace(told):
    first = told(leaving(*range(60, 0, -2)))[0]
    assert (first.event, first.room.cgroup) == ("running-out", None)
    assert first.room.left_share == pytest.approx(0.14, abs=0.005)
    assert first.falling_bytes_per_second == pytest.approx(0.02 * 8 * GIB, rel=0.01)
    assert [each.name for each in first.largest[:2]] == ["hog", "agent"]
    assert first.largest[0].bytes == pytest.approx(0.86 * 8 * GIB - 350 * MIB, rel=0.01)


@pytest.mark.parametrize(
    ("percents", "interval", "warns"),
    [
        ([*range(80, 15, -4), 16, 16, 16, 16], 1, False),  # It levels off with room to spare.
        ([*range(80, 13, -2)], 1, True),
        ([70] * 15 + [40, 8, 8, 70, 70], 0.2, False),  # A short burst.
        ([70, 70, 70, 3, 70], 1, False),
        ([70, 70, 70, 4, 4], 1, True),
        ([6] * 30, 1, False),  # Full, but at rest.
        ([each for each in (30, 22, 14, 6) for _ in range(4)], 1, True),  # It grows in steps.
        ([14, 13, 12, 11], 30, False),  # It would last for minutes yet.
    ],
)
def test_what_is_worth_a_warning(told, percents, interval, warns):
    assert bool(told(leaving(*percents, interval=interval))) == warns


@pytest.mark.parametrize(
    ("percent", "stalled", "warns"),
    [(26, 0.9, False), (24, 0.51, True), (24, 0.49, False), (14, 0.21, True), (14, 0.19, False)],
)
def test_a_stall_on_a_host_that_is_at_rest(told, percent, stalled, warns):
    story = leaving(*[percent] * 5)
    for poll in story.records[1:]:
        poll.pressure["memory_some"] = int(poll.t * stalled * 1e6)
    assert bool(told(story)) == warns


def test_page_cache_is_room_on_the_host_and_in_a_cgroup(told):
    story = Story()
    for step in range(1, 30):
        cache = min(step * 100 * MIB, GIB - 50 * MIB)
        group = cgroup(docker("a"), 50 * MIB, GIB, cache=cache)
        process = (10, "cp", 50 * MIB, {**JOB, "cgroup": docker("a")})
        story.poll([process], [group], cache=min(step * 400 * MIB, ROOM - 110 * MIB))
    assert told(story) == []


@pytest.mark.parametrize("is_the_jobs", [True, False])
def test_only_a_limit_above_the_job_is_watched(told, is_the_jobs):
    story = Story()
    for mib in range(500, 1000, 50):
        hog = (10, "hog", mib * MIB, {"cgroup": docker("a"), "in_job": is_the_jobs})
        other = (11, "db", 2 * GIB, {"cgroup": docker("b"), "in_job": not is_the_jobs})
        story.poll(
            [hog, other], [cgroup(docker("a"), mib * MIB, GIB), cgroup(docker("b"), 2 * GIB)]
        )
    seen = {(each.room.cgroup, *(held.name for held in each.largest)) for each in told(story)}
    assert seen == ({(docker("a"), "hog")} if is_the_jobs else set())


@pytest.mark.parametrize(("stalled", "returning_mib", "warns"), [(0.9, 0, False), (0.2, 50, False), (0.3, 50, True)])  # fmt: skip
def test_swap_is_room_until_it_thrashes(told, stalled, returning_mib, warns):
    story = leaving(*[2] * 8, SwapTotal=4 * GIB, SwapFree=3 * GIB)
    for poll in story.records[1:]:
        poll.pressure["memory_some"] = int(poll.t * stalled * 1e6)
        poll.vmstat["pswpin"] = int(poll.t * returning_mib * 256)
    seen = [(each.room.is_swap_thrashing, each.falling_bytes_per_second) for each in told(story)]
    assert seen == [(True, 0)] * warns


@pytest.mark.parametrize(("ram_mib", "warns"), [(300, False), (1000, True)])
def test_zram_is_room_only_as_far_as_it_compresses(told, ram_mib, warns):
    story = leaving(2, 2, 2, SwapTotal=4 * GIB, SwapFree=3 * GIB)
    for poll in story.records[1:]:
        poll.swap = [SwapDevice("/dev/zram0", 4 * GIB, GIB)]
        poll.compressed = [Compressed("zram0", GIB, ram_mib * MIB)]
    assert bool(told(story)) == warns


def test_the_cache_of_zfs_is_room(told):
    Tree().write("proc/spl/kstat/zfs/arcstats", f"c_min 4 {GIB}\nsize 4 {4 * GIB}\n")
    assert told(leaving(2, 2, 2)) == []


def test_forks_that_share_their_pages_do_not_outweigh_the_holder(told):
    story = Story()
    forks = [(20 + n, "pool", GIB, {"ppid": 20 if n else 1}) for n in range(12)]
    compilers = [(50 + n, "cc1plus", GIB, JOB) for n in range(6)]
    for _ in range(2):
        story.poll([*forks, *compilers], anon=7 * GIB, shmem=700 * MIB, cache=0)
    largest = [(each.name or each.other, each.count, each.bytes) for each in told(story)[0].largest]
    assert largest == [("cc1plus", 6, 6 * GIB), ("pool", 12, GIB), ("shared memory", 1, 700 * MIB)]


def test_the_recorders_helpers_count_as_its_forks(told):
    story = Story()
    names = "hostforensics", "hf-scan", "hf-watch"
    ours = [(20 + n, name, GIB, {"ppid": 20 if n else 1}) for n, name in enumerate(names)]
    for _ in range(2):
        story.poll([*ours, (50, "linker", 6 * GIB, JOB)], anon=7 * GIB, shmem=700 * MIB, cache=0)
    largest = [(each.name, each.bytes) for each in told(story)[0].largest[:2]]
    assert largest == [("linker", 6 * GIB), ("hostforensics", GIB)]


def test_the_lines_stay_few_and_say_when_it_has_passed(told):
    lines = told(leaving(*([4, 4, 4] + [60] * 7) * 30))
    assert events(lines) == ["running-out", "recovered"] * 8
    assert len(told(leaving(*[3] * 500))) == 1
    assert events(told(leaving(4, 4).add(JobEnd(2, 0)))) == ["running-out", "succeeded"]


@pytest.mark.parametrize("is_logged", [True, False])
def test_a_kill_is_told_once_with_the_holders_from_before_it(told, is_logged):
    story = leaving(70, 70, 20)
    if is_logged:
        story.add(KernelLine(2.5, logs.killed(10, "hog", 7000)))
    story.poll([(9, "agent", 200 * MIB)], oom_kill=1)
    (line,) = told(story)
    assert (line.event, line.largest[0].name) == ("kill", "hog")
    assert (line.victim, line.killed_at) == (("hog", "host") if is_logged else (None, None))


def test_a_poll_that_straddles_the_kill_still_names_the_holder(told):
    """It has the host's counters from before the kill, and the processes from after it."""
    story = leaving(70, 30)
    story.poll([(9, "agent", 200 * MIB)], anon=ROOM - 100 * MIB, cache=0)
    story.poll([(9, "agent", 200 * MIB)], oom_kill=1, after=40)
    assert [(each.event, each.largest[0].name) for each in told(story)] == [
        ("running-out", "hog"),
        ("kill", "hog"),
    ]


def test_a_kill_in_another_container_is_nothing_to_a_healthy_job(told):
    story = leaving(70, 70)
    text = logs.killed(77, "other", 100).replace("Out of", "Memory cgroup out of")
    assert told(leaving(70, story=story.add(KernelLine(1.5, text)), oom_kill=1)) == []


@pytest.mark.parametrize("is_logged", [True, False])
def test_a_neighbours_own_limit_is_not_laid_on_a_job_that_is_well_filled(told, is_logged):
    story, job = Story(), (10, "java", 6500 * MIB, {**JOB, "cgroup": docker("a")})
    for kills in (0, 0, 1):
        if kills and is_logged:
            text = logs.killed(77, "redis", 250).replace("Out of", "Memory cgroup out of")
            story.add(KernelLine(1.5, text))
        other = [(77, "redis", 250 * MIB, {"cgroup": docker("b")})] * (not kills)
        theirs = cgroup(docker("b"), 250 * MIB * (not kills), 256 * MIB, oom=kills, oom_kill=kills)
        story.poll(
            [job, *other], [cgroup(docker("a"), 6500 * MIB, 7500 * MIB), theirs], oom_kill=kills
        )
    assert told(story) == []


@pytest.mark.parametrize(("allowed", "warns"), [(None, False), (0, True)])
def test_swap_that_the_job_may_not_use_is_not_left(told, allowed, warns):
    story, home = Story(), docker("a")
    for percent in range(30, 0, -2):
        held = ROOM - 8 * GIB * percent // 100
        group = cgroup(home, held)
        group.swap_limit_bytes = allowed
        hog = 10, "hog", held, JOB | {"cgroup": home}
        story.poll([hog], [group], cache=0, SwapTotal=8 * GIB, SwapFree=8 * GIB)
    assert ("running-out" in events(told(story))) == warns
