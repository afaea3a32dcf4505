"""Each threshold of the analysis, held from both sides.

`@edge(no, yes)` marks a question that must be false at one figure and true at the other.
"""

from pathlib import Path

import numpy as np
import pytest

from hostforensics.analysis.measures.growth_rates import shape_of
from hostforensics.records.gpu import Gpu, GpuPoll, GpuProcess, VgpuDevice, VgpuPoll, VgpuRegion
from hostforensics.records.scan import KernelScan, Segment, TmpfsMount, TmpfsScan
from hostforensics.records.session import JobEnd, JobSignal, JobStart, KernelLine
from tests.support import logs
from tests.support.hosts import Story
from tests.support.incidents import (
    OURS,
    PAGES,
    THEIRS,
    counted,
    ended,
    group,
    host,
    logged,
    process,
    strained,
    with_swap,
)
from tests.support.logs import DAEMONS
from tests.support.run import MIB, finding, ids, report_of, report_of_text

EDGES = []


def edge(no, yes, *more):
    def register(question):
        EDGES.append(
            pytest.param(question, no, yes, more, id="-".join([question.__name__, *map(str, more)]))
        )
        return question

    return register


def ran_out(story):
    return story.report().verdict.ran_out


# The host at one poll. It has 10,000 MiB, so 100 MiB is one per cent.


@edge(520, 480)
def low_memory(available):
    return "low-memory" in ids(host(available))


@edge(1550, 1450)
def low_memory_with_swap_full(available):
    return "low-memory" in ids(host(available, SwapTotal=1000, SwapFree=0))


@edge(17_000, 16_000)
def low_memory_on_a_large_host(available):
    return "low-memory" in ids(host(available, total=1_000_000))


@edge(55, 45)
def swap_is_full(free):
    return "low-memory" in ids(host(1000, SwapTotal=1000, SwapFree=free))


@edge(950, 1050, "shmem", "shmem")
@edge(950, 1050, "slab", "slab-unreclaimable")
@edge(470, 530, "PageTables", "page-tables")
@edge(470, 530, "Percpu", "percpu")
@edge(950, 1050, "GPUActive", "gpu")
@edge(245, 265, "hidden", "unaccounted")
@edge(-90, -110, "hidden", "double-counted")
def worth_a_word(size, line, name):
    return name in ids(host(**{line: size}))


@edge(4900, 5100, "shmem", "shmem")
@edge(1950, 2050, "slab", "slab-unreclaimable")
@edge(1450, 1550, "PageTables", "page-tables")
@edge(1450, 1550, "Percpu", "percpu")
@edge(4900, 5100, "GPUActive", "gpu")
@edge(1950, 2050, "hidden", "unaccounted")
def worth_a_warning(size, line, name):
    return name in ids(host(**{line: size}), "warning")


@edge(1900, 2100, 100_000)
@edge(95, 105, 2000)
def unaccounted_on_a_host_of(size, total):
    return "unaccounted" in ids(host(total=total, hidden=size))


@edge(2600, 2400)
def a_tight_host_warns_sooner(available):
    return "unaccounted" in ids(host(available, hidden=1100), "warning")


@edge(1900, 2100, "info")
@edge(9500, 10_500, "warning")
def hidden_holder(size, severity):
    story = Story().add(KernelScan(0, {"tcp": size * MIB}))
    story.poll(total=100_000 * MIB, hidden=size * MIB)
    return "hidden-sockets" in ids(story.report(), severity)


@edge(95, 105, 10_000)
@edge(15, 17, 1000)
def orphaned_pages(size, total):
    report = host(total=total, anon=100, hidden=size, Active=100 + size)
    return bool(report.memory.unaccounted_holders)


@edge(470, 530, "info")
@edge(1950, 2050, "warning")
def unused_huge_pages(size, severity):
    story, count = Story(), size // 2
    pool = {"HugePages_Total": count, "HugePages_Free": count, "Hugepagesize": 2 * MIB}
    story.poll(total=10_000 * MIB, Hugetlb=size * MIB, **pool)
    return "unused-huge-pages" in ids(story.report(), severity)


@edge(990, 1010)
def dying_cgroups(count):
    story = Story().add(KernelScan(0, dying_cgroups=count))
    story.poll()
    return "dying-cgroups" in ids(story.report())


