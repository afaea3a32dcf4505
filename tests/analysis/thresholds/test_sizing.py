"""Each threshold of sizing, and of the look inside a process, held from both sides."""

import pytest

from hostforensics.records.composition import Heap, Inside, InsideScan
from hostforensics.records.session import JobEnd, JobStart, KernelLine
from hostforensics.records.watched_job import JobPeak, Running
from tests.support import logs
from tests.support.hosts import Story, cgroup, docker
from tests.support.jobs import HOME, IN_JOB, grown, job, step
from tests.support.run import MIB, ids

KIB = 1024


@pytest.mark.parametrize(("most", "at_least"), [(14, False), (16, True)])
def test_a_tiny_job_may_miss_a_few_mib(most, at_least):
    assert job(10, most).report().sizing.at_least == at_least


@pytest.mark.parametrize(("peak", "files", "limit"), [(60, 0, 70), (80, 10, 86), (80, 70, 82)])
def test_the_margin_of_the_limit(peak, files, limit):
    story = job(peak).add(
        JobPeak(1, peak * MIB - KIB, peak * MIB, file_bytes=files * MIB, is_final=True)
    )
    assert story.report().sizing.limit_bytes == limit * MIB


@pytest.mark.parametrize(("each", "has_table"), [(58, False), (62, True)])
def test_workers_have_to_matter_to_the_peak(each, has_table):
    story = job(400, running=[Running("cc1", 2, 2 * each * MIB, 2, 2 * each * MIB)])
    story.add(step(0, "cc1", each), step(1, "cc1", each))
    assert bool(story.report().sizing.workers) == has_table


@pytest.mark.parametrize(("small", "count"), [(24, 2), (26, 3)])
def test_a_small_process_of_the_workers_name_is_no_worker(small, count):
    story = job(400, running=[Running("cc1", 2, 400 * MIB, 2, 400 * MIB)])
    story.add(step(0, "cc1", 200), step(1, "cc1", 200), step(2, "cc1", small))
    assert story.report().sizing.worker_count == count


@pytest.mark.parametrize(("largest", "limit"), [(400, 890), (440, 930), (700, 980)])
def test_large_steps_that_did_not_meet_add_up_to_a_tenth(largest, limit):
    story = job(800, running=[Running("cc1", 2, 800 * MIB, 2, 800 * MIB)])
    story.add(step(0, "cc1", 400), step(1, "cc1", 400), step(2, "cc1", largest, start=5))
    assert story.report().sizing.limit_bytes == limit * MIB


def test_shared_libraries_do_not_grow_when_steps_meet():
    running = [Running("cc1", 2, 500 * MIB, 2, 400 * MIB)]
    story = job(500).add(JobPeak(1, 500 * MIB, 500 * MIB, 0.5, running, 100 * MIB, is_final=True))
    story.add(step(0, "cc1", 200), step(1, "cc1", 200), step(2, "cc1", 390, start=5))
    # 400 MiB and a tenth, the 100 MiB of files, and the least margin of 2%.
    assert story.report().sizing.limit_bytes == 560 * MIB


@pytest.mark.parametrize(("kept", "given"), [(50, None), (55, 91)])
def test_a_small_default_heap_is_half_of_its_limit(kept, given):
    heap = Heap("jvm", 2000 * MIB, 25, 90 * MIB, kept * MIB, collections=3)
    story = job(150).add(InsideScan(1, [Inside(40, 100 * MIB, heap=heap)]))
    assert story.report().sizing.heap_bytes == (given and given * MIB)


@pytest.mark.parametrize(("resident", "given"), [(285, None), (290, 270)])
def test_a_default_heap_of_node_that_outgrows_the_smallest(resident, given):
    inside = Inside(40, heap_bytes=resident * MIB, heap=Heap("node"))
    assert job(300).add(InsideScan(1, [inside])).report().sizing.heap_bytes == (
        given and given * MIB
    )


