"""The shipped image and manifests in a cluster of one node, with the lines that the manual gives.

The test leaves the image, and the manual's line for `kubectl debug`, in /exchange.
"""

import json
import time
from pathlib import Path

from scenarios import control_plane, kubelet
from scenarios.control_plane import kubectl
from scenarios.kubelet import GO, after, container, holding, until
from scenarios.plant import MIB, meminfo, save_log, sh

BUNDLES = Path("/var/lib/hostforensics")
_THRESHOLD_MIB = 400
# It takes a MiB at a time, and only in the container's first run.
_GROWER = """
import os, time
if not os.path.exists("/recordings/ran"):
    open("/recordings/ran", "w").close()
    time.sleep(5)
    kept = []
    while True:
        kept.append(b"x" * (1 << 20))
        time.sleep(0.05)
"""


def _create(namespace, name, *containers):
    pod = kubelet.pod(namespace, name, *containers, nodeName=kubelet.NODE)
    kubectl("create", "-f", "-", input=json.dumps(pod))


def _status(namespace, name):
    return json.loads(kubectl("get", "pod", "-n", namespace, name, "-o", "json"))["status"]


def _await_phase(namespace, name, phase):
    until(lambda: _status(namespace, name).get("phase") == phase, pause=10)


def _save(name, *arguments):
    Path("/exchange", name).write_text(kubectl(*arguments))


def start():
    kubelet.start_runtime()
    kubelet.import_image("/exchange/image.tar")
    control_plane.start(evictionHard={"memory.available": f"{_THRESHOLD_MIB}Mi"})
    kubectl("create", "namespace", "shop")


def everything():
    start()
    truth = {"recorder": daemon_set()}
    for plant in (kill, debug, eviction, entry_point):
        truth[plant.__name__] = plant()
    return truth


def daemon_set():
    """Apply the manifest as it is, and return the name of its pod."""
    kubectl("apply", "-f", "/mnt/deploy/daemonset.yml")
    until(lambda: list(BUNDLES.glob(".segments/*.spool")))
    return kubectl("get", "pods", "-n", "hostforensics", "-o", "name").strip()


def _cut(name, since):
    """Fetch a bundle from the DaemonSet's pod, with all that has happened since a moment."""
    inside = "kubectl exec -n hostforensics daemonset/hostforensics --"
    bundle, seconds = f"{BUNDLES}/{name}.zip", int(time.monotonic() - since) + 20
    sh(f"{inside} hostforensics finish {BUNDLES} --last {seconds} -o {bundle}")
    sh(f"{inside} cat {bundle} > /exchange/{name}.zip")


def kill():
    grow = "while :; do {} & sleep 1; done".format(holding("worker", 12))
    _create("shop", "web", container("app", after("grow", grow), request=32, limit=64))
    _await_phase("shop", "web", "Running")
    since = time.monotonic()
    (GO / "grow").touch()
    _await_phase("shop", "web", "Failed")
    _save("web.txt", "describe", "pod", "-n", "shop", "web")
    _save("web.yaml", "get", "pod", "-n", "shop", "web", "-o", "yaml")
    save_log("web")
    _cut("kill", since)
    return sorted(each.name for each in BUNDLES.glob("hostforensics-*.zip"))


def debug():
    """Return what the line printed on standard error."""
    sh("cd /exchange; bash debug.sh 2> debug.log")
    return Path("/exchange/debug.log").read_text()


def eviction():
    """A pod within its request is larger than the one that goes."""
    _create("shop", "db", container("postgres", holding("postgres", 400), request=450))
    _await_phase("shop", "db", "Running")
    # It stops short of a kill, since the kubelet looks only every 10 s.
    floor = f"[ $(cat /go/available) -gt {_THRESHOLD_MIB - 80} ]"
    grow = f"while :; do {floor} && {{ {holding('render', 30)} & }}; sleep 2; done"
    _create("shop", "reports", container("pdf", after("available", grow), request=50))
    _await_phase("shop", "reports", "Running")
    since = time.monotonic()

    def is_evicted():
        used = sum(map(meminfo, ("AnonPages", "\nCached", "Buffers"))) - meminfo("Inactive(file)")
        (GO / "new").write_text(str((meminfo("MemTotal") - used) // MIB))
        (GO / "new").rename(GO / "available")
        return not any(Path("/sys/fs/cgroup").glob(f"kubepods.slice/*/*{uid}.slice"))

    uid = kubectl("get", "pod", "-n", "shop", "reports", "-o", "jsonpath={.metadata.uid}")
    uid = uid.replace("-", "_")
    until(is_evicted)
    _save("reports.txt", "describe", "pod", "-n", "shop", "reports")
    kubectl("delete", "pod", "-n", "shop", "db", "--wait=false")
    # The recorder asks the journal once a minute.
    time.sleep(65)
    _cut("eviction", since)


def entry_point():
    """The shipped pod, around a program that outgrows its limit."""
    shipped = "create", "-f", "/mnt/deploy/entry-point.yml", "--dry-run=client", "-o", "json"
    pod = json.loads(kubectl(*shipped))
    pod["spec"] |= {"restartPolicy": "OnFailure", "dnsPolicy": "Default"}
    pod["spec"]["containers"][0]["args"] = ["python3", "-c", _GROWER]
    kubectl("create", "-f", "-", input=json.dumps(pod))

    def killed_run():
        (status,) = _status("default", "recorded").get("containerStatuses", [{}])
        ends = (status.get(key, {}).get("terminated") for key in ("lastState", "state"))
        return next(filter(None, ends), None)

    first = until(killed_run, pause=10)
    _await_phase("default", "recorded", "Succeeded")
    second = _status("default", "recorded")["containerStatuses"][0]["state"]["terminated"]
    return {"first": first, "second": second, "log": kubectl("logs", "recorded")}
