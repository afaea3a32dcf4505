"""Pods that ended without an OOM kill: evictions, failed probes and restarts."""

from pathlib import Path

import pytest

from tests.support.hosts import STARTED
from tests.support.nodes import (
    AT_OWN_LIMIT,
    BATCH,
    LISTS,
    WEB,
    beside,
    group,
    node,
    pasted,
)
from tests.support.run import ids, report_of

KUBELET = 'I1226 11:23:47.145217 231 eviction_manager.go:387] "Eviction manager: '


def evicting(resource="memory", outcome='is evicted successfully"'):
    return [
        f'{KUBELET}must evict pod(s) to reclaim" resourceName="{resource}"',
        f'{KUBELET}pods ranked for eviction" pods=["data/batch","shop/web"]',
        f'{KUBELET}pod {outcome} pod="data/batch"',
    ]


SHORT = [(BATCH, "job", 3700), (WEB, "app", 240), (WEB, "proxy", 5)]


@pytest.mark.parametrize(
    "outcome", ['is evicted successfully"', 'failed to evict" err="a timeout"']
)
def test_an_eviction_in_the_kubelets_log(outcome):
    report = node(SHORT, kubelet=evicting(outcome=outcome), **LISTS).report()
    lead = report.findings[0]
    assert (lead.id, report.verdict.ran_out, report.verdict.certainty) == (
        "eviction",
        "host",
        "measured",
    )
    assert (
        "pod data/batch (Burstable)" in lead.title
        and "3.6 GiB, against a request of about 50" in lead.title
    )
    assert any("memory.available fell to about 151 MiB" in each for each in lead.evidence)
    assert any(each.startswith("Other pods") and "shop/web" in each for each in lead.evidence)
    assert (report.kills, [each.workload for each in report.failures]) == ([], [BATCH.workload()])
    assert pasted(lead) == {"job": ("4100Mi", "4100Mi")}


@pytest.mark.parametrize(("uses", "name"), [(SHORT, "eviction"), (SHORT[1:], "earlier-eviction")])
def test_an_eviction_in_a_log_beside_a_bundle_counts_if_the_bundle_has_that_pod(uses, name):
    report = beside(node(uses, **LISTS), "\n".join(evicting()))
    assert (name in ids(report), report.verdict.ran_out == "host") == (True, name == "eviction")


def test_an_old_kubelets_eviction_in_a_paste():
    Path("log").write_text(
        "eviction manager: must evict pod(s) to reclaim memory\n"
        f"eviction manager: pod batch_data({BATCH.uid}) is evicted successfully\n"
    )
    assert "evicted pod data/batch because its node was low on memory" in report_of("log").headline


@pytest.mark.parametrize(
    ("lines", "name"),
    [(evicting("ephemeral-storage"), "evicted-not-for-memory"), (evicting()[2:], None)],
)
def test_an_eviction_for_anything_else_is_not_about_memory(lines, name):
    report = node([(BATCH, "job", 100)], kubelet=lines, **LISTS).report()
    assert (report.verdict.ran_out, report.verdict.finding) == ("nothing", name)


@pytest.mark.parametrize(("mib", "is_possible"), [(3755, True), (3745, False)])
def test_without_the_kubelets_word_an_eviction_is_only_possible(mib, is_possible):
    report = node([(BATCH, "job", mib), *SHORT[1:]], **LISTS).report()
    assert ("possible-eviction" in ids(report), "eviction" in ids(report)) == (is_possible, False)
    assert (report.verdict.certainty, report.failures) == ("likely", [])


@pytest.mark.parametrize("ending", [", will be restarted", ""], ids=["Always", "Never"])
def test_a_failed_probe_is_no_memory_death(ending):
    line = (
        '"Message for Container of pod" containerName="app" containerStatusID={"ID":"0a"}'
        f' pod="shop/web" containerMessage="Container app failed liveness probe{ending}"'
    )
    report = node([(WEB, "app", 50), (WEB, "proxy", 5)], kubelet=[line]).report()
    assert (report.verdict.ran_out, report.verdict.finding) == ("nothing", "probe-kill")
    assert "container app of pod shop/web (Burstable)" in report.headline


@pytest.mark.parametrize("lines", [(), AT_OWN_LIMIT], ids=["no kill", "a kill"])
def test_a_restart_is_told_where_no_kill_explains_it(lines):
    story = node([(WEB, "app", 50), (WEB, "proxy", 5)], lines).add(WEB.names(5, run=1)[1])
    story.poll(cgroups=[group(WEB.path("app", 1), 5)], oom_kill=int(bool(lines)))
    assert ("container-restarted" in ids(story.report())) == (not lines)


@pytest.mark.parametrize(("seconds", "ran_out"), [(3, "nothing"), (-600, "unknown")])
def test_status_137_is_cleared_only_by_a_recording_of_that_moment(seconds, ran_out):
    story = node([(WEB, "app", 50), (WEB, "proxy", 5)])
    report = beside(story, WEB.printed("describe", "app", "Error", STARTED + seconds))
    assert (report.verdict.ran_out, report.verdict.finding) == (ran_out, "container-sigkill")


def test_an_event_explains_status_137_from_before_the_recording():
    text = WEB.printed("describe", "app", "Error", STARTED - 600)
    event = "  Normal  Killing  9m  kubelet  Container app failed liveness probe, will be restarted"
    report = beside(node([(WEB, "app", 50)], polls_after=0), f"{text}{event}\n")
    assert (report.verdict.ran_out, report.verdict.certainty) == ("nothing", "likely")
    assert "container app of pod shop/web" in report.headline and "probe" in report.headline
