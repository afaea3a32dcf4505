"""What a recording's limits and messages mean, on each side of each threshold."""

import pytest

from hostforensics.records.measured_tests import TestRun as Run
from hostforensics.records.refusals import LimitUse, OutputRead, Printed
from hostforensics.records.scan import TmpfsMount, TmpfsScan
from hostforensics.records.session import JobEnd, JobStart, KernelLine
from hostforensics.records.statements import Statement
from tests.support import logs
from tests.support.hosts import Story, cgroup, docker
from tests.support.run import GIB, MIB, finding, ids, report_of_text

END = 10
STRICT = {"settings": {"vm.overcommit_memory": "2"}}


def job(*records, status=1, name="worker", until=END, limit=None, read=True, host=None, **memory):
    """Return the report of a job of 300 MiB whose process `name` lives `until` some time."""
    story = Story(**host or {}).add(JobStart(0, [name, *memory.pop("arguments", [])], 500))
    for t in range(END + 1):
        ours = {"in_job": True, "cgroup": docker("a")}
        processes = [(500, "sh", MIB, ours), *[(501, name, 300 * MIB, ours)] * (t < until)]
        story.poll(processes, [cgroup(docker("a"), 300 * MIB, limit=limit)], **memory)
    story.add(*records, JobEnd(END, status, status - 128 if status > 128 else None))
    if read:
        story.add(OutputRead(END, 100) if read is True else read)
    return story.report()


def use(limit, *shares, allowed=1000, at=END - 0.1, every=0.1):
    """Return the records of a use that reaches the last of some shares of its limit `at` a time."""
    allowed *= 1 if "tasks" in limit or limit == "mappings" else MIB
    mount = "/dev/shm" if limit == "tmpfs" else None
    return [
        LimitUse(at - every * back, limit, allowed, round(share * allowed), mount=mount)
        for back, share in reversed(list(enumerate(reversed(shares))))
    ]


def printed(kind, t=END - 0.1, **figures):
    return Printed(t, Statement(kind, figures))


def verdict(report):
    return report.verdict.ran_out, report.verdict.certainty


@pytest.mark.parametrize(
    ("limit", "ran_out", "enough", "too_little"),
    [
        ("address-space", "address-space", 0.91, 0.89),
        ("data", "address-space", 0.91, 0.89),
        ("commit", "commit", 0.975, 0.965),
        ("tmpfs", "shm", 0.955, 0.945),
        ("user-tasks", "tasks", 0.992, 0.988),
        ("cgroup-tasks", "tasks", 0.992, 0.988),
        ("mappings", "mappings", 0.992, 0.988),
    ],
)
def test_a_job_that_fails_at_a_limit_without_a_word(limit, ran_out, enough, too_little):
    report = job(*use(limit, 0, enough), read=False)
    assert verdict(report) == (ran_out, "likely")
    assert [each.ran_out for each in report.failures] == [ran_out]
    assert verdict(job(*use(limit, 0, too_little), read=False)) == ("unknown", None)


def test_a_use_that_was_rising_counts_with_its_next_step():
    assert verdict(job(*use("mappings", 0.5, 0.65, 0.8)))[0] == "mappings"
    assert verdict(job(*use("mappings", 0.56, 0.68, 0.8)))[0] == "nothing"
    # One jump is no trend, and neither is a use that had stopped rising.
    assert verdict(job(*use("mappings", 0.01, 0.02, 0.8)))[0] == "nothing"
    assert verdict(job(*use("mappings", 0.5, 0.65, 0.8, at=END - 0.6)))[0] == "nothing"


@pytest.mark.parametrize(("share", "ran_out"), [(0.81, "mappings"), (0.79, "tasks")])
def test_a_refused_thread_is_put_down_to_mappings_that_were_near_their_limit(share, ran_out):
    report = job(printed("jvm-threads"), *use("mappings", 0, share), name="java")
    assert verdict(report) == (ran_out, "likely")


def test_only_a_limit_just_before_the_failure_counts():
    assert verdict(job(*use("user-tasks", 1, 0.1, at=END - 1.9)))[0] == "tasks"
    earlier = job(*use("user-tasks", 1, 0.1, at=END - 2.1))
    assert (verdict(earlier)[0], "near-limit" in ids(earlier)) == ("nothing", True)


def test_the_kernels_count_of_refusals_needs_no_figure_near_the_limit():
    def refused(t):
        return LimitUse(t, "cgroup-tasks", 100, 3, cgroup="/system.slice/a.service", refusals=2)

    report = job(refused(END))
    assert "100 of 100" in report.headline
    for before, expected in ((3.4, "task-limit"), (3.6, "no-new-task")):
        said = printed("python-threads", END - before)
        late = job(said, refused(END), read=OutputRead(END, 9, before))
        assert late.verdict.finding == expected
    assert "TasksMax=200" in finding(report, "task-limit").advice
    assert verdict(job(refused(3), refused(END)))[0] == "nothing"


