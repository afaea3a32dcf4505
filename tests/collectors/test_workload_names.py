"""The names of pods and containers, from made-up nodes."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from hostforensics import api
from hostforensics.bundle.lasting_records import Standing
from hostforensics.collectors.source import Source
from hostforensics.collectors.workload_names import NameFiles
from hostforensics.inputs.scrubbing import Scrubber
from hostforensics.records.workload import Workload
from tests.support.hosts import Story, Tree, cgroup, docker
from tests.support.pods import LAYOUTS, Pod, write_cgroup
from tests.support.regions import region
from tests.support.run import MIB, cli, missing, report_of

NODE_MIB = 8192


def node(*pods, version="v2"):
    tree, pids = Tree(), iter(range(100, 999))
    for pod in pods:
        pod.write_names(tree)
        if pod.layout != "mismatched":
            write_cgroup(tree, pod.path(), 60 * len(pod.containers), version=version)
        for name, (_, limit) in pod.containers.items():
            write_cgroup(tree, pod.path(name), 30, limit, version, active=20, inactive=10)
            if pod.layout == "cri-o":
                write_cgroup(tree, pod.path(name).removesuffix("/container"), 30, limit)
            tree.process(pid := next(pids), name, 30 * MIB, cgroup=pod.path(name))
            tree.write(f"proc/{pid}/oom_score_adj", pod.score(name, NODE_MIB))
    return tree


def by_path(report):
    return {each.path: each for each in report.cgroups}


@pytest.mark.parametrize(
    ("layout", "version"), [*((each, "v2") for each in LAYOUTS), ("cgroupfs", "v1")]
)
def test_each_layout_and_class(layout, version):
    pods = [
        Pod("shop", "web-7d9", {"app": (500, 1000), "log-shipper": (50, None)}, layout=layout),
        Pod("data", "db-0", {"postgres": (2000, 2000)}, "Guaranteed", layout),
        Pod("kube-system", "proxy", {"main": (None, None)}, "BestEffort", layout, is_static=True),
    ]
    found = by_path(node(*pods, version=version).report(NameFiles))
    for pod in pods:
        if layout != "mismatched":
            asked = sum(request or 0 for request, _ in pod.containers.values()) * MIB
            assert found[pod.path()].workload == pod.workload()
            assert found[pod.path()].request_bytes == pytest.approx(asked, abs=NODE_MIB * MIB / 500)
        for name, (request, _) in pod.containers.items():
            own = found[pod.path(name)]
            assert own.workload == pod.workload(name)
            assert own.owner == f"container {name} of pod {pod.namespace}/{pod.name} ({pod.qos})"
            assert (own.working_set_bytes, own.unreclaimable_bytes) == (50 * MIB, 30 * MIB)
            assert own.request_bytes == pytest.approx(
                (request or 0) * MIB, abs=NODE_MIB * MIB / 1000
            )
            assert own.request_is_exact == (pod.qos != "Burstable")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_static", [False, True])
def test_pseudonyms_keep_the_class_and_what_belongs_together(layout, is_static):
    pod = Pod("shop", "web", {"app": (10, 99), "proxy": (10, 99)}, "Burstable", layout, is_static)
    story = Story().add(*pod.names())
    story.poll(cgroups=[cgroup(pod.path(each), MIB) for each in pod.containers])
    report = api.analyse(Scrubber(private=True).scrub(story.recording()))
    first, second = (each.workload for each in report.cgroups)
    assert (first.namespace, first.pod, first.qos) == (second.namespace, second.pod, "Burstable")
    assert first.pod.startswith("pod-") and None is not first.container != second.container
    assert not any(each in repr(report) for each in ("shop", "'web", "'proxy", pod.uid[:8]))


def test_what_is_no_container_of_the_pod_has_only_the_pods_names():
    pod = Pod("shop", "web", {"app": (10, 99)}, layout="cri-o")
    tree, pause = node(pod), f"{pod.path()}/crio-{'0' * 64}.scope"
    monitor = f"{pod.path()}/crio-conmon-{pod.id('app')}.scope"
    for path in (pause, monitor, "/kubepods.slice"):
        write_cgroup(tree, path, 1)
    found = by_path(tree.report(NameFiles))
    assert found[pause].workload == found[monitor].workload == pod.workload()
    assert found["/kubepods.slice"].workload is None


def test_a_name_so_long_that_the_link_cuts_the_id():
    pod = Pod("n" * 60, "p" * 120, {"c" * 45: (10, 99)})
    found = by_path(node(pod).report(NameFiles))
    assert found[pod.path("c" * 45)].workload == pod.workload("c" * 45)


def test_an_old_kubelets_pod_is_named_by_its_containers_links():
    pod = Pod("shop", "web", {"app": (10, 99)}, layout="cgroupfs")
    tree = node(pod, version="v1")
    (folder,) = (tree.root / "var/log/pods").iterdir()
    folder.rename(folder.with_name(pod.uid))
    assert by_path(tree.report(NameFiles))[pod.path()].workload == pod.workload()


def test_without_the_folders_only_the_class_is_known():
    pod = Pod("shop", "web", {"app": (10, 99)})
    tree = node(pod)
    shutil.rmtree(tree.root / "var")
    tree.write(f"var/log/pods/{pod.uid}/app/0.log", "").write("var/log/containers/stray.log", "")
    report = tree.report(NameFiles)
    assert by_path(report)[pod.path("app")].workload == Workload(qos="Burstable")
    assert "names of pods" in missing(report)


def test_only_changes_are_recorded_and_a_pod_that_is_gone_keeps_its_names():
    old, new = (Pod("shop", name, {"app": (10, 99)}) for name in ("old", "new"))
    tree, story, standing = node(old), Story(), Standing()
    files = NameFiles(Source(tree.root))
    story.add(*files("read", 0)).poll(cgroups=[cgroup(old.path("app"), MIB)])
    assert list(files("read", 1)) == []
    for folder in ("pods", "containers"):
        shutil.rmtree(tree.root / "var/log" / folder)
    new.write_names(tree)
    story.add(*files("read", 2)).poll().removed_cgroups = [old.path("app")]
    assert story.report().cgroups[0].workload == old.workload("app")
    # A flight recorder would otherwise keep the name of every pod that it ever saw.
    for record in story.records:
        standing.see(record)
    assert {each.pod for each in standing.records()} == {"new"}


def test_docker_and_podman(monkeypatch):
    tree, podman = Tree(), f"/machine.slice/libpod-{'b' * 64}.scope"
    rootless = f"/user.slice/user-1000.slice/user@1000.service/libpod-{'c' * 64}.scope/container"
    config = {
        "Config": {"Env": ["TOKEN=hunter2"], "Image": "app", "Labels": {"Name": "label"}},
        "Image": "sha256:" + "e" * 64,
        "NetworkSettings": {"SandboxID": "f" * 64},
        "LogPath": f"/var/lib/docker/containers/{'a' * 64}/{'a' * 64}-json.log",
        "Name": "/shop_web_1",
        "MountPoints": {f"/data{n}": {"Name": "volume", "Source": "/" * 90} for n in range(9)},
    }
    tree.write(f"var/lib/docker/containers/{'a' * 64}/config.v2.json", json.dumps(config))
    for folder, letter in (("var/lib", "b"), ("home/kim/.local/share", "c")):
        listed = json.dumps([{"id": letter * 64, "names": [f"db-{letter}"], "layer": "x"}])
        tree.write(f"{folder}/containers/storage/overlay-containers/containers.json", listed)
    for path in (docker("a"), podman, rootless, docker("9")):
        write_cgroup(tree, path, 1)
    read, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *given: read.append(pread(*given)) or read[-1])
    found = by_path(tree.report(NameFiles))
    assert [found[each].owner for each in (docker("a"), podman, rootless, docker("9"))] == [
        f"container {each}" for each in ("shop_web_1", "db-b", "db-c", "9" * 12)
    ]
    assert (found[podman].workload, found[docker("9")].workload) == (
        Workload(None, None, "db-b"),
        None,
    )
    assert read and not any(b"hunter2" in part for part in read)


def test_from_a_node_to_its_bundle_and_its_metrics():
    pod = Pod("shop", "web", {"app": (100, 200)})
    tree = node(pod, Pod("kube-system", "etcd-worker-7", {"etcd": (9, None)}, is_static=True))
    tree.write("etc/hostname", "worker-7\n").write(
        f"vgpu/{pod.uid}_app/a.cache", region([(1, 9, MIB)])
    )
    options = "--count", "1", "--no-gpu", "--vgpu-dir", "root/vgpu", "--textfile", "metrics"
    assert cli("collect", "--root", "root", "-o", "node.zip", *options).returncode == 0
    report, metrics = report_of("node.zip"), Path("metrics").read_text()
    assert {each.workload.pod for each in report.processes if each.workload} == {"web", "etcd-HOST"}
    assert report.vgpu[0].workload == pod.workload("app")
    with zipfile.ZipFile("node.zip") as bundle:
        stored = b"".join(map(bundle.read, bundle.namelist()))
    assert b"worker-7" not in stored and b"a secret in its log" not in stored
    labels = '{namespace="shop",pod="web",container="app",qos="Burstable"}'
    figures = {"working_set_bytes": 50, "unreclaimable_bytes": 30, "limit_bytes": 200}
    for name, mib in (figures | {"oom_kills_total": 0}).items():
        assert f"hostforensics_container_{name}{labels} {mib * MIB}\n" in metrics
    assert f'{{pod="web",pod_uid="{pod.uid}",container="app",namespace="shop",' in metrics
