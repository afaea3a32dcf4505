"""The container, pod, job or unit that a cgroup's path names."""

import fnmatch
import functools
import re
from typing import NamedTuple

from hostforensics.records.workload import Qos, Workload

_ID = r"([0-9a-f]{12})[0-9a-f]{52}"
_UID = r"pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})"
# The first that matches wins, so the more specific come first.
_OWNERS = [
    (kind, re.compile(pattern, re.DOTALL))
    for kind, pattern in (
        ("container monitor", rf"(?:crio|libpod)-conmon-{_ID}"),
        ("container", rf"^.*[/:-]{_ID}(?:\.scope)?(?:/|$)"),
        ("container", r"/lxc(?:\.payload[./]|/)([^/]+)"),
        ("pod", _UID),
        ("Slurm job", r"slurm[^/]*/(?:.*/)?job_([^/]+)"),
        ("Slurm job", r"slurmstepd\.scope/(?!system)([^/]+)"),
        ("machine", r"/machine-([^/]+)\.scope"),
        ("unit", r"^(?:.*/)?([^/]+\.(?:service|scope))(?:/|$)"),
        ("slice", r"^.*/([^/]+\.slice)$"),
    )
]
_POD = re.compile(rf"(kubepods[-/](?:(burstable|besteffort)[-/])?)?{_UID}")
_WHOLE_ID = re.compile(r"(?<!conmon)[/:-]([0-9a-f]{64})(?=(?:\.scope)?(?:/|$))")
_QOS: dict[str | None, Qos] = {
    None: "Guaranteed",
    "burstable": "Burstable",
    "besteffort": "BestEffort",
}
# Where the kubelet mounts an emptyDir, and where containerd, CRI-O, Podman and Docker mount the
# /dev/shm of a pod or a container.
EMPTY_DIR = re.compile(r"/pods/([0-9a-f-]{32,36})/volumes/kubernetes\.io~empty-dir/([^/]+)$")
SHARED_SHM = re.compile(r"/([0-9a-f]{64})/(?:userdata/|mounts/)?shm$")
# PATH_MAX. Only a forged bundle has a longer one.
_LONGEST_PATH = 4096
_SYSTEMD_ESCAPE = re.compile(r"\\x([2-7][0-9a-f])")


class Owner(NamedTuple):
    """Who a cgroup belongs to.

    Container ids are cut to the twelve digits that `docker ps` shows.
    """

    kind: str
    name: str
    pod: str | None = None
    # The container around a unit, as in a system container.
    container: str | None = None
    qos: Qos | None = None

    def __str__(self) -> str:
        inside = f" of pod {self.pod}" if self.pod and self.kind != "pod" else ""
        inside = f" in container {self.container}" if self.container else inside
        return f"{self.kind} {self.name}{inside}" + (f" ({self.qos})" if self.qos else "")


class Ids(NamedTuple):
    """A pod's UID and a container's whole id."""

    pod: str | None
    container: str | None
    qos: Qos | None = None


@functools.lru_cache(maxsize=4096)
def ids(path: str) -> Ids:
    """Return the pod and the container that a cgroup lies in.

    The last pod counts, since a node may itself run in a pod. So does the first container below
    it, since a container may run others.
    """
    pods = list(_POD.finditer(path, 0, _LONGEST_PATH))
    containers = _WHOLE_ID.findall(path, pods[-1].end() if pods else 0, _LONGEST_PATH)
    if not pods:
        return Ids(None, containers[-1] if containers else None)
    top, qos, uid = pods[-1].groups()
    return Ids(uid.replace("_", "-"), next(iter(containers), None), _QOS[qos] if top else None)


def ids_of_mount(mount: str) -> Ids | None:
    """Return the pod of an emptyDir, or the container that a shared /dev/shm is named after."""
    if volume := EMPTY_DIR.search(mount):
        return Ids(volume[1], None)
    shm = SHARED_SHM.search(mount)
    return shm and Ids(None, shm[1])


def is_dev_shm(mount: str | None) -> bool:
    """Say whether a mount is some container's /dev/shm, as it or its host names that."""
    return mount == "/dev/shm" or bool(SHARED_SHM.search(mount or ""))


def pod_name(workload: Workload) -> str | None:
    """Return `namespace/pod`."""
    return workload.pod and "/".join(filter(None, (workload.namespace, workload.pod)))


def owner(path: str, workload: Workload | None = None) -> Owner:
    """Return the owner that a path names, with the workload's names in place of ids."""
    found = _owner(path)
    if workload is None:
        return found
    pod = pod_name(workload) or found.pod
    if not workload.container:
        name = pod if found.kind == "pod" and pod else found.name
        return found._replace(name=name, pod=pod, qos=workload.qos)
    if found.container:
        return found._replace(container=workload.container)
    return Owner("container", workload.container, pod, qos=workload.qos)


def _owner(path: str) -> Owner:
    """A path of no known shape names just a cgroup."""
    pod_uid = ids(path).pod
    for kind, pattern in _OWNERS:
        if match := pattern.search(path, 0, _LONGEST_PATH):
            name = _SYSTEMD_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), match[1])
            rest = "/" + path[match.end() : _LONGEST_PATH].lstrip("/")
            inner = (
                _owner(rest) if kind == "container" and "lxc" not in rest else Owner("cgroup", "")
            )
            if inner.kind not in ("cgroup", "slice") and inner.name != "init.scope":
                return inner._replace(container=None if inner.pod else name)
            return Owner(kind, pod_uid if kind == "pod" and pod_uid else name, pod_uid)
    return Owner("cgroup", path)


def platform(path: str | None) -> str | None:
    """Return what manages a cgroup's limit, by its innermost owner. None if the path cannot say."""
    if path in (None, "/") or not path:
        return None
    named = owner(path)
    if named.kind == "pod" or (named.pod and named.kind == "container"):
        return "kubernetes"
    if "kubepods" in path.rpartition("/")[2]:
        return "kubelet"
    if re.search(r"/nomad(?:\.slice)?/", path) and named.kind != "container":
        return "nomad"
    if named.kind == "container" and not path.endswith(".slice"):
        if not re.search(_ID, path):
            # Proxmox numbers its containers from 100, and writes LXC's keys itself.
            if re.match(r"/lxc/\d{3,}(/|$)", path):
                return "proxmox"
            return "lxc-v1" if "/lxc/" in path else "lxc"
        runtimes = re.findall("docker|libpod|nerdctl", path)
        return runtimes[-1].replace("libpod", "podman") if runtimes else "container"
    return {"Slurm job": "slurm", "cgroup": "cgroupfs"}.get(named.kind, "systemd")


def is_within(path: str, ancestor: str) -> bool:
    """Say whether `path` is `ancestor` or lies below it."""
    return path == ancestor or path.startswith(ancestor.rstrip("/") + "/")


def matches_glob(globs: list[str], path: str) -> bool:
    """Say whether a glob names this cgroup or one above it, by its path or by its last part."""
    while path not in ("", "/"):
        parent, _, name = path.rpartition("/")
        for glob in globs:
            pattern = glob.removeprefix("/sys/fs/cgroup").rstrip("/")
            if any(fnmatch.fnmatchcase(each, pattern) for each in (path, path[1:], name)):
                return True
        path = parent
    return False
