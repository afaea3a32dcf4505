"""A cluster of one node: an eviction, the DaemonSet, and the manual's lines for kubectl.

The test leaves the image, and the manual's line for `kubectl debug`, in /exchange.
"""

import json
import shutil
from pathlib import Path

from scenarios import control_plane, kubelet
from scenarios.control_plane import kubectl
from scenarios.kubelet import GO, after, container, holding, until
from scenarios.plant import MIB, meminfo, save_log, sh
from scenarios.shipped_pods import BUNDLES

_THRESHOLD_MIB = 400


def _create(namespace, name, *containers):
    pod = kubelet.pod(namespace, name, *containers, nodeName=kubelet.NODE)
    kubectl("create", "-f", "-", input=json.dumps(pod))


def _status(namespace, name):
    return json.loads(kubectl("get", "pod", "-n", namespace, name, "-o", "json"))["status"]


def _await_phase(namespace, name, phase):
    until(lambda: _status(namespace, name).get("phase") == phase, pause=10)


def _save(name, *arguments):
    Path("/exchange", name).write_text(kubectl(*arguments))


def _start():
    kubelet.start_runtime()
    control_plane.start(evictionHard={"memory.available": f"{_THRESHOLD_MIB}Mi"})
    kubectl("create", "namespace", "shop")


def under_the_service():
    """The node's own flight recorder sees an eviction. Then kubectl describes a kill."""
    _start()
    sh("systemctl start hostforensics")
    eviction()
    kill()


def with_the_image():
    _start()
    kubelet.import_image("/exchange/image.tar")
    return {step.__name__: step() for step in (daemon_set, kill, debug, cut)}


def daemon_set():
    """Apply the manifest as it is."""
    kubectl("apply", "-f", "/mnt/deploy/daemonset.yml")
    until(lambda: list(BUNDLES.glob(".segments/*.spool")))


def kill():
    grow = "while :; do {} & sleep 1; done".format(holding("worker", 12))
    _create("shop", "web", container("app", after("grow", grow), request=32, limit=64))
    _await_phase("shop", "web", "Running")
    (GO / "grow").touch()
    _await_phase("shop", "web", "Failed")
    _save("web.txt", "describe", "pod", "-n", "shop", "web")
    _save("web.yaml", "get", "pod", "-n", "shop", "web", "-o", "yaml")
    save_log("web")


def cut():
    """Fetch all that the DaemonSet has recorded, as the manual does."""
    inside = "kubectl exec -n hostforensics daemonset/hostforensics --"
    sh(f"{inside} hostforensics finish {BUNDLES} --last 1h -o {BUNDLES}/now.zip")
    sh(f"{inside} cat {BUNDLES}/now.zip > /exchange/now.zip")


def debug():
    """Return what the line printed on standard error."""
    sh("cd /exchange; bash debug.sh 2> debug.log")
    return Path("/exchange/debug.log").read_text()


def eviction():
    """The flight recorder seals this bundle by itself."""
    # It stops short of a kill, since the kubelet looks only every 10 s.
    floor = f"[ $(cat /go/available) -gt {_THRESHOLD_MIB - 80} ]"
    grow = f"while :; do {floor} && {{ {holding('render', 60)} & }}; sleep 2; done"
    _create("shop", "reports", container("pdf", after("available", grow), request=50))
    _await_phase("shop", "reports", "Running")

    def is_evicted():
        used = sum(map(meminfo, ("AnonPages", "\nCached", "Buffers"))) - meminfo("Inactive(file)")
        (GO / "new").write_text(str((meminfo("MemTotal") - used) // MIB))
        (GO / "new").rename(GO / "available")
        return not any(Path("/sys/fs/cgroup").glob(f"kubepods.slice/*/*{uid}.slice"))

    uid = kubectl("get", "pod", "-n", "shop", "reports", "-o", "jsonpath={.metadata.uid}")
    uid = uid.replace("-", "_")
    until(is_evicted)
    _save("reports.txt", "describe", "pod", "-n", "shop", "reports")
    bundle = until(lambda: next(BUNDLES.glob("*-eviction.zip"), None))
    shutil.copy(bundle, "/exchange/eviction.zip")
