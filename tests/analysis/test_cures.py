"""A report has one value for each setting, and a cure that takes effect where the user is."""

import re

import pytest

from hostforensics.records.composition import Inside, InsideScan
from hostforensics.records.poll import Poll
from hostforensics.records.session import JobEnd, JobStart, KernelLine
from hostforensics.records.watched_job import JobPeak, JobStep
from tests.support import logs
from tests.support.edges import Edges
from tests.support.hosts import Story, meminfo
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
from tests.support.run import MIB, SAMPLES, ids, report_of, report_of_text
from tests.support.shortages import blamed, climb, cures, shortage, steady

edge = Edges()
FREE = "      total used free shared buff/cache available\nMem: 10000 9300 200 0 500 700\nSwap: 0 0 0\n"


def test_a_fork_that_saves_is_no_second_worker():
    programs = [("redis", steady(150)), ("redis", steady(150, start=15), {"ppid": 500})]
    report = shortage(programs, 200).report()
    # 100 MiB is still shared, and the limit for a peak of 300 has a tenth and 4 MiB to spare.
    assert (cures(report), report.cures[0].is_guess) == ([("raise", OURS, 340)], False)


@edge(330, 370)
def what_it_had_asked_for_gives_the_figure(asked):
    step = JobStep(0, 0, 500, "sort", 300 * MIB, 20, None, 300 * MIB, 300 * MIB, asked * MIB)
    story = shortage([("sort", climb(10, 300, 4))], 300, job=0).add(step)
    return cures(story.report()) == [("raise", OURS, 420)]


def test_growth_after_the_last_poll_is_no_request():
    step = JobStep(0, 0, 500, "sort", 300 * MIB, 20, None, 300 * MIB, 300 * MIB, 304 * MIB)
    tasks = [[process(500, "sort", mib, in_job=True)] for mib in (100, 170, 240)]
    story = counted(tasks, [], 300).add(JobStart(0, ["sort"], 500), step, JobEnd(2.9, 137, 9))
    assert cures(story.report()) == [("raise", OURS, 600)]


def test_fewer_workers_leave_room_for_the_bystanders_that_they_had_killed():
    def kill(rows, uptime):
        state = logs.cgroup_block(OURS, 1000, anon=1000)
        return logs.dmesg(logs.report(rows, limited=OURS, state=state), uptime)

    workers = [(600 + n, "cc1", 50) for n in range(20)]
    text = kill([(500, "db", 400), *workers[:12]], 1000) + kill(workers, 1001)
    (count,) = (each.workers for each in report_of_text(text).cures if each.workers)
    # Each is taken to need twice its 50 MiB, beside the database's 400, with a tenth to spare.
    assert count == 5


@pytest.mark.parametrize(("parent", "is_pool"), [("make", True), ("systemd", False)])
def test_workers_have_a_parent_that_started_them_together(parent, is_pool):
    workers = [("cc1", steady(50, start=4 * n), {"ppid": 506}) for n in range(6)]
    report = shortage([*workers, (parent, steady(2))], 302).report()
    assert (cures(report)[0] == ("fewer-workers", "cc1", 5)) == is_pool


@pytest.mark.parametrize(("idle", "action"), [(0, "raise"), (3, "fewer-workers")])
def test_idle_forks_may_yet_become_workers(idle, action):
    fork = {"ppid": 500}
    busy, waiting = [("pg", climb(40, 70), fork)] * 4, [("pg", steady(3), fork)] * idle
    report = shortage([("pg", steady(2)), *busy, *waiting], 282 + 3 * idle).report()
    assert cures(report)[0][0] == action


@edge(15, 30)
def a_container_that_swaps_on_a_roomy_host_is_at_a_limit_out_of_view(mib):
    story = Story(view="container")
    for n in range(6):
        story.poll([process(7, "hostforensics", 200, "/")], [group("/", 200, swap=mib * n / 5)])
    return cures(story.report())[:1] == [("raise", None, None)]


