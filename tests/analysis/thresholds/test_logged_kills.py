"""Thresholds on a kill that has the kernel's report."""

from hostforensics.records.session import KernelLine
from tests.support import logs
from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.incidents import (
    OURS,
    THEIRS,
    logged,
    process,
    with_swap,
)
from tests.support.logs import DAEMONS
from tests.support.run import MIB, ids, report_of_text

edge = Edges()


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
        "was not the cause"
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
@edge(190, 240, 350)
def somebody_else_grew(growth, start):
    first = [(500, "postgres", start, OURS), (501, "shipper", 350 - growth, THEIRS)]
    return (
        "shipper (pid 501) in container bbbbbbbbbbbb had grown"
        in recorded(first, [(500, "postgres", 500, OURS), (501, "shipper", 350, THEIRS)]).headline
    )


test_both_sides = edge.as_test()
