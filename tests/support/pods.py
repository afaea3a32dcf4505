"""Made-up pods: as a node's files, as a recording's names, and as kubectl prints them."""

import dataclasses
import datetime
import hashlib
import json
import uuid

import yaml

from hostforensics.records.workload import Workload, WorkloadNames
from tests.support.run import MIB

# The path of a pod, and after the bar what a container adds to it.
LAYOUTS = {
    "systemd": "/kubepods.slice{slice}/kubepods{dash}-pod{under}.slice|/cri-containerd-{id}.scope",
    "cri-o": "/kubepods.slice{slice}/kubepods{dash}-pod{under}.slice|/crio-{id}.scope/container",
    "cgroupfs": "/kubepods{slash}/pod{uid}|/{id}",
    "mismatched": "/system.slice/containerd.service/kubepods{dash}-pod{under}.slice|:cri-containerd:{id}",
    "kind": "/system.slice/docker-" + "d" * 64 + ".scope/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods{dash}-pod{under}.slice|/cri-containerd-{id}.scope",
    "own root": "/pods.slice/pods-kubepods.slice/pods-kubepods{dash}-pod{under}.slice|/crio-{id}.scope",
}  # fmt: skip


def _digits(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@dataclasses.dataclass
class Pod:
    """`containers` has each one's request and limit in MiB, either of which may be None."""

    namespace: str
    name: str
    containers: dict
    qos: str = "Burstable"
    layout: str = "systemd"
    is_static: bool = False

    @property
    def uid(self):
        digits = _digits(self.namespace, self.name)[:32]
        return digits if self.is_static else str(uuid.UUID(digits))

    def id(self, container, run=0):
        return _digits(self.uid, container, run)

    def path(self, container=None, run=0):
        level = self.qos.lower() * (self.qos != "Guaranteed")
        pod, below = LAYOUTS[self.layout].split("|")
        return (pod + below * bool(container)).format(
            slice=level and f"/kubepods-{level}.slice",
            dash=level and f"-{level}",
            slash=level and f"/{level}",
            uid=self.uid,
            under=self.uid.replace("-", "_"),
            id=self.id(container, run),
        )

    def workload(self, container=None):
        return Workload(self.namespace, self.name, container, self.qos)

    def score(self, container, node_mib):
        """Return the oom_score_adj that the kubelet gives a container."""
        burstable = min(1000 - 1000 * (self.containers[container][0] or 0) // node_mib, 999)
        return {"Guaranteed": -997, "BestEffort": 1000}.get(self.qos, burstable)

    def empty_dir(self, name):
        return f"/var/lib/kubelet/pods/{self.uid}/volumes/kubernetes.io~empty-dir/{name}"

    def write_names(self, tree):
        folder = f"/var/log/pods/{self.namespace}_{self.name}_{self.uid}"
        for each in self.containers:
            tree.write(f"{folder}/{each}/0.log", "a secret in its log")
            link = f"{self.name}_{self.namespace}_{each}-{self.id(each)}"[:251]
            tree.link(f"var/log/containers/{link}.log", f"{folder}/{each}/0.log")

    def names(self, t=0, run=0):
        return [
            WorkloadNames(t, self.uid, self.namespace, self.name),
            *(
                WorkloadNames(t, self.id(each, run), self.namespace, self.name, each, run)
                for each in self.containers
            ),
        ]

    def printed(self, form, ended=None, reason="OOMKilled", at=0, is_running_again=False):
        """Return kubectl's output, in which the first run of the container `ended` has ended."""
        when = datetime.datetime.fromtimestamp(at, datetime.timezone.utc)
        if form == "describe":
            return self._described(ended, reason, when, is_running_again)
        document = self._document(ended, reason, when, is_running_again)
        return {
            "yaml": yaml.safe_dump(document),
            "json": json.dumps(document, indent=4, sort_keys=True),
            "one line": json.dumps(document),
            "list": yaml.safe_dump({"apiVersion": "v1", "items": [document], "kind": "List"}),
        }[form]

    def _sizes(self, container):
        sizes = zip(("requests", "limits"), self.containers[container], strict=True)
        return {key: {"memory": f"{mib}Mi"} for key, mib in sorted(sizes) if mib}

    def _described(self, ended, reason, when, is_running_again):
        text = f"Name:         {self.name}\nNamespace:    {self.namespace}\n"
        text += "Node:         worker-7/192.0.2.4\nStatus:       Running\nContainers:\n"
        for each in self.containers:
            is_waiting = each == ended and not is_running_again
            run = int(each == ended and is_running_again)
            text += f"  {each}:\n    Container ID:  containerd://{self.id(each, run)}\n"
            text += "    Image:         registry.invalid/app:1\n"
            text += f"    State:         {'Waiting' if is_waiting else 'Running'}\n"
            if each == ended:
                text += f"    Last State:    Terminated\n      Reason:      {reason}\n"
                text += f"      Exit Code:   137\n      Finished:    {when:%a, %d %b %Y %T %z}\n"
            text += f"    Restart Count: {int(each == ended)}\n"
            for key, size in self._sizes(each).items():
                text += f"    {key.title()}:\n      cpu:     1\n      memory:  {size['memory']}\n"
            text += "    Environment:\n      memory:  7Gi\n      TOKEN:   hunter2\n"
        return text + f"QoS Class:    {self.qos}\nEvents:       <none>\n"

    def _document(self, ended, reason, when, is_running_again):
        specs, statuses = [], []
        for each in self.containers:
            environment = [{"name": "TOKEN", "value": "hunter2"}]
            specs.append({"env": environment, "name": each, "resources": self._sizes(each)})
            run = int(each == ended and is_running_again)
            status = {"containerID": f"containerd://{self.id(each, run)}", "lastState": {}}
            if each == ended:
                end = {"containerID": f"containerd://{self.id(each)}", "exitCode": 137}
                end |= {"finishedAt": f"{when:%FT%TZ}", "reason": reason}
                status["lastState"] = {"terminated": end}
            statuses.append(status | {"name": each, "ready": False, "state": {}})
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": self.name, "namespace": self.namespace, "uid": self.uid},
            "spec": {"containers": specs, "nodeName": "worker-7", "restartPolicy": "Always"},
            "status": {"containerStatuses": statuses, "qosClass": self.qos},
        }


def write_cgroup(tree, path, mib, limit=None, version="v2", active=0, inactive=0):
    """Write a cgroup with `mib` of anonymous memory, and with cache on either list."""
    anon, file = mib * MIB, (active + inactive) * MIB
    lists = {"active_file": active * MIB, "inactive_file": inactive * MIB, "shmem": 0}
    if version == "v2":
        tree.write("sys/fs/cgroup/cgroup.controllers", "memory\n")
        files = {"current": anon + file, "max": limit * MIB if limit else "max"}
        stat, top = {"anon": anon, "file": file, **lists}, "sys/fs/cgroup"
    else:
        top = "sys/fs/cgroup/memory"
        tree.write(f"{top}/memory.usage_in_bytes", 0).write(f"{top}/release_agent", "")
        files = {"usage_in_bytes": anon + file, "limit_in_bytes": limit * MIB if limit else 2**63}
        stat = {f"total_{key}": n for key, n in {"rss": anon, "cache": file, **lists}.items()}
    files["stat"] = "".join(f"{key} {value}\n" for key, value in stat.items())
    for name, value in files.items():
        tree.write(f"{top}{path}/memory.{name}", value)
