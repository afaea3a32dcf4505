"""The image, in the pods of the shipped manifests. A kubelet by itself runs them as static pods.

The test leaves the image in /exchange, and each pod's spec as JSON.
"""

import json
import shutil
import time
from pathlib import Path

from scenarios import kubelet
from scenarios.kubelet import after, container, holding, run_manifest, run_pod, status, until

BUNDLES = Path("/var/lib/hostforensics")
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


def _run(name, spec):
    metadata = {"name": name, "namespace": "default"}
    run_manifest({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def _spec(name):
    return json.loads(Path(f"/exchange/{name}.json").read_text())


def both():
    kubelet.start_runtime()
    kubelet.import_image("/exchange/image.tar")
    kubelet.start_kubelet()
    daemon_set()
    return entry_point()


def daemon_set():
    """The recorder in its pod seals a kill in another pod by itself."""
    _run("recorder", _spec("daemonset"))
    grow = "while :; do {} & sleep 1; done".format(holding("worker", 12))
    run_pod("shop", "web", container("app", after("grow", grow), request=32, limit=64))
    until(lambda: list(BUNDLES.glob(".segments/*.spool")) and kubelet.running("web", "app"))
    time.sleep(10)
    (kubelet.GO / "grow").touch()
    bundle = until(lambda: next(BUNDLES.glob("*-oom-kill.zip"), None))
    shutil.copy(bundle, "/exchange/incident.zip")
    kubelet.remove_pod("recorder")


def entry_point():
    """Return how both runs of a program ended, the first of which outgrows its limit."""
    spec = _spec("entry-point") | {"restartPolicy": "OnFailure"}
    spec["containers"][0]["args"] = ["python3", "-c", _GROWER]
    _run("recorded", spec)

    def second():
        found = status("recorded", "app")
        return found.get("restartCount") and found["state"].get("terminated")

    truth = {"second": until(second)}
    # A kubelet by itself soon forgets a dead container, but keeps its message's file.
    files = Path("/var/lib/kubelet/pods").glob("*/containers/app/*")
    truth["messages"] = "".join(each.read_text() for each in files)
    (log,) = Path("/var/log/pods").glob("default_recorded-*/app/1.log")
    lines = [line.split(" ", 3)[3] for line in log.read_text().splitlines()]
    return truth | {"log": " ".join(" ".join(lines).split())}