@edge(15, 17)
def abandoned_segment(size):
    story = Story().add(KernelScan(0, segments=[Segment(7, size * MIB, 0, 1, 0)]), TmpfsScan(0, []))
    story.poll(shmem=size * MIB)
    return "abandoned-sysv" in ids(story.report())


def cgroup_of(anon, cache):
    story = Story()
    story.poll(cgroups=[group(OURS, anon, 1000, cache)])
    return story.report()


@edge(890, 910)
def cgroup_near_its_limit(anon):
    return "cgroup-near-limit" in ids(cgroup_of(anon, 0))


@edge(790, 810)
def cgroup_holds_more_than_cache(anon):
    return "cgroup-near-limit" in ids(cgroup_of(anon, 1000 - anon), "warning")


# Growth.


def leak(seconds, polls=12, size=120, start=100, total=8192):
    story = Story(interval=seconds / (polls - 1))
    for n in range(polls):
        story.poll([(40, "server", int((start + size * n / (polls - 1)) * MIB))], total=total * MIB)
    return story.report()


@edge(4.5, 5.5)
def growth_is_noted(seconds):
    return "growth" in ids(leak(seconds))


@edge(28, 32)
def growth_is_the_headline(seconds):
    return leak(seconds).verdict.finding == "growth"


@edge(290, 310)
def growth_is_a_leak(seconds):
    return "likely-leak" in ids(leak(seconds))


@edge(7, 8, "likely-leak")
@edge(3, 4, "growth")
def enough_polls(polls, name):
    return name in ids(leak(600, polls))


@edge(15, 17, 100, 8192)
@edge(95, 105, 100, 100_000)
@edge(95, 105, 2000, 8192)
def more_than_noise(size, start, total):
    return bool(leak(600, size=size, start=start, total=total).growth)


def shape(rises):
    values = np.cumsum([0, *rises], dtype=float)
    return shape_of(np.arange(len(values), dtype=float), values)


@edge(37, 43)
def sawtooth(fall):
    return shape([25, 25, 25, -fall, fall, 25]) == "sawtooth"


@edge(57, 63)
def step(jump):
    return shape([*[(100 - jump) / 7] * 7, jump]) == "step"


@edge(43, 37)
def plateau(pace):
    return shape([*[(800 - 2 * pace) / 6] * 6, pace, pace]) == "plateau"


@edge(17, 23, 3)
@edge(None, 0, 2)
def steady(slow, count):
    count, slow = (count + 1, 0) if slow is None else (count, slow)
    return shape([*[slow] * count, *[(800 - count * slow) / (8 - count)] * (8 - count)]) == "steady"


# Strain.


@edge(0.09, 0.11)
def stall_is_heavy(stall):
    return ran_out(strained(stall)) == "cgroup"


@edge(2, 3)
def stall_lasts(seconds):
    return ran_out(strained(0.9, seconds)) == "cgroup"


@edge(0.28, 0.32, 90)
@edge(0.14, 0.16, 20)
def stall_costs_enough(stall, calm):
    return ran_out(strained(stall, calm=calm)) == "cgroup"


@edge(15, 17, 0.4)
@edge(290, 310, None)
def cache_comes_back(refaults, stall):
    return ran_out(strained(stall, refaults=refaults)) == "cgroup"


@edge(15, 25)
def cgroup_is_at_its_limit(cache):
    return "thrashing" in ids(strained(cache=cache).report())


@edge(70, 80)
def a_strain_has_a_holder(anon):
    return "indexer likely held" in strained(anon=anon, cache=300 - anon).report().headline


@edge(11, 9)
def stalls_are_one_spell(calm):
    story = strained(0, seconds=100, refaults=2000, in_view=False)
    for n, poll in enumerate(story.records[1:]):
        poll.pressure["memory_full"] = n // (calm + 1) * 900_000
    return ran_out(story) == "cgroup"


@edge(265, 275)
def throttled_for_more_than_cache(anon):
    return "throttled" in ids(strained(anon=anon, cache=300 - anon, refaults=0, high=300).report())


@edge(28, 32)
def swapping_at_a_limit(swapped):
    story = Story()
    for n in range(2):
        story.poll(cgroups=[group(OURS, 295, 300, swap=1 + n * swapped, max=n)])
    return "swapping" in ids(story.report())


@edge(45, 55)
def the_host_did_the_reclaiming(reclaim):
    return ran_out(strained(reclaim=reclaim, available=100, in_view=False)) == "host"


