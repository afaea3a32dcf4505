"""A Kubernetes node in a guest that runs systemd: containerd, a kubelet, and static pods."""

import json
import os
import subprocess
import time
import urllib.request
from pathlib import Path

from scenarios.plant import sh

BUSYBOX = "localhost/busybox:test"
NODE, ADDRESS = "guesthost", "192.0.2.1"
MANIFESTS, GO = Path("/etc/kubernetes/manifests"), Path("/run/go")

_CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs"]
root = "/kept/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = true }}
"""
# The guest has no network. This plugin gives each pod an address that leads nowhere.
_NETWORK_PLUGIN = """#!/bin/sh
echo '{"cniVersion": "0.3.1", "interfaces": [{"name": "eth0", "sandbox": "pod"}],
"ips": [{"version": "4", "address": "192.0.2.9/24", "interface": 0}]}'
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "staticPodPath": str(MANIFESTS),
    "cgroupDriver": "systemd",
    "address": "127.0.0.1",
    "readOnlyPort": 10255,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "makeIPTablesUtilChains": False,
    "imageGCHighThresholdPercent": 100,
    "evictionPressureTransitionPeriod": "1s",
    "runtimeRequestTimeout": "10m",
}


def write(path, text, mode=0o644):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(mode)


def until(condition, seconds=900, pause=2):
    """Return the first true value of a function."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            sh("journalctl -n 400 > /exchange/journal.log")
            raise TimeoutError
        time.sleep(pause)
    return found


def service(name, *arguments):
    command = ["systemd-run", "--quiet", "--no-block", f"--unit={name}", "-p", "Delegate=yes"]
    command += ["-p", "OOMScoreAdjust=-999", "-p", "OOMPolicy=continue", "-p", "KillMode=process"]
    command += ["-p", "DefaultDependencies=no", "-E", f"PATH={os.environ['PATH']}"]
    # On a starved machine, the API server can miss its own deadline for starting.
    command += ["-p", "Restart=on-failure"]
    subprocess.run([*command, f"/kept/bin/{name}", *arguments], check=True)


def start_runtime():
    os.environ["PATH"] += ":/kept/bin"
    sh("systemctl stop hostforensics; rm -rf /var/lib/hostforensics/.segments")
    sh("modprobe overlay; mount --make-rshared /")
    sh(f"busybox ip address add {ADDRESS}/32 dev lo")
    write("/etc/hosts", f"127.0.0.1 localhost {NODE}\n")
    write("/etc/containerd/config.toml", _CONTAINERD)
    for name in ("loopback", "nowhere"):
        write(f"/opt/cni/bin/{name}", _NETWORK_PLUGIN, 0o755)
    write("/etc/cni/net.d/pods.conf", '{"cniVersion": "0.3.1", "name": "pods", "type": "nowhere"}')
    service("containerd")
    until(Path("/run/containerd/containerd.sock").exists)
    import_image("/kept/busybox.tar")


def import_image(archive):
    sh(f"ctr --timeout 10m --namespace k8s.io images import {archive}")


def start_kubelet(*arguments, **settings):
    MANIFESTS.mkdir(parents=True, exist_ok=True)
    GO.mkdir()
    write("/etc/kubernetes/kubelet.json", json.dumps(_KUBELET | settings))
    config = "--config=/etc/kubernetes/kubelet.json"
    service("kubelet", config, f"--node-ip={ADDRESS}", "--v=2", *arguments)


def holding(name, size):
    """Return a shell command for a process of that name, which keeps that much until it dies."""
    return f"(ln -sf /bin/busybox /{name}; exec -a dd /{name} if=/dev/zero bs={size}M) | sleep inf"


def after(signal, script):
    """Return a script that waits until the scenario makes a file in GO."""
    return f"until [ -e /go/{signal} ]; do sleep 1; done; {script}"


def container(name, script, request=None, limit=None, **more):
    """Return a container that runs a shell script. Sizes are in MiB."""
    sizes = {"requests": request, "limits": limit}
    return {
        "name": name,
        "image": BUSYBOX,
        "command": ["sh", "-c", script.replace("$(", "$$(")],
        "resources": {key: {"memory": f"{size}Mi"} for key, size in sizes.items() if size},
        "volumeMounts": [{"name": "go", "mountPath": "/go"}],
        **more,
    }


def pod(namespace, name, *containers, volumes=(), **spec):
    """Return a pod's manifest."""
    volumes = [{"name": "go", "hostPath": {"path": str(GO)}}, *volumes]
    spec = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, **spec}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"containers": containers, "volumes": volumes, "dnsPolicy": "Default", **spec},
    }


def run_manifest(manifest):
    """Start a static pod. The kubelet adds the node's name to its own."""
    write("/etc/kubernetes/new.json", json.dumps(manifest))
    os.rename("/etc/kubernetes/new.json", MANIFESTS / f"{manifest['metadata']['name']}.json")


def run_pod(namespace, name, *containers, **spec):
    run_manifest(pod(namespace, name, *containers, **spec))


def remove_pod(name):
    (MANIFESTS / f"{name}.json").unlink()
    until(lambda: not status(name, None))


def status(pod_name, container_name):
    """Return a static pod's container as the kubelet has it. None stands for any of the pod's."""
    try:
        with urllib.request.urlopen("http://127.0.0.1:10255/pods", timeout=60) as answer:
            pods = json.load(answer)["items"] or []
    except OSError:
        return {}
    found = (
        each
        for its in pods
        if its["metadata"]["name"] == f"{pod_name}-{NODE}"
        for each in its["status"].get("containerStatuses", [])
        if container_name in (None, each["name"])
    )
    return next(found, {})


def running(pod_name, container_name):
    return "running" in status(pod_name, container_name).get("state", {})


def ended(pod_name, container_name):
    return "terminated" in status(pod_name, container_name).get("state", {})
