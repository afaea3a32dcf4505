"""Kinds of process that are told by their names, and the signs of an orphan."""

import re
from collections.abc import Iterable

from hostforensics.parsers.cgroup_path import owner

RECORDER, ANALYST = "hostforensics", "hf-analyst"
# For a recording or a log, which may be an older release's. A live recorder knows its own pids.
OURS = frozenset(
    {
        RECORDER,
        ANALYST,
        "hf-scan",
        "hf-log",
        "hf-past",
        "hf-names",
        "hf-limits",
        "hf-nvml",
        "hf-drm",
        "hf-vgpu",
        "hf-gate",
        "hf-tests",
        "hf-watch",
        "hf-seal",
        "hf-why",
        "hf-hook",
    }
)
# Programs that keep a GPU open on purpose. These are prefixes: the kernel cuts names at 15 bytes.
GPU_DAEMONS = (
    "nvidia-persiste", "nvidia-cuda-mps", "nv-hostengine", "nv-fabricmanage", "nvidia-powerd",
    "nvidia-gridd", "nvidia-imex", "nvidia-smi", "nvidia-device-p", "dcgm", "Xorg", "Xwayland",
    "gnome-shell", "kwin", "nvtop", "nvitop", "vGPUmonitor", *OURS,
)  # fmt: skip
# Programs that only ask a daemon to run the work.
CLIENTS = frozenset({
    "docker", "docker-compose", "podman", "podman-remote", "nerdctl", "ctr", "crictl", "kubectl",
    "lxc", "incus", "machinectl", "srun", "sbatch",
})  # fmt: skip
# Node 24 and later rename their main thread, and the kernel shows that name for the process.
NODE_NAMES = ("node", "nodejs", "MainThread", "node-MainThread")
# The executable or the library of a CPython.
PYTHON_FILE = re.compile(r"(?:lib)?python\d\.\d")
# How a compiler's pseudonym starts.
PRIVATE_COMPILER = "build-"
_ADOPTERS = ("systemd", "init", "tini", "dumb-init", "docker-init", "catatonit", "conmon")
_COMPILERS = frozenset({
    "cc1", "cc1plus", "cc", "c++", "gcc", "g++", "clang", "clang++", "f951", "as", "ld", "ld.bfd",
    "ld.gold", "ld.lld", "lld", "rust-lld", "mold", "collect2", "lto1", "lto1-ltrans", "rustc",
    "compile", "link", "javac", "nvcc", "cicc", "ptxas", "swiftc", "ghc", "zig",
})  # fmt: skip


def is_compiler(name: str) -> bool:
    """Say whether a name is that of a compiler or a linker, with or without a version."""
    plain = name.rstrip("0123456789").removesuffix("-")
    return (
        name in _COMPILERS
        or plain in _COMPILERS
        or bool(re.fullmatch(PRIVATE_COMPILER + "[0-9a-f]{8}", name))
    )


def is_infrastructure(name: str) -> bool:
    """Say whether a verdict turns on this name, which every host of its kind has."""
    return name in CLIENTS or name in (*GPU_DAEMONS, *_ADOPTERS, "containerd-shim", "timeout")


def gpu_daemon_prefix(name: str) -> str | None:
    """Return the beginning by which a name counts as that of one of `GPU_DAEMONS`."""
    return next((prefix for prefix in GPU_DAEMONS if name.startswith(prefix)), None)


def adopts(name: str | None) -> bool:
    """Say whether a program is one that takes in orphans."""
    return name in _ADOPTERS or (name or "").startswith("containerd-shim")


def looks_orphaned(
    ppid: int | None, parent: str | None, cgroup: str | None, elders: Iterable[str]
) -> bool:
    """Init adopts orphans, but also starts services. `elders` are older processes in the cgroup."""
    if ppid != 1 and not adopts(parent):
        return False
    named = owner(cgroup or "/")
    if named.kind == "container" or named.name.endswith(".service"):
        # The first process of a service or of a container was started on purpose.
        return not all(map(adopts, elders))
    return True
