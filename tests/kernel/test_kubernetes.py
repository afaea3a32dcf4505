"""A real kubelet on containerd and runc, in the guest. Expected names are those of the manifests."""

import json
import re

import pytest
import yaml

from hostforensics.records.workload import Workload
from tests.kernel import container_image, node_disk
from tests.support.run import MIB, REPOSITORY, finding, ids, need

pytestmark = pytest.mark.slow
WEB = Workload("shop", "web", "app", "Burstable")


def static(namespace, pod, container=None, qos="Burstable"):
    return Workload(namespace, f"{pod}-HOST", container, qos)


def check_container_kill(report, victim):
    """A pod of one container has that one's limit, and the kernel may name either of them."""
    assert {each.victim.workload for each in report.kills} == {victim}
    assert {each.level for each in report.kills} <= {"container", "pod"}
    assert (report.verdict.ran_out, report.kills[0].total_bytes) == ("cgroup", 64 * MIB)
    assert (report.verdict.certainty, "container app" in report.headline) == ("measured", True)
    assert f"pod shop/{victim.pod} (Burstable) reached its" in report.headline
    assert re.match(r"- name: app\n.*memory: 128Mi$", report.findings[0].snippet, re.DOTALL)


def test_a_container_at_its_limit(boot):
    need(*node_disk.TOOLS)
    node = boot("static_pods.container_kill", kernel="6.12", **node_disk.guest_options())
    report = node.report("container.zip")
    check_container_kill(report, static("shop", "web", "app"))
    assert {each.level for each in report.kills} == {"container"}
    requests = {each.workload: each.request_bytes for each in report.cgroups}
    assert requests[static("shop", "web", "app")] == pytest.approx(32 * MIB, abs=MIB)
    assert requests[static("shop", "web", "logs")] == pytest.approx(8 * MIB, abs=MIB)


@pytest.mark.long
def test_static_pods(boot):
    need(*node_disk.TOOLS)
    check_static_pods(
        boot("static_pods.other_incidents", kernel="6.12", **node_disk.guest_options())
    )


def check_static_pods(node):
    report = node.report("empty-dir.zip")
    kill = next(each for each in report.kills if not each.earlier)
    assert (kill.level, kill.cause) == ("pod", "shmem")
    assert kill.victim.workload == static("data", "import", "etl")
    assert "emptyDir scratch of pod data/import-HOST (Burstable)" in report.headline
    assert "emptyDir scratch of pod data/import-HOST" in finding(report, "tmpfs-full").title

    report = node.report("probe.zip")
    assert (report.verdict.ran_out, report.verdict.finding) == ("nothing", "probe-kill")
    assert "container api of pod shop/search-HOST" in report.headline

    report = node.report("sidecar.zip")
    kill = next(each for each in report.kills if not each.earlier)
    assert (kill.level, report.verdict.ran_out) == ("node", "host")
    assert kill.victim.workload == static("shop", "checkout", "proxy")
    assert "container proxy of pod shop/checkout-HOST" in report.headline
    assert "This one had a request of about 4" in kill.why_this_victim

    report = node.report("kubepods.zip")
    # The kernel scores single processes, so the large one may go before the many that grow.
    homes = {
        "indexer": static("batch", "reindex", "job"),
        "java": static("shop", "checkout", "app"),
    }
    kills = [each for each in report.kills if each.victim.name in homes]
    assert {(each.level, each.victim.workload == homes[each.victim.name]) for each in kills} == {
        ("kubepods", True)
    }
    assert "allocatable" in report.headline


def leave_specs(folder):
    for name in ("daemonset", "entry-point"):
        *_, last = yaml.safe_load_all((REPOSITORY / f"deploy/{name}.yml").read_text())
        (folder / f"{name}.json").write_text(json.dumps(last["spec"].get("template", last)["spec"]))


@pytest.mark.long
def test_the_image_in_the_shipped_pods(boot, tmp_path):
    need(*node_disk.TOOLS, *container_image.TOOLS)
    container_image.build(tmp_path / "image.tar")
    leave_specs(tmp_path)
    check_shipped_pods(
        boot("shipped_pods.both", kernel="6.12", mib=2560, **node_disk.guest_options())
    )


def check_shipped_pods(node):
    # The DaemonSet's label is the node's name, and it has no file that says to hide that.
    web = Workload("shop", "web-guesthost", "app", "Burstable")
    check_container_kill(node.report("incident.zip"), web)
    messages, second, log = (node.truth[key] for key in ("messages", "second", "log"))
    assert re.search(r"of its 256 MiB limit, cache included: python3 \d{3} MiB", messages)
    assert "likely killed at its 256 MiB limit" in log
    assert (second["exitCode"], "The command succeeded" in second["message"]) == (0, True)


def debug_line():
    """Return the manual's line, for the guest's node and image."""
    (line,) = re.findall(
        r"^    (.*kubectl debug .*)", (REPOSITORY / "docs/kubernetes.md").read_text(), re.MULTILINE
    )
    image = f"{container_image.NAME} --image-pull-policy=Never"
    return line.replace("NODE", "guesthost").replace("IMAGE", image)


@pytest.mark.long
def test_an_eviction_and_kubectls_output(boot):
    need(*node_disk.TOOLS)
    options = node_disk.guest_options(with_control_plane=True)
    cluster = boot("cluster.under_the_service", kernel="6.12", mib=1536, **options)
    for inputs in (["eviction.zip"], ["eviction.zip", "reports.txt"]):
        report = cluster.report(*inputs)
        assert (report.verdict.ran_out, ids(report).count("eviction")) == ("host", 1)
        assert report.headline.startswith("The kubelet evicted pod shop/reports (Burstable)")
        assert report.findings[0].snippet.startswith("- name: pdf\n")
    for saved in ("web.txt", "web.yaml"):
        check_container_kill(cluster.report("web.log", saved), WEB)


@pytest.mark.long
def test_the_manuals_lines_for_kubectl(boot, tmp_path):
    need(*node_disk.TOOLS, *container_image.TOOLS)
    container_image.build(tmp_path / "image.tar")
    (tmp_path / "debug.sh").write_text(debug_line())
    options = node_disk.guest_options(with_control_plane=True)
    cluster = boot("cluster.with_the_image", kernel="6.12", mib=2560, **options)
    assert WEB in {each.victim.workload for each in cluster.report("now.zip").kills}
    assert "was killed when pod shop/web (Burstable) reached its 64 MiB limit" in " ".join(
        cluster.truth["debug"].split()
    )
    check_container_kill(cluster.report("node.zip", "web.txt"), WEB)
