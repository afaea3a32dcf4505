"""The one table of the setting that moves each limit, on each platform."""

import math
import re

from hostforensics.util.units import GIB, MIB

# `{size}` reads like 540M and `{lower}` like 540m, and `{mib}`, `{kib}` and `{count}` are bare
# numbers. What stands first between backticks is the line to paste, and an entry without any starts
# with its figure. The platform None stands for any other, or for one that the input does not show,
# so its words name nothing that might not be there.
SETTINGS: dict[tuple[str, str | None], str] = {
    ("cgroup", "kubernetes"): "`resources.limits.memory: {size}i`",
    ("cgroup", "docker"): "`docker run --memory={lower}`",
    ("cgroup", "podman"): "`podman run --memory={lower}`",
    ("cgroup", "nerdctl"): "`nerdctl run --memory={lower}`",
    ("cgroup", "container"): "{size} in the container's settings",
    ("cgroup", "lxc"): "`lxc.cgroup2.memory.max = {size}`",
    ("cgroup", "lxc-v1"): "`lxc.cgroup.memory.limit_in_bytes = {size}`",
    ("cgroup", "proxmox"): "`pct set {number} --memory {mib}`",
    ("cgroup", "slurm"): "`sbatch --mem={size}`",
    ("cgroup", "lambda"): "`MemorySize: {mib}`",
    ("cgroup", "nomad"): "`memory = {mib}`, or memory_max, in the task's resources block",
    ("cgroup", "systemd"): "`MemoryMax={size}`",
    ("cgroup", "systemd-run"): "`systemd-run --scope -p MemoryMax={size}`",
    ("cgroup", "cgroupfs"): "{size} in its memory.max, or memory.limit_in_bytes on cgroup v1",
    ("cgroup", None): "{size} on its container or cgroup",
    ("high", "systemd"): "`MemoryHigh={size}`",
    ("high", "kubernetes"): "`resources.limits.memory: {size}i`, from which it is derived",
    ("high", None): "{size} in its memory.high",
    ("tasks", "kubernetes"): "`podPidsLimit: {count}` in the kubelet's configuration",
    ("tasks", "docker"): "`docker run --pids-limit={count}`",
    ("tasks", "podman"): "`podman run --pids-limit={count}`",
    ("tasks", "systemd"): "`TasksMax={count}`",
    ("tasks", None): "{count} in its pids.max",
    ("shm", "docker"): "`docker run --shm-size={lower}`",
    ("shm", "podman"): "`podman run --shm-size={lower}`",
    ("shm", "kubernetes"): "`emptyDir: {{medium: Memory, sizeLimit: {size}i}}` for a volume there",
    ("shm", "emptyDir"): "`sizeLimit: {size}i`, under a memory limit of the pod that covers it too",
    ("shm", "container"): "{size} in the container's setting for /dev/shm",
    ("shm", None): "`size={size}` among the mount's options",
    ("mount", None): "size={size}",
    ("min", "systemd"): "MemoryMin=0",
    ("min", None): "0 in its memory.min",
    ("heap", "jvm"): "`-Xmx{lower}`",
    ("heap", "node"): "`--max-old-space-size={mib}`",
    ("heap", "spark-executor"): "`spark.executor.memory={lower}`",
    ("heap", "spark-driver"): "`spark-submit --driver-memory {lower}`",
    ("heap", "jvm-metaspace"): "`-XX:MaxMetaspaceSize={lower}`",
    ("heap", "jvm-direct"): "`-XX:MaxDirectMemorySize={lower}`",
    ("heap", "php"): "`memory_limit={size}`",
    ("heap", "redis"): "`maxmemory {lower}b`",
    ("heap", "flink-network"): "`taskmanager.memory.network.max: {lower}`, and the same for .min",
    ("heap", None): "{size}",
    ("address-space", None): "`ulimit -v unlimited`, or LimitAS= for a unit",
    ("data", None): "`ulimit -d unlimited`, or LimitDATA= for a unit",
    ("user-tasks", None): "`ulimit -u {count}`, or LimitNPROC= for a unit",
    ("mappings", None): "`sysctl vm.max_map_count={count}`",
    ("commit", None): "`sysctl vm.overcommit_kbytes={kib}`",
}


def written(count: int) -> str:
    """Return a size as limits are written, such as `540M` or `12G`."""
    return f"{math.ceil(count / MIB)}M" if count % GIB else f"{count // GIB}G"


def on(limit: str, name: str | None, count: int = 0, cgroup: str | None = None) -> str:
    """Return how a platform sets a limit to a size."""
    size, number = written(count), re.search(r"\d+", cgroup or "")
    text = SETTINGS.get((limit, name)) or SETTINGS[limit, None]
    units = {"mib": math.ceil(count / MIB), "kib": count >> 10, "count": count}
    return text.format(size=size, lower=size.lower(), number=number and number[0], **units)
