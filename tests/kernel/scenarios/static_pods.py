"""Incidents in the static pods of a real kubelet. Each one is recorded into a bundle of its name."""

import contextlib
import socket
import time
from pathlib import Path

from scenarios import kubelet
from scenarios.kubelet import GO, after, container, ended, holding, run_pod, running, until
from scenarios.plant import Collect, end, hog, meminfo


@contextlib.contextmanager
def _recorded(name, linger=3):
    recorder = Collect(name)
    time.sleep(4)
    yield
    time.sleep(linger)
    recorder.finish()


def _kills():
    return int(Path("/proc/vmstat").read_text().split("oom_kill ")[1].split()[0])


def _start():
    kubelet.start_runtime()
    # That leaves the pods about 650 MiB.
    kubelet.start_kubelet(systemReserved={"memory": "300Mi"})


def container_kill():
    _start()
    grow = "i=0; while [ $((i += 1)) -lt 20 ]; do {} & sleep 1; done".format(holding("worker", 12))
    run_pod(
        "shop", "web",
        container("app", after("grow", grow), request=32, limit=64),
        container("logs", "sleep inf", request=8, limit=32),
    )  # fmt: skip
    until(lambda: running("web", "app") and running("web", "logs"))
    with _recorded("container"):
        (GO / "grow").touch()
        until(lambda: ended("web", "app"))


def other_incidents():
    _start()
    for plant in (_empty_dir, _probe, _shortages):
        plant()


def _empty_dir():
    """The first run fills most of the pod's limit and exits. The next one has no room to start."""
    fill = "for i in 1 2 3 4 5 6; do dd if=/dev/zero of=/cache/$i bs=1M count=10; sleep 1; done"
    script = f"if [ -e /cache/1 ]; then sleep 3; {holding('loader', 40)}; fi; {after('fill', fill)}"
    app = container("etl", script, request=80, limit=80)
    app["volumeMounts"].append({"name": "scratch", "mountPath": "/cache"})
    volume = {"name": "scratch", "emptyDir": {"medium": "Memory", "sizeLimit": "56Mi"}}
    run_pod("data", "import", app, volumes=[volume], restartPolicy="Always")
    until(lambda: running("import", "etl"))
    with _recorded("empty-dir"):
        before = _kills()
        (GO / "fill").touch()
        until(lambda: _kills() > before)
    kubelet.remove_pod("import")


def _probe():
    server = socket.create_server(("127.0.0.1", 8080))
    probe = {"tcpSocket": {"host": "127.0.0.1", "port": 8080}, "failureThreshold": 1}
    probe |= {"periodSeconds": 5, "timeoutSeconds": 60}
    app = container("api", "sleep inf", request=16, limit=64, livenessProbe=probe)
    run_pod("shop", "search", app)
    until(lambda: running("search", "api"))
    # The recorder asks the journal at least once a minute.
    with _recorded("probe", linger=70):
        server.close()
        until(lambda: ended("search", "api"))
    kubelet.remove_pod("search")


def _shortages():
    """First the node runs out, through a process outside the pods; and then the pods' share."""
    run_pod(
        "shop", "checkout",
        container("app", holding("java", 330), request=400),
        container("proxy", holding("envoy", 40), request=4),
    )  # fmt: skip
    grow = "while :; do {} & sleep 1; done".format(holding("indexer", 30))
    run_pod("batch", "reindex", container("job", after("reindex", grow), request=20))
    until(lambda: running("checkout", "proxy") and running("reindex", "job"))
    until(lambda: meminfo("AnonPages") > 450 << 20)
    time.sleep(10)
    with _recorded("sidecar"):
        before, hogs = _kills(), []
        while _kills() == before:
            hogs.append(hog("backup", 16, adj=-900))
            time.sleep(0.3)
        end(hogs)
    with _recorded("kubepods"):
        (GO / "reindex").touch()
        until(lambda: ended("reindex", "job"))