@edge(260, 240)
def the_host_is_short_too(available):
    report = strained(reclaim=100, available=available).report()
    return any(each.title.startswith("The host was") for each in report.findings)


@edge(0.47, 0.53)
def a_throttle_out_of_view(stall):
    return ran_out(strained(stall, refaults=0, in_view=False)) == "cgroup"


@edge(0.3, 0.4)
def a_stall_that_nothing_explains(stall):
    return ran_out(strained(stall, 3, refaults=0, in_view=False)) == "unknown"


@edge(15, 17)
def swapping_that_nothing_explains(swapped):
    story = Story()
    for n in range(2):
        story.poll().vmstat |= {"pswpout": n * swapped * PAGES, "pgsteal_kswapd": 0}
    return ran_out(story) == "unknown"


@edge(9, 11)
def a_gap_can_hide_a_shortage(seconds):
    story = Story()
    story.poll()
    story.poll(after=seconds)
    return ran_out(story) == "unknown"


# The job's end.


@edge(1050, 950)
def a_watchdog_had_a_reason(available):
    return ran_out(ended(137, 9, available=available)) == "host"


@edge(1.2, 0.8)
def the_job_obeyed_a_signal(seconds):
    return "job-stopped" in ids(ended(2, None, JobSignal(3.5 - seconds, 2)).report())


@edge(4, 3)
def the_time_was_up(limit):
    return "job-timed-out" in ids(
        ended(137, 9, command=["timeout", "-s", "KILL", str(limit), "x"]).report()
    )


@edge(5.5, 4.5)
def a_childs_kill_ended_the_job(seconds):
    story = Story().add(JobStart(0, ["make"], 500), JobEnd(1.5 + seconds, 137, 9))
    for n in range(9):
        story.poll(
            [process(500, "make", 1, in_job=True), *[process(501, "ld", 90, in_job=True)] * (n < 2)]
        )
    return (
        story.add(KernelLine(1.5, logs.killed(501, "ld", 90))).report().command.killed_by == "oom"
    )


@edge(250, 260)
def a_client_that_is_large_itself(size):
    story = Story().add(JobStart(0, ["docker"], 500), JobEnd(0, 0))
    story.poll([process(500, "docker", size, in_job=True)])
    return story.report().command.peak_bytes is not None


@edge(450, 550)
def available_fell_before_an_abrupt_end(fall):
    story = Story()
    for n in range(21):
        story.poll(total=10_000 * MIB, anon=int((100 + fall * n / 10) * MIB))
    return "down" in finding(report_of(story.spool("spool", ended=False)), "abrupt-end").title


# A kill with the kernel's report.

SMALL = [(500, "postgres", 100), *DAEMONS]


def kill(*arguments, **options):
    return logged(*arguments, **options).kills[0]


@edge(110, 130)
def sysrq_with_room(free):
    return kill(order=-1, free=free).cause == "manual"


@edge(90, 130)
def idle_memory_leaves_the_cause_open(free):
    tasks = [(500, "postgres", 80), *DAEMONS]
    return (
        kill(tasks, free=free, shmem=85, slab=85, tables=85, huge=80, hidden=85).cause == "unknown"
    )


@edge(140, 155)
def pages_that_no_task_maps(anon):
    return "belong to no task" in " ".join(logged(SMALL, anon=anon).findings[0].evidence)


@edge(3, 4)
def a_table_is_too_short_to_be_whole(daemons):
    return kill(SMALL[: 1 + daemons], anon=700).cause == "unaccounted"


@edge(16, 14)
def one_process_is_named_alone(other):
    return (
        kill([(500, "java", 100 - other), (501, "java", other), *DAEMONS]).holder.kind == "process"
    )


@edge(230, 270)
def a_kind_outweighs_many_small_processes(shmem):
    tasks = [(500 + n, f"job{n}", 93 + n) for n in range(7)]
    return (
        kill([*tasks, *DAEMONS], shmem=shmem, anon=682, hidden=284 - shmem).holder.kind == "shmem"
    )


@edge(160, 140)
def a_small_victim_does_not_lead(victim):
    return logged(
        [(500, "sidecar", victim, 999), (501, "java", 600), *DAEMONS]
    ).headline.startswith("java")


@edge(310, 290)
def shrinking_the_victim_does_little(victim):
    return (
        "will do little"
        in logged([(500, "app", victim, 999), (501, "java", 600), *DAEMONS]).findings[0].advice
    )


