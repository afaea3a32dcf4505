"""A cgroup whose use stands still is read in full only when something else may have changed."""

import pytest

from hostforensics.collectors import cgroup_tree
from hostforensics.collectors.cgroups import Cgroups
from hostforensics.collectors.source import Source
from hostforensics.records.poll import Poll
from tests.support.hosts import Tree
from tests.support.run import MIB


@pytest.mark.parametrize(
    ("limit", "used_mib", "swapped_pages", "is_read"),
    [("max", 91, 9, True), ("high", 91, 9, True), ("max", 89, 9, False), ("max", 91, 0, False)],
)
def test_one_at_its_limit_is_read_while_the_host_pages(limit, used_mib, swapped_pages, is_read):
    tree, unit = Tree(), "sys/fs/cgroup/a.service/memory"
    tree.write("sys/fs/cgroup/cgroup.controllers", "memory\n")
    tree.write(f"{unit}.current", used_mib * MIB).write(f"{unit}.{limit}", 100 * MIB)
    tree.write(f"{unit}.stat", "anon 1\n")
    source = Source(tree.root)
    cgroups = Cgroups(source, cgroup_tree.find(source), 0)
    cgroups.read(Poll(0, 0), False)
    source.is_live = True  # Every file of a copied tree is read at every poll.
    tree.write(f"{unit}.swap.current", 70 * MIB)
    cgroups.read(poll := Poll(1, 1, vmstat={"pswpout": swapped_pages}), False)
    assert [each.swap_bytes for each in poll.cgroups] == [70 * MIB] * is_read
