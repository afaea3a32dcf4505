"""kubectl's output, alone or beside a log or a bundle."""

from pathlib import Path

import pytest

from hostforensics import api
from hostforensics.records.session import KernelLine
from hostforensics.records.workload import Workload
from tests.support import logs
from tests.support.hosts import STARTED
from tests.support.nodes import (
    AT_OWN_LIMIT,
    BATCH,
    WEB,
    beside,
    kill,
    node,
)
from tests.support.pods import Pod
from tests.support.run import MIB, ids, missing, report_of

FORMS = ("describe", "yaml", "json", "one line", "list")


@pytest.mark.parametrize(
    ("form", "start", "stop"),
    [("describe", "Containers:", "Restart Count"), ("yaml", "status:", "qosClass")],
)
def test_a_cut_output_gives_what_it_has_and_no_request_of_zero(form, start, stop):
    text = WEB.printed(form, "app")
    report = beside(logs.dmesg(AT_OWN_LIMIT), text[text.index(start) : text.index(stop)])
    assert report.kills[0].victim.workload == Workload(None, None, "app", "Burstable")
    assert "no request" not in " ".join(report.findings[0].evidence)


@pytest.mark.parametrize("form", FORMS)
def test_kubectls_output_names_the_victim_of_a_log(form):
    report = beside(logs.dmesg(AT_OWN_LIMIT), WEB.printed(form, "app"))
    assert (ids(report), report.failures) == (["oom-kill"], [])
    assert report.kills[0].victim.workload == WEB.workload("app")
    assert any("a request of 200 MiB" in each for each in report.findings[0].evidence)
    assert "hunter2" not in repr(api.load("pod.txt"))


def test_kubectls_output_in_one_paste_with_the_log_and_in_private():
    Path("paste").write_text(f"It died:\n{WEB.printed('yaml', 'app')}\n{logs.dmesg(AT_OWN_LIMIT)}")
    workload = api.report("paste", private=True).kills[0].victim.workload
    assert (workload.pod[:4], workload.container[:10]) == ("pod-", "container-")


@pytest.mark.parametrize(
    ("log", "late", "is_tied"),
    [(logs.journal, 3, True), (logs.journal, 4, False), (logs.dmesg, 0, False)],
)
def test_after_a_restart_only_the_time_can_tie_describe_to_a_kill(log, late, is_tied):
    text = WEB.printed("describe", "app", at=STARTED + 3 + late, is_running_again=True)
    report = beside(log(AT_OWN_LIMIT), text)
    workload = WEB.workload("app") if is_tied else Workload(qos="Burstable")
    assert report.kills[0].victim.workload == workload
    assert ("what happened to web" in missing(report)) != is_tied


@pytest.mark.parametrize("form", ["describe", "yaml"])
def test_a_replica_with_the_same_limit_and_time_is_not_the_victim(form):
    replica = Pod("shop", "web-2", WEB.containers)
    report = beside(logs.journal(AT_OWN_LIMIT), replica.printed(form, "app", at=STARTED + 3))
    assert report.kills[0].victim.workload == Workload(qos="Burstable")


def test_kubectls_output_makes_an_earlier_kill_the_verdict():
    story = node([(BATCH, "job", 10), (WEB, "proxy", 5)])
    story.add(*(KernelLine(-500, each) for each in AT_OWN_LIMIT))
    assert story.report().verdict.ran_out == "nothing"
    assert "The last was in container app of pod shop/web" in story.report().headline
    report = beside(story, WEB.printed("describe", "app", is_running_again=True))
    assert (report.verdict.ran_out, report.verdict.finding) == ("cgroup", "oom-kill")
    proxy = next(each for each in report.cgroups if each.path == WEB.path("proxy"))
    assert (proxy.request_bytes, proxy.request_is_exact) == (10 * MIB, True)


def test_a_sidecars_kill_does_not_take_the_name_of_the_container_that_kubectl_blames():
    pod = Pod("shop", "web", {"app": (200, 256), "proxy": (10, 256), "logs": (1, 9)})
    own, sidecar = (
        kill([(n, "x", 250)], pod.path(c, r), pod.path(c, r))
        for n, c, r in ((7, "app", 0), (8, "proxy", 5))
    )
    log = logs.journal(own, STARTED) + logs.journal(sidecar, STARTED + 3600)
    report = beside(log, pod.printed("describe", "app", at=STARTED, is_running_again=True))
    assert [each.victim.workload for each in report.kills] == [pod.workload("app"), pod.workload()]


@pytest.mark.parametrize(("pod", "ran_out"), [(WEB, "host"), (BATCH, "nothing")])
def test_a_described_eviction_is_the_verdict_only_of_its_own_node(pod, ran_out):
    message = "Reason: Evicted\nMessage: The node was low on resource: memory.\n"
    report = beside(node([(WEB, "app", 50)], polls_after=0), pod.printed("describe") + message)
    assert report.verdict.ran_out == ran_out
    assert ids(report)[0] == ("eviction" if pod is WEB else "earlier-eviction")


def test_of_two_pods_with_a_container_of_one_name_the_killed_ones_limit_counts():
    other = Pod("shop", "other", {"app": (200, 2048)})
    Path("pods").write_text(f"{other.printed('yaml')}---\n{WEB.printed('yaml', 'app')}")
    (failure,) = report_of("pods").failures
    assert (failure.limit_bytes, failure.workload) == (256 * MIB, WEB.workload("app"))


def test_kubectls_output_alone_names_its_pod():
    Path("pod").write_text(WEB.printed("describe", "proxy"))
    report = report_of("pod")
    assert "container proxy of pod shop/web (Burstable)" in report.headline
    assert report.failures[0].workload == WEB.workload("proxy")


@pytest.mark.parametrize("reason", ["OOMKilled", "Error"])
@pytest.mark.parametrize("form", ["describe", "yaml"])
def test_a_pod_of_another_node_is_no_part_of_a_bundles_verdict(form, reason):
    report = beside(node([(BATCH, "job", 50)], polls_after=0), WEB.printed(form, "app", reason))
    assert (report.verdict.ran_out, report.verdict.finding, report.failures) == (
        "nothing",
        None,
        [],
    )
    assert "what happened to web" in missing(report)


def test_of_two_killed_pods_the_one_on_the_recorded_node_is_the_verdict():
    other = Pod("shop", "other", {"worker": (200, 2048)})
    text = f"{other.printed('yaml', 'worker')}---\n{WEB.printed('yaml', 'app')}"
    report = beside(node([(WEB, "proxy", 5)], polls_after=0), text)
    assert (report.verdict.ran_out, report.verdict.finding) == ("cgroup", "oom-echo")
    assert [each.workload for each in report.failures] == [WEB.workload("app")]
