"""Time left, the end of a watched process, and the causes that are no leak."""

import pytest

from hostforensics import api
from hostforensics.inputs import dataframes
from hostforensics.records.composition import Heap, Inside, InsideScan
from hostforensics.records.session import End, JobEnd, JobSignal, JobStart
from hostforensics.records.watched_job import JobPeak
from tests.support.edges import Edges
from tests.support.hosts import Story, cgroup, docker
from tests.support.jobs import grown
from tests.support.run import MIB, finding, ids, said

HOME = docker("a")
edge = Edges()


def service(mib_at, seconds, heap=None, limit=None, attached=True, step=10):
    """Its heap is all but 45 MiB of it."""
    story = Story(float(step)).add(JobStart(0, [] if attached else ["node"], 40, attached))
    for t in range(0, seconds + 1, step):
        count = int(mib_at(t) * MIB)
        story.poll(
            [(40, "node", count, {"cgroup": HOME, "in_job": True})],
            [cgroup(HOME, count, limit and limit * MIB)],
        )
        if heap:
            story.add(
                InsideScan(t, [Inside(40, count - 45 * MIB, other_bytes=45 * MIB, heap=heap)])
            )
    return story.add(JobPeak(seconds, count, count, is_final=True))


def ended(story, status=None):
    story.poll([])
    return api.analyse(dataframes.build("bundle", [*story.records, End(story.t, "job", status)]))


@pytest.mark.parametrize(
    ("cap", "limit", "nearest", "minutes"),
    [(400, None, "heap", 304 / 13), (400, 271, "cgroup", 10), (None, 1000, "heap", 404 / 13)],
)
def test_time_left_is_that_of_the_nearest_limit(cap, limit, nearest, minutes):
    report = service(
        lambda t: 63 + 13 * t / 60, 360, Heap("node", cap and cap * MIB), limit
    ).report()
    growth = next(each for each in report.growth if each.kind == "process")
    assert (growth.nearest_limit, growth.seconds_until_full) == (
        nearest,
        pytest.approx(60 * minutes, rel=0.02),
    )
    assert (report.sizing.limit_bytes, "fix-leak" in [e.action for e in report.cures]) == (
        None,
        True,
    )


@pytest.mark.parametrize(("threads", "has_counters"), [(2, True), (600, False)])
def test_a_reading_of_a_process_that_exits_does_not_change_what_grew(threads, has_counters):
    story = service(lambda t: 100 + t, 60)
    heap = Heap("jvm", 300 * MIB, None, 9 * MIB, MIB, collections=1)
    story.add(
        InsideScan(0, [Inside(40, 9 * MIB, stack_bytes=5 * MIB, threads=50, heap=Heap("jvm"))]),
        InsideScan(50, [Inside(40, 90 * MIB, stack_bytes=50 * MIB, threads=500, heap=heap)]),
    )
    last = heap if has_counters else Heap("jvm")
    story.add(InsideScan(60, [Inside(40, 90 * MIB, 0, 0, 60 * MIB, threads=threads, heap=last)]))
    (java,) = story.report().inside
    assert (java.grew, java.threads) == ("stacks", 500)


def test_a_thread_that_ends_beside_a_block_shaped_like_a_stack_is_no_exit():
    story = service(lambda t: 100 + t, 60).add(
        InsideScan(0, [Inside(40, stack_bytes=100 * MIB, threads=3)]),
        InsideScan(60, [Inside(40, stack_bytes=160 * MIB, threads=2)]),
    )
    assert [each.rss_bytes for each in story.report().inside] == [160 * MIB]


def test_a_leak_after_a_large_start_up():
    report = service(lambda t: 5 if t == 0 else 600 + t / 5, 900).report()
    assert report.growth[0].bytes_per_second == pytest.approx(MIB / 5, rel=0.02)
    assert (report.verdict.finding, report.cures[0].action) == ("likely-leak", "fix-leak")


@pytest.mark.parametrize(
    ("mib_at", "ending", "has_limit"),
    [
        (lambda t: 50 + t, [JobEnd(61, 0)], True),
        (lambda t: 50 + t, [JobSignal(60, 15), JobEnd(61, 0)], False),
        (lambda t: 50 + min(t, 25), [JobSignal(60, 15), JobEnd(61, 0)], True),
    ],
    ids=["did-its-work", "stopped-while-growing", "stopped-when-level"],
)
def test_a_job_that_is_still_growing_gets_no_limit(mib_at, ending, has_limit):
    story = service(mib_at, 60, attached=False, step=2)
    story.poll([])
    assert bool(story.add(*ending).report().sizing.limit_bytes) == has_limit


@edge(175, 185)
def a_node_died_of_its_heap(mib):
    story = service(lambda t: 45 + mib * (t + 1) / 21, 20, Heap("node", 200 * MIB), step=2)
    return ended(story).verdict.ran_out == "heap"


@edge(55, 65, 95)
@edge(85, 95, None)
def a_jvm_died_of_its_heap(figure, used):
    retained, used = (figure, used) if used else (80, figure)
    heap = Heap("jvm", 100 * MIB, None, used * MIB, retained * MIB, collections=9)
    return ended(service(lambda t: 150, 10, heap, step=2)).verdict.ran_out == "heap"


@pytest.mark.parametrize(("status", "ran_out"), [(134, "heap"), (0, "nothing"), (143, "nothing")])
def test_a_full_heap_is_no_cause_of_a_known_other_end(status, ran_out):
    story = service(lambda t: 245, 10, Heap("node", 200 * MIB), step=2)
    assert ended(story, status).verdict.ran_out == ran_out


@edge(350, 385)
def a_watched_process_ended_at_its_cgroups_limit(mib):
    report = ended(service(lambda t: mib, 10, limit=400, step=2))
    assert "process-ended" in ids(report)
    return said(report)[:2] == ("cgroup", "likely")


@edge(190, 210, 400)
@edge(60, 68, 100)
def huge_pages_are_named(huge, mib):
    inside = Inside(40, other_bytes=mib * MIB, huge_bytes=huge * MIB)
    return "transparent huge pages" in grown(inside, inside).inside[0].advice


def test_growth_in_malloc_gets_the_rerun_and_a_start_up_is_no_growth():
    def report(*mibs):
        return grown(*(Inside(40, malloc_bytes=each * MIB) for each in mibs))

    assert "MALLOC_MMAP_THRESHOLD_" in finding(report(40, 90, 140, 190), "grew-inside").advice
    assert "grew-inside" not in ids(report(40, 188, 189, 190))


test_both_sides = edge.as_test()
