"""Thresholds on a full tmpfs and on the commit limit."""

from hostforensics.records.scan import TmpfsMount, TmpfsScan
from hostforensics.records.session import JobEnd, JobStart
from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.incidents import (
    ended,
    ran_out,
)
from tests.support.run import MIB, ids

edge = Edges()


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


test_both_sides = edge.as_test()