@edge(505, 515)
def the_victim_was_not_the_largest(rival):
    return "was larger" in kill([(500, "app", 500), (501, "java", rival), *DAEMONS]).why_this_victim


@edge(55, 45)
def swap_counts_toward_the_holder(free):
    lines = logs.report([(500, "leaker", 200), (501, "postgres", 500), *DAEMONS])
    return with_swap(lines, 1000, free, leaker=900).kills[0].holder.name == "leaker"


@edge(208, 212)
def the_limit_was_lowered(usage):
    state = [
        line.replace("usage 204800", f"usage {usage << 10}")
        for line in logs.cgroup_block(OURS, 200, anon=usage)
    ]
    return "lowered" in logged([(500, "java", usage)], limited=OURS, state=state).headline


@edge(18, 22)
def our_own_share_is_told(ours):
    tasks = [(500, "java", 200 - ours), (501, "hostforensics", ours)]
    report = logged(tasks, limited=OURS, state=logs.cgroup_block(OURS, 200, anon=200))
    return "hostforensics itself held" in " ".join(report.findings[0].evidence)


@edge(235, 225)
def a_process_fits_its_pool(size):
    state = logs.cgroup_block(OURS, 200, anon=200)
    tasks = [(500, "java", size), (501, "tini", 1)]
    lines = [
        line for line in logs.report(tasks, limited=OURS, state=state) if "total_vm" not in line
    ]
    return report_of_text(logs.dmesg(lines)).kills[0].holder.certainty == "measured"


@edge(5.5, 4.5)
def a_kill_follows_the_report_before_it(seconds):
    text = logs.dmesg(logs.report()) + logs.dmesg(
        [logs.killed(600, "cc1plus", 45)], 1003.5 + seconds
    )
    return report_of_text(text).kills[1].holder is not None


@edge(10, 11)
def more_incidents(count):
    text = "".join(logs.dmesg([logs.killed(n + 7, "app", 45)], 100 * n) for n in range(count))
    return "more-incidents" in ids(report_of_text(text))


def recorded(first, last, victim=0):
    """Return the report on a logged kill. The lists have (pid, name, MiB, cgroup) at two polls."""
    story = Story()
    for tasks in (first, last, []):
        story.poll([process(*each) for each in tasks], total=1100 * MIB, cache=0)
    lines = logs.report([*(each[:3] for each in last), *DAEMONS], victim)
    return story.add(
        *(KernelLine(1.8, line.replace("/ci.slice", last[victim][3])) for line in lines)
    ).report()


@edge(170, 190)
def a_cgroup_of_several_programs(each):
    tasks = [(500, "java", 300, OURS), (501, "node", each, THEIRS), (502, "redis", each, THEIRS)]
    return recorded(tasks, tasks).kills[0].holder.kind == "cgroup"


@edge(80, 100, 500)
@edge(None, 200, 460)
def somebody_else_grew(growth, start):
    start, growth = (start - 15, 200) if growth is None else (start, growth)
    first = [(500, "postgres", start, OURS), (501, "shipper", 350 - growth, THEIRS)]
    return (
        "That was steady"
        in recorded(first, [(500, "postgres", 500, OURS), (501, "shipper", 350, THEIRS)]).headline
    )


# A kill that only counters show.


@edge(85, 75)
def a_victim_stands_out(rival):
    tasks = [process(40, "ld", 120), process(41, "cc1", rival)]
    return counted([tasks] * 2, [], limit=120 + rival).report().kills[0].victim.name == "ld"


@edge(95, 105)
def a_holder_outweighs_what_was_not_seen(size):
    return counted([[process(40, "ld", size)]] * 2, []).report().kills[0].holder is not None


@edge(2.7, 2.3)
def a_poll_can_straddle_the_kill(interval):
    polls = [[process(40, "ld", 190)], [process(40, "ld", 1)]]
    return counted(polls, [], interval=interval).report().kills[0].holder is not None


@edge(2600, 2400)
def the_host_can_have_run_out(available):
    story = Story(view="container")
    story.poll(total=10_000 * MIB, cache=0, anon=(9850 - available) * MIB)
    story.poll(total=10_000 * MIB, oom_kill=1)
    return ran_out(story) == "host"