@edge(2, 3)
def a_table_alone_shows_workers(count):
    rows = [(500 + n, "java", 600 // count) for n in range(count)]
    return "fewer-workers" in [each.action for each in logged([*rows, *DAEMONS]).cures]


@edge(470, 450)
def a_cap_is_above_what_its_target_steadily_used(mib):
    programs = [("api", steady(200)), ("cache", climb(mib, 600, 3), {"cgroup": THEIRS})]
    return ("cap", THEIRS, 510) in cures(shortage(programs).report())


@edge(210, 190)
def a_cap_spares_a_bystander_in_the_same_cgroup(mib):
    there = {"cgroup": THEIRS}
    programs = [("api", steady(200)), ("job", climb(5, 600, 3), there), ("db", steady(mib), there)]
    return "cap" in [each.action for each in shortage(programs).report().cures]


def test_a_higher_limit_fits_the_host():
    report = shortage([("solver", climb(10, 300, 4))], 300, spare=200).report()
    assert cures(report) == [("raise", OURS, 300 + 180)]


def test_two_incidents_at_one_limit_give_it_one_value():
    def incident(hour, limit):
        state = logs.cgroup_block(OURS, limit, anon=limit)
        lines = logs.report([(500, "app", limit)], limited=OURS, state=state)
        return [f"2026-11-01T{hour}:00:00+0000 box kernel: {line}" for line in lines]

    report = report_of_text("\n".join(incident(10, 200) + incident(15, 300)))
    advised = re.findall(r"--memory=(\d+)m", " ".join(each.advice for each in report.findings))
    assert (advised, cures(report)) == (["600", "600"], [("raise", OURS, 600)])


def near_its_limit(sizes, end, peak=240, hits=0):
    story = Story().add(JobStart(0, ["db"], 500))
    for n, mib in enumerate(sizes):
        story.poll([process(500, "db", mib, in_job=True)], [group(OURS, mib, 250, max=n * hits)])
    return story.add(JobPeak(2, peak * MIB, peak * MIB, is_final=True), end).report()


@pytest.mark.parametrize(("hits", "action"), [(0, "set-limit"), (3, "raise")])
def test_a_job_that_came_near_its_limit_gets_one_limit(hits, action):
    report = near_its_limit((10, 120, 240), JobEnd(2, 0), peak=248, hits=hits)
    assert (cures(report), report.sizing.limit_bytes) == ([(action, OURS, 280)], 280 * MIB)
    assert ("--memory=280m" in report.findings[0].advice) == (action == "raise")
    assert ("--memory=280m" in report.cures[0].setting, "280 MiB" in report.headline) == (
        True,
        True,
    )


def test_what_is_not_ill_gets_no_cure():
    crashed = near_its_limit((10, 240, 240, 240), JobEnd(2, 139, 11))
    assert ("cgroup-near-limit" in ids(crashed), cures(crashed)) == (
        True,
        [],
    )
    database = host(shmem=2500)
    assert (
        cures(database),
        database.findings[0].advice.startswith("By itself that is no fault"),
    ) == (
        [],
        True,
    )


def test_a_job_that_was_cut_short_has_no_limit_in_its_text_or_its_chart():
    report = ended(124, command=("timeout", "3", "make")).report()
    assert (report.sizing.limit_bytes, [each.bytes for each in report.cures if each.bytes]) == (
        None,
        [],
    )


def test_the_headline_gives_no_guess_as_the_limit_of_a_job_that_succeeded():
    tasks = [process(500, "make", 190, in_job=True), process(7, "agent", 5)]
    report = counted([tasks] * 3, tasks).add(JobStart(0, ["make"], 500), JobEnd(4, 0)).report()
    assert (report.cures[0].is_guess, "Give it" in report.headline) == (True, False)


@pytest.mark.parametrize(("hits", "certainty"), [(0, "measured"), (5, "likely")])
def test_a_cgroup_that_ran_into_its_limit_proves_no_room(hits, certainty):
    story = Story()
    for n in range(3):
        story.poll([process(7, "db", 245)], [group(OURS, 245, 250, max=n * hits)])
    verdict = story.report().verdict
    assert (verdict.ran_out, verdict.certainty) == ("nothing", certainty)


@pytest.mark.parametrize(("anon", "certainty"), [(800, "measured"), (500, "likely")])
def test_a_culprit_whose_size_is_fitted_is_only_likely(anon, certainty):
    rows = [(500 + n, "pool", 200) for n in range(4)]
    assert logged([*rows, *DAEMONS], anon=anon + 30).verdict.culprit.certainty == certainty


def test_docker_takes_no_less_than_6_mib():
    story = ended(0).add(JobPeak(3, 200_000, 200_000, is_final=True))
    assert story.report().cures[0].setting == "docker run --memory=6m"


def test_a_large_mapped_file_adds_little_to_a_small_jobs_limit():
    peak = JobPeak(3, 10 * MIB, 10 * MIB, kernel_bytes=0, mapped_bytes=900 * MIB, is_final=True)
    assert cures(ended(0).add(peak).report()) == [("set-limit", OURS, 31)]


@pytest.mark.parametrize(
    ("text", "setting", "never"),
    [
        (
            "node --max-old-space-size=512 a.js\nFATAL ERROR: JavaScript heap out of memory",
            "--max-old-space-size=1024",
            "NODE_OPTIONS=",
        ),
        (
            "-Xmx2g\njava.lang.OutOfMemoryError: Java heap space\n"
            "\tat org.apache.spark.executor.Executor.run(Executor.scala:1)",
            "spark.executor.memory=4g",
            "-Xmx4g",
        ),
    ],
    ids=["node", "spark"],
)
def test_a_heap_is_raised_where_that_takes_effect(text, setting, never):
    report = report_of_text(text)
    assert (report.cures[0].setting, never in report.findings[0].advice) == (setting, False)


def test_free_and_meminfo_give_one_verdict_and_ps_does_not_deny_it():
    lines = meminfo(total=10_000 * MIB, anon=9150 * MIB, cache=0)
    text = "".join(f"{key}: {count >> 10} kB\n" for key, count in lines.items())
    ps = "USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND\nroot 7 1.0 50.0 9000000 7000000 ? S 10:00 0:01 java\n"
    reports = report_of_text(f"$ free -m\n{FREE}"), report_of_text(text + ps)
    assert [each.verdict.ran_out for each in reports] == ["host", "host"]
    assert blamed(reports[1]) == ("java", "largest")
    assert "does not show whether" not in " ".join(each.advice for each in reports[1].findings)


@edge(90, 110)
def transparent_huge_pages_are_named(mib):
    state = logs.cgroup_block(OURS, 200, anon=198, anon_thp=mib)
    evidence = logged([(500, "db", 198)], limited=OURS, state=state).findings[0].evidence
    return any(f"{mib} MiB was in transparent huge pages" in each for each in evidence)


def test_transparent_huge_pages_are_named_at_a_limit_that_killed_nobody():
    story = Story()
    for mib in (20, 120, 198):
        cgroup = group(OURS, mib, 200, max=mib // 198)
        cgroup.stat["anon_thp"] = (mib - 4) * MIB
        story.poll([process(40, "db", mib)], [cgroup])
    assert "194 MiB was in transparent huge pages" in " ".join(story.report().findings[0].evidence)


@edge(150, 250)
def swap_that_could_not_be_used_is_named(mib):
    text = logs.dmesg(logs.report([(500, "db", 750), *DAEMONS]))
    text = text.replace("swap  = 0kB", f"swap  = {mib << 10}kB").replace(
        "swap = 0kB", "swap = 400000kB"
    )
    return any(
        "of swap free, which did not help" in e for e in report_of_text(text).findings[0].evidence
    )


def test_each_program_and_each_limit_has_its_own_cure():
    jvm = "java -Xmx2g\njava.lang.OutOfMemoryError: Java heap space\n"
    node = "node --max-old-space-size=512\nFATAL ERROR: JavaScript heap out of memory\n"
    assert [each.setting for each in report_of_text(jvm + node).cures] == [
        "-Xmx4g",
        "--max-old-space-size=1024",
    ]
    story = strained(anon=300, cache=0, refaults=0, high=300, limit=320)
    lines = logs.report(
        [(40, "indexer", 320)], limited=UNIT, state=logs.cgroup_block(UNIT, 320, anon=320)
    )
    report = story.add(*(KernelLine(9.9, line) for line in lines)).report()
    assert [each.setting for each in report.cures] == ["MemoryMax=640M", "MemoryHigh=600M"]


def test_a_host_that_is_raised_has_room_for_the_limit_that_is():
    programs = [("api", steady(600)), ("job", climb(10, 400, 3))]
    limit, ram, *_ = cures(shortage(programs, 1000, victim=1, job=1, spare=10).report())
    assert (limit, ram[:2], ram[2] > 2000 + 150) == (("raise", OURS, 2000), ("raise", None), True)


@pytest.mark.parametrize(("status", "actions"), [(0, []), (1, ["fix-leak"])])
def test_a_long_climb_that_ended_well_is_no_leak_to_fix_and_gets_no_limit(status, actions):
    story = Story(10.0).add(JobStart(0, ["sort"], 500))
    for n in range(40):
        story.poll([process(500, "sort", 10 + 20 * n, in_job=True)])
    cures = story.add(JobEnd(391, status)).report().cures
    assert [each.action for each in cures if each.action != "inspect"] == actions


@edge(2000, 20)
def rows_with_a_runtimes_name_are_workers(apart):
    rows = [(500 + apart * n, "java", 200) for n in range(3)]
    return "fewer-workers" in [each.action for each in logged([*rows, *DAEMONS]).cures]


def test_huge_pages_that_are_in_use_call_for_more_ram():
    text = logs.dmesg(logs.report([(500, "app", 600), *DAEMONS], huge=800))
    report = report_of_text(text.replace("hugepages_free=400", "hugepages_free=1"))
    assert [each.action for each in report.cures] == ["free", "raise"]
    assert report.findings[0].advice.startswith("The huge pages are in use")


def test_of_two_kinds_of_like_size_the_larger_is_freed_before_ram_is_added():
    report = host(anon=300, shmem=4300, PageTables=4900)
    assert (blamed(report), cures(report)[0]) == (None, ("free", "page-tables", None))


def test_a_few_threads_do_not_hold_hundreds_of_mib_of_stacks():
    inside = Inside(500, stack_bytes=210 * MIB, threads=4)
    (shown,) = ended(0).add(InsideScan(1, [inside])).report().inside
    assert (shown.parts["stacks"], shown.largest_part) == (32 * MIB, "other_anon")


@pytest.mark.parametrize("sample", ["build.zip", "neighbour.log", "node.zip"])
def test_a_quantity_has_one_figure_in_the_samples(sample):
    report = report_of(SAMPLES / sample)
    names = [each for kill in report.kills if kill.tasks for each in kill.tasks.by_name]
    rows = report.sizing.workers if report.sizing else []
    assert names or rows
    assert all((each.held_bytes or 0) <= each.rss_bytes for each in names)
    now = [e.limit_bytes for e in rows if e.count == report.sizing.worker_count]
    assert now == [report.sizing.limit_bytes] if rows else True
    for each in report.cgroups:
        died = [k for k in report.kills if k.victim.cgroup == each.path and not k.earlier]
        assert (each.oom_kills or 0) >= len(died)


test_both_sides = edge.as_test()


def test_spark_s_heap_error_is_not_told_again_as_any_jvm_s():
    error = "java.lang.OutOfMemoryError: Java heap space\n"
    trace = "\tat org.apache.spark.executor.Executor.run(Executor.scala:1)\n"
    report = report_of_text(error + trace + "INFO task done\n" * 400 + f"Job aborted: {error}")
    (found,) = report.findings
    assert ("spark.executor.memory" in found.advice, len(report.failures)) == (True, 1)


def test_a_stall_around_a_kill_has_no_cures_of_its_own():
    """Two of like size fill the host. The survivor is the largest afterwards, and is no culprit."""
    pair = [(name, climb(10, 400), {"cgroup": path}) for name, path in (("a", OURS), ("b", UNIT))]
    story = shortage(pair, after=[[0, 805]] * 5)
    polls = [each for each in story.records if isinstance(each, Poll)]
    for n, poll in enumerate(polls):
        late = max(n - 21, 0)
        poll.pressure = {"memory_full": 900_000 * late}
        poll.vmstat |= dict.fromkeys(("workingset_refault_file", "pgsteal_kswapd"), 20_000 * late)
    report = story.report()
    assert "thrashing" in ids(report)
    assert [each.action for each in report.cures] == ["raise"]