def after_a_kill(later_mib=50, steps=(), parent_mib=0):
    """Six workers of 50 MiB fill a limit of 300. Returns the advice."""
    story = Story().add(JobStart(0, ["xargs"], 40))
    parent = [(49, "xz", parent_mib * MIB, IN_JOB)] if parent_mib else []
    for n, (count, mib) in enumerate([(6, 20), (6, 49), (3, later_mib)]):
        alive = [(50 + i, "xz", mib * MIB, {**IN_JOB, "ppid": 49}) for i in range(count)]
        story.poll(parent + alive, [cgroup(HOME, count * mib * MIB, 300 * MIB)], oom_kill=n // 2)
    rows = [(55 - i, "xz", 50) for i in range(6)] + [(49, "xz", parent_mib)] * bool(parent)
    lines = logs.report(
        rows, state=logs.cgroup_block(HOME, 300, anon=300 + parent_mib), limited=HOME
    )
    story.add(*(KernelLine(1.2, line, uptime_seconds=1001.2) for line in lines), JobEnd(2, 123))
    if steps:
        running = [Running("xz", 6, 300 * MIB, 6, 300 * MIB)]
        story.add(JobPeak(2, 300 * MIB, None, 1.2, running, is_final=True), *steps)
    return story.report().findings[0].advice


@pytest.mark.parametrize(("later", "words"), [(54, "may have been growing"), (56, "about 56 MiB")])
def test_a_survivor_has_to_grow_to_show_a_workers_peak(later, words):
    assert words in after_a_kill(later)


@pytest.mark.parametrize(
    ("outlived", "asked", "need"), [(0.1, 190, 190), (0.1, 900, 200), (0.3, 190, 50)]
)
def test_a_killed_worker_counts_at_what_it_asked_for_unless_one_outlived_it(outlived, asked, need):
    steps = [
        step(i, "xz", 50, 0, 1.2 + outlived * (i < 5), reserved_bytes=asked * MIB, has_ended=True)
        for i in range(6)
    ]
    assert f"takes up to about {need} MiB" in after_a_kill(steps=steps)


def test_a_victim_that_the_watcher_never_saw_still_cut_the_others_short():
    steps = [step(i, "xz", 20, 0, 0.9, reserved_bytes=70 * MIB) for i in range(5)]
    assert "takes up to about 70 MiB" in after_a_kill(steps=steps)


def test_what_a_killed_fork_inherited_is_not_what_it_asked_for():
    steps = [step(i, "xz", 50, 0, 1.2, reserved_bytes=470 * MIB) for i in range(6)]
    for each in steps:
        each.peak_bytes += 400 * MIB
    assert "takes up to about 70 MiB" in after_a_kill(steps=steps)


def test_nor_is_a_victim_s_growth_since_the_last_sample_inherited():
    steps = [step(i, "xz", 20, 0, 1.2, reserved_bytes=70 * MIB) for i in range(6)]
    assert "takes up to about 70 MiB" in after_a_kill(steps=steps)


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_survivor_that_was_stopped_with_the_job_shows_no_peak(has_ended):
    steps = [step(i, "xz", 60, 0, 2, has_ended=has_ended) for i in range(5)]
    advice = after_a_kill(steps=[*steps, step(5, "xz", 50, 0, 1.2)])
    assert ("each takes up to about 60 MiB" in advice) == has_ended


def test_the_parent_of_a_pool_is_no_worker():
    # Each worker may still share the 8 MiB of its parent.
    assert "xz processes at once (a guess: each had 42 MiB" in after_a_kill(parent_mib=8)


@pytest.mark.parametrize(("outside", "part"), [(30, "heap"), (34, "other_anon")])
def test_growth_outside_a_heap_that_may_be_garbage(outside, part):
    heap = Heap("jvm", collections=0)
    last = Inside(40, heap_bytes=200 * MIB, other_bytes=outside * MIB, heap=heap)
    assert grown(Inside(40, heap_bytes=40 * MIB, heap=heap), last).inside[0].grew == part


@pytest.mark.parametrize(
    ("threads", "each_kib", "part"),
    [(48, 200, "arenas"), (52, 200, "stacks"), (100, 250, "stacks"), (100, 260, "arenas")],
)
def test_when_new_threads_explain_growth(threads, each_kib, part):
    arenas = 40 * MIB + threads * each_kib * KIB
    last = Inside(40, arena_bytes=arenas, stack_bytes=8 * MIB, threads=threads)
    assert grown(Inside(40, arena_bytes=40 * MIB), last).inside[0].grew == part


@pytest.mark.parametrize(("seconds", "is_found"), [(3.8, False), (4.2, True)])
def test_growth_has_to_last_a_part_of_the_recording(seconds, is_found):
    story = job(400, polls=11)
    story.add(*(InsideScan(n * seconds, [Inside(40, (40 + 50 * n) * MIB)]) for n in range(2)))
    assert ("grew-inside" in ids(story.report())) == is_found


@pytest.mark.parametrize(("readings", "is_found"), [(2, False), (3, True)])
def test_two_readings_of_a_new_process_may_be_its_start_up(readings, is_found):
    story = Story().add(JobStart(0, ["make"], 40))
    story.poll()
    for _ in range(3):
        story.poll([(40, "make", MIB, IN_JOB)])
    times = [1, 3, 2][:readings]
    story.add(*(InsideScan(t, [Inside(40, 50 * t * MIB)]) for t in times), JobEnd(3, 0))
    assert ("grew-inside" in ids(story.report())) == is_found


@pytest.mark.parametrize(("mib", "is_measured"), [(250, False), (260, True)])
def test_a_client_too_large_to_be_only_a_client(mib, is_measured):
    story = job(mib).add(JobStart(0, ["docker"], 40))
    assert bool(story.report().sizing.peak_bytes) == is_measured


@pytest.mark.parametrize(("seconds_before", "is_measured"), [(3, False), (7, True)])
def test_a_container_that_ended_with_the_job_may_have_been_its_work(seconds_before, is_measured):
    story = Story().add(JobStart(0, ["make"], 40))
    for second in range(12):
        other = [(90, "build", 500 * MIB, {"cgroup": docker("b")})]
        story.poll([(40, "make", MIB, IN_JOB), *other * (0 < second < 11 - seconds_before)])
    story.add(JobPeak(11, 20 * MIB, 20 * MIB, is_final=True), JobEnd(11, 0))
    assert bool(story.report().sizing.peak_bytes) == is_measured
