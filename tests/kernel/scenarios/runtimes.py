"""The runtimes of the machine outside, for a guest that was booted with `runtimes=True`."""

from pathlib import Path

from scenarios.plant import sh

_SHARE = "busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=loose,ro"


def mount():
    """Make java, node, go and gcc runnable. The guest's own files win over those outside."""
    sh(f"mkdir /outside; {_SHARE} usr /outside; modprobe overlay")
    sh("busybox mount -t overlay -o lowerdir=/usr:/outside none /usr")
    # The other shares are the folders in /etc that /usr has links to.
    for file in Path("/sys/bus/virtio/devices").glob("*/mount_tag"):
        if (tag := file.read_text().strip("\0\n")) not in ("work", "usr"):
            sh(f"mkdir -p /etc/{tag}; {_SHARE} {tag} /etc/{tag}")