@edge(2.8, 3.2)
def a_count_is_another_kill_than_the_logged_one(seconds):
    story = Story()
    for n in range(8):
        story.poll(oom_kill=int(n >= 1))
    return len(story.add(KernelLine(1 + seconds, logs.killed(7, "app", 45))).report().kills) == 2


@edge(4.5, 3.5)
def a_poll_with_no_room_may_have_missed_the_victim(room):
    tasks = [process(40, "ld", 200 - room)]
    polls = [[process(40, "ld", 50), process(41, "cc1", 140)], tasks]
    polls[0][1][3]["oom_score_adj"] = 1000
    return counted(polls, []).report().kills[0].victim.name is None


@edge(55, 65)
def without_psi_pages_come_back_too_slowly(seconds):
    return ran_out(strained(None, seconds=seconds, refaults=300)) == "nothing"


@edge(5.6, 4.6)
def another_log_is_near_enough_to_join(seconds):
    story = Story()
    story.poll([process(7, "app", 45)])
    story.poll(oom_kill=1)
    Path("log").write_text(logs.dmesg([logs.killed(7, "app", 45)], 1001 + seconds))
    return len(report_of(story.bundle(f"{seconds}.zip"), "log").kills) == 1


@edge(0.55, 0.45)
def a_line_was_read_after_the_poll_that_saw_the_kill(seconds):
    story = Story()
    story.poll([process(7, "app", 7000)], cache=0)
    story.poll([process(8, "sshd", 10)], oom_kill=1)
    report = story.add(KernelLine(1 + seconds, logs.killed(7, "app", 7000))).report()
    return report.kills[0].buckets["anon"] == 7000 * MIB


# Limits that refuse, and GPUs.


def mount(start, peak, *ending):
    scans = (
        TmpfsScan(t, [TmpfsMount(1, "/dev/shm", used * MIB, 100 * MIB)])
        for t, used in ((0, start), (3, peak))
    )
    return "tmpfs-full" in ids(ended(*ending, *scans).report())


@edge(93, 97, 1, None)
@edge(47, 53, 135, 7)
def tmpfs_is_full(peak, status, signal):
    return mount(0, peak, status, signal)


@edge(92, 88)
def tmpfs_has_grown(start):
    return mount(start, 100, 1, None)


@edge(33, 27, 0)
@edge(160, 140, 100)
def at_the_commit_limit(left, step):
    story = Story(settings={"vm.overcommit_memory": "2"}).add(
        JobStart(0, ["etl"], 5), JobEnd(2.5, 1)
    )
    for committed in (1000 - left - 2 * step, 1000 - left - step, 1000 - left, 100):
        story.poll(CommitLimit=1000 * MIB, Committed_AS=committed * MIB)
    return ran_out(story) == "commit"


def gpu(used, listed, total=10_000, reserved=0):
    users = [GpuProcess(40, True, bytes=listed * MIB)]
    device = Gpu(
        "GPU-1",
        0,
        total_bytes=total * MIB,
        used_bytes=used * MIB,
        reserved_bytes=reserved,
        processes=users,
    )
    story = Story().add(GpuPoll(0, "nvml", [device]))
    story.poll()
    return ids(story.report())


@edge(8900, 9100)
def gpu_nearly_full(used):
    return "gpu-nearly-full" in gpu(used, used)


@edge(490, 530, 10_000, 0)
@edge(1000, 1050, 10_000, None)
@edge(1950, 2050, 100_000, 0)
def gpu_unexplained(size, total, reserved):
    return "gpu-unexplained" in gpu(100 + size, 100, total, reserved)


@edge(9, 11)
def gpu_lines_are_separate_events(seconds):
    line = ["NVRM: Xid (PCI:0000:3b:00): 31, pid=7, name=app, Ch 00000008"]
    return (
        len(report_of_text(logs.dmesg(line, 100) + logs.dmesg(line, 100 + seconds)).gpu_events) == 2
    )


@edge(890, 910)
def vgpu_quota(used):
    device = VgpuDevice(0, None, 1000 * MIB, used * MIB, 0, 0, 0, 0, 0)
    story = Story().add(VgpuPoll(0, [VgpuRegion(layout="v1", devices=[device])]))
    story.poll()
    return "vgpu-quota" in ids(story.report())


@pytest.mark.parametrize(("question", "no", "yes", "more"), EDGES)
def test_both_sides(question, no, yes, more):
    assert (question(no, *more), question(yes, *more)) == (False, True)
