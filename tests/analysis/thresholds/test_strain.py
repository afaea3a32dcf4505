"""Thresholds on work that a limit held up."""

from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.incidents import (
    OURS,
    PAGES,
    group,
    ran_out,
    strained,
)
from tests.support.run import ids

edge = Edges()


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


@edge(15, 17)
def a_brief_stall_is_noted(refaults):
    return "brief-stall" in ids(strained(0.4, seconds=2, refaults=refaults).report())


@edge(0.09, 0.11)
def a_brief_stall_is_long_enough(stalled):
    story = strained(stalled, seconds=1)
    story.records[-1].t = story.records[-2].t + 0.2
    return "brief-stall" in ids(story.report())


@edge(55, 65)
def without_psi_pages_come_back_too_slowly(seconds):
    return ran_out(strained(None, seconds=seconds, refaults=300)) == "nothing"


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


@edge(0.05, 0.5)
def a_little_swapping_that_stalls(stall):
    story = Story()
    for n in range(5):
        figures = {"swap": 1 + 3 * n, "stalled": stall * n, "workingset_refault_file": 0}
        story.poll(cgroups=[group(OURS, 295, 300, max=n, **figures)])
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


test_both_sides = edge.as_test()
