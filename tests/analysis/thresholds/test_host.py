"""Thresholds on a host at one poll. It has 10,000 MiB, so 100 MiB is one per cent."""

from hostforensics.records.scan import KernelScan, Segment, TmpfsScan
from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.incidents import (
    OURS,
    group,
    host,
)
from tests.support.run import MIB, ids

edge = Edges()


@edge(1020, 980)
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


@edge(90, 110)
def orphaned_pages_stay(left):
    story = Story()
    for count in (0, 990, 1000, left):
        story.poll(total=10_000 * MIB, anon=0, hidden=count * MIB, Active=count * MIB)
    return "hidden-orphaned-pages" in ids(story.report())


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


test_both_sides = edge.as_test()
