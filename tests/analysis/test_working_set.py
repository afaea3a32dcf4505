"""A working set that is largely cache, of a container or of the node."""

import pytest

from tests.support.hosts import Story
from tests.support.nodes import (
    LISTS,
    WEB,
    group,
    node,
)
from tests.support.run import GIB, MIB, ids


@pytest.mark.parametrize(
    ("held", "cache", "is_told"), [(140, 70, True), (150, 60, False), (100, 90, False)]
)
def test_a_working_set_that_is_cache_is_explained_when_it_matters(held, cache, is_told):
    report = node([(WEB, "app", held)], polls_after=0, cache={"app": cache}).report()
    assert ("working-set-is-cache" in ids(report)) == is_told
    assert not is_told or ("210 MiB" in report.headline and "only 140 MiB" in report.headline)


@pytest.mark.parametrize(("active", "is_told"), [(3700, True), (3690, False)])
def test_active_cache_can_bring_the_node_near_eviction(active, is_told):
    story = Story().add(*WEB.names())
    story.poll(
        cgroups=[group(WEB.path("app"), 100)],
        total=4 * GIB,
        anon=100 * MIB,
        cache=active * MIB,
        **LISTS,
    )
    assert ("node-working-set-is-cache" in ids(story.report())) == is_told