@pytest.mark.parametrize(("pid", "expected"), [(501, "commit"), (777, "commit"), (9, "unknown")])
def test_a_refusal_in_the_kernels_log_counts_unless_it_is_a_neighbours(pid, expected):
    story = Story(**STRICT).add(JobStart(0, ["worker"], 501))
    for _ in range(3):
        processes = [(501, "worker", MIB, {"in_job": True}), (9, "neighbour", MIB)]
        story.poll(processes, CommitLimit=4 * GIB, Committed_AS=GIB)
    line = f"__vm_enough_memory: pid: {pid}, comm: x, no enough memory for the allocation"
    assert story.add(KernelLine(1.9, line), JobEnd(2, 1)).report().verdict.ran_out == expected


@pytest.mark.parametrize("status", [0, 137, 143])
def test_a_job_that_succeeded_or_was_killed_did_not_fail_at_a_limit(status):
    report = job(*use("address-space", 0.99), status=status)
    assert report.verdict.ran_out == "nothing" and not report.failures
    assert [(each.kind, each.peak_used) for each in report.limits] == [("address-space", 990 * MIB)]


def test_a_limit_is_noted_from_four_fifths():
    assert "near-limit" in ids(job(*use("mappings", 0.81), status=0))
    assert "near-limit" not in ids(job(*use("mappings", 0.79), status=0))


def test_a_signal_makes_a_half_used_limit_the_likely_reason():
    assert verdict(job(*use("address-space", 0.51), status=139)) == ("address-space", "likely")
    assert verdict(job(*use("address-space", 0.49), status=139))[0] != "address-space"
    assert verdict(job(*use("tmpfs", 0, 0.51), status=135)) == ("shm", "likely")
    assert verdict(job(*use("tmpfs", 0, 1), status=135)) == ("shm", "measured")
    assert verdict(job(*use("tmpfs", 0, 0.49), status=135))[0] == "unknown"


@pytest.mark.parametrize(("mib", "is_blamed"), [(2000, True), (2100, False)])
def test_a_runtime_that_crashes_under_a_small_address_space(mib, is_blamed):
    report = job(*use("address-space", 0.01, allowed=mib), status=139, name="node")
    assert (report.verdict.ran_out == "address-space") == is_blamed


@pytest.mark.parametrize(("first", "expected"), [(0.89, "shm"), (0.91, "nothing")])
def test_a_tmpfs_that_was_full_from_the_start_is_no_news(first, expected):
    scans = [
        TmpfsScan(t, [TmpfsMount(20, "/dev/shm", int(share * 64 * MIB), 64 * MIB)])
        for t, share in ((0, first), (END, 1))
    ]
    assert job(*scans).verdict.ran_out == expected


def test_a_tmpfs_that_was_empty_at_the_first_scan_and_a_full_disks_message():
    scans = [TmpfsScan(0, []), TmpfsScan(END, [TmpfsMount(20, "/dev/shm", 64 * MIB, 64 * MIB)])]
    report = job(*scans, printed("disk-full"))
    assert verdict(report) == ("shm", "measured")
    assert "--shm-size=128m" in finding(report, "tmpfs-full").advice
    assert job(printed("disk-full")).verdict.ran_out == "nothing"


@pytest.mark.parametrize(
    ("shares", "limit_bytes"), [((0, 0.81), 16 * MIB), ((0, 0.79), None), ((0.8, 0.85), None)]
)
def test_a_full_dev_shm_gets_its_size_when_no_sample_saw_it_full(shares, limit_bytes):
    report = job(*use("tmpfs", *shares, allowed=16, at=END - 0.6), printed("shm-full"))
    assert verdict(report) == ("shm", "measured")
    assert [each.limit_bytes for each in report.failures] == [limit_bytes]


def test_the_recording_says_which_limit_a_refusal_met():
    space, refused = use("address-space", 0.3), printed("python-refused")
    assert verdict(job(refused)) == ("unknown", None)
    assert verdict(job(refused, *space)) == ("address-space", "likely")
    assert verdict(job(refused, *space, *use("mappings", 1))) == ("mappings", "measured")
    assert verdict(job(refused, host=STRICT, CommitLimit=4 * GIB, Committed_AS=GIB))[0] == "commit"
    for mib, expected in (
        (699, ("address-space", "likely")),
        (701, ("address-space", "measured")),
        (9000, ("host", "likely")),
    ):
        assert verdict(job(printed("numpy-array", requested_bytes=mib * MIB), *space)) == expected


