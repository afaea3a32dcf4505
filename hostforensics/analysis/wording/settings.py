"""The one table of the setting that moves each limit, on each platform."""

import math
from typing import Literal

from hostforensics.parsers.cgroup_path import platform
from hostforensics.records.report.verdict import RanOut
from hostforensics.util.units import MIB

# `high` is a cgroup's memory.high.
Limit = RanOut | Literal["high"]

# `{size}` reads like 540M and `{lower}` like 540m. The platform None stands for any other, or for
# one that the input does not show, so its words name nothing that might not be there.
SETTINGS: dict[tuple[Limit, str | None], str] = {
    ("cgroup", "kubernetes"): (
        "resources.limits.memory: {size}i and resources.requests.memory: {size}i"
    ),
    ("cgroup", "kubelet"): (
        "the kubelet sets this one to the node's allocatable memory: lower kubeReserved or"
        " systemReserved, or give the pods limits that fit the node"
    ),
    ("cgroup", "docker"): "`docker run --memory={lower}`",
    ("cgroup", "podman"): "`podman run --memory={lower}`",
    ("cgroup", "nerdctl"): "`nerdctl run --memory={lower}`",
    ("cgroup", "container"): "{size} as the container's memory limit",
    ("cgroup", "lxc"): "lxc.cgroup2.memory.max = {size}",
    ("cgroup", "lxc-v1"): "lxc.cgroup.memory.limit_in_bytes = {size}",
    ("cgroup", "slurm"): "`sbatch --mem={size}`",
    ("cgroup", "nomad"): "memory = {mib}, or memory_max, in the task's resources block",
    ("cgroup", "systemd"): "MemoryMax={size}",
    ("cgroup", "systemd-run"): "`systemd-run --scope -p MemoryMax={size}`",
    ("cgroup", "cgroupfs"): "{size} in its memory.max, or memory.limit_in_bytes on cgroup v1",
    ("cgroup", None): "{size} as the memory limit of its container or cgroup",
    ("high", "systemd"): "MemoryHigh={size}",
    ("high", "kubernetes"): "the kubelet derives it from resources.limits.memory: {size}i",
    ("high", None): "{size} in its memory.high",
    ("tasks", "kubernetes"): "podPidsLimit: {count} in the kubelet's configuration",
    ("tasks", "docker"): "`docker run --pids-limit={count}`",
    ("tasks", "podman"): "`podman run --pids-limit={count}`",
    ("tasks", "systemd"): "TasksMax={count}",
    ("tasks", None): "{count} in its pids.max",
    ("shm", "docker"): "`docker run --shm-size={lower}`",
    ("shm", "podman"): "`podman run --shm-size={lower}`",
    ("shm", "kubernetes"): "an emptyDir there with medium: Memory and sizeLimit: {size}i",
    ("shm", "emptyDir"): "sizeLimit: {size}i, under a memory limit of the pod that covers it too",
    ("shm", "container"): "{size} as the container's size of /dev/shm",
    ("shm", None): "the mount's option size={size}",
    # For a heap, the kind of the runtime's message stands in the platform's place.
    ("heap", "jvm-heap"): "-Xmx{lower}",
    ("heap", "node-heap"): "--max-old-space-size={mib}",
    ("commit", None): "vm.overcommit_ratio or vm.overcommit_kbytes",
}


def written(count: float, round_up: bool = False) -> str:
    """Return a size as limits are written, such as `540M` or `12G`, to two digits."""
    mib = max(count / MIB, 1)
    value, unit = (mib / 1024, "G") if mib >= 10240 else (mib, "M")
    step = 10 ** max(int(math.log10(value)) - 1, 0)
    return f"{(math.ceil if round_up else math.floor)(value / step) * step}{unit}"


def on(limit: Limit, name: str | None, count: float = 0, round_up: bool = True) -> str:
    """Return how a platform sets a limit to a size."""
    size = written(count, round_up)
    mib = int(size[:-1]) * (1024 if size.endswith("G") else 1)
    text = SETTINGS.get((limit, name)) or SETTINGS[limit, None]
    return text.format(size=size, lower=size.lower(), mib=mib, count=int(count))


def of(limit: Limit, cgroup: str | None, count: float, round_up: bool = True) -> str:
    """Return how the owner of a cgroup sets a limit to a size."""
    return on(limit, platform(cgroup), count, round_up)