def test_a_thread_is_refused_by_a_limit_on_tasks_or_on_its_stack():
    said, space = printed("jvm-threads"), use("address-space", 0.6)
    assert verdict(job(said, *use("address-space", 0.95), name="java"))[0] == "address-space"
    assert verdict(job(said, *space, *use("user-tasks", 0, allowed=1001)))[0] == "address-space"
    assert verdict(job(said, *space, *use("user-tasks", 0, allowed=999))) == ("tasks", "likely")


def test_only_nodes_heap_can_be_a_refusal_in_disguise():
    full = use("address-space", 0.99)
    assert verdict(job(printed("node-heap"), *full, name="node"))[0] == "address-space"
    assert verdict(job(printed("jvm-heap"), *full, name="java")) == ("heap", "measured")


def test_a_full_heap_is_told_with_the_room_beside_it():
    def report(limit):
        return job(printed("jvm-heap"), name="java", arguments=["-Xmx256m"], limit=limit)

    roomy = report(300 * MIB + 3 * GIB)
    assert "full at 256 MiB" in roomy.headline and "3.0 GiB to spare" in roomy.headline
    assert "-Xmx512m" in finding(roomy, "limit-reached").advice
    # A quarter more heap, and a third of that beside it, takes 85 MiB.
    assert "-Xmx320m" in finding(report(387 * MIB), "limit-reached").advice
    tight = report(384 * MIB)
    assert "was full too, so a larger heap alone will not help" in tight.headline
    assert "--memory=768m" in finding(tight, "limit-reached").advice


@pytest.mark.parametrize(("name", "is_told"), [("java", True), ("worker", False)])
def test_a_killed_runtime_is_told_that_a_larger_heap_will_not_help(name, is_told):
    lines = logs.report([(500, name, 7000), *logs.DAEMONS])
    advice = finding(report_of_text("\n".join(lines)), "oom-kill").advice
    assert ("larger heap (-Xmx) will not help" in advice) == is_told


def test_a_job_that_only_printed_a_message_did_not_die_of_it():
    report = job(printed("jvm-heap"), status=0, name="java")
    assert (verdict(report)[0], report.failures, ids(report, "warning")) == ("nothing", [], [])
    assert "printed-only" in ids(report)


@pytest.mark.parametrize(("outcome", "expected"), [("passed", "nothing"), ("failed", "heap")])
def test_what_a_test_printed_counts_only_if_it_failed(outcome, expected):
    test = Run(END - 0.5, 0, "test_a", "pytest", outcome, 0.45)
    assert job(printed("jvm-heap"), test, name="java").verdict.ran_out == expected


def test_a_passing_tests_message_hides_no_real_failure():
    harmless = Printed(2, Statement("numpy-array"), is_in_passed_test=True)
    report = job(harmless, printed("python-refused"), *use("address-space", 0.95))
    assert (verdict(report), len(report.failures)) == (("address-space", "measured"), 1)


def test_a_message_counts_by_how_soon_its_program_ended():
    def said(seconds_before, kind="jvm-heap", **options):
        return verdict(job(printed(kind, END - seconds_before), **options))

    assert said(0.9, name="java") == ("heap", "measured")
    assert said(1.1, name="java") == said(8, name="java", until=7) == ("heap", "likely")
    assert said(8, name="java", until=9) == ("unknown", None)
    # No JVM ran, so something else printed its words.
    assert (said(0.9), said(1.1)) == (("heap", "likely"), ("unknown", None))
    # A program that no name shows has to have printed nothing more.
    for before, quiet, expected in ((4, 3.1, "gpu"), (4, 2.9, "unknown"), (5.1, 5.1, "unknown")):
        assert said(before, "cuda-oom", read=OutputRead(END, 9, quiet))[0] == expected


def test_a_failure_is_cleared_of_memory_only_if_nothing_is_in_doubt():
    assert verdict(job()) == ("nothing", "likely")
    assert "--read-output" in finding(job(read=False), "job-failed").advice
    assert job(name="java", read=OutputRead(END, 0)).verdict.ran_out == "unknown"
    assert job(printed("compiler-killed")).verdict.ran_out == "unknown"
    tight = job(*use("address-space", 0.1, allowed=2200))
    assert (tight.verdict.ran_out, "ulimit -v" in tight.headline) == ("unknown", True)
    assert job(*use("address-space", 0.1, allowed=2300)).verdict.ran_out == "nothing"


def test_a_gpu_message_in_a_recording_of_the_first_release():
    report = job(KernelLine(END - 0.1, "CUDA error: out of memory", "job"), read=False)
    assert (report.verdict.ran_out, report.verdict.finding) == ("gpu", "cuda-oom")
