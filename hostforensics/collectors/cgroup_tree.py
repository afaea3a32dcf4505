"""Where the memory controller's hierarchy is, and how its folders map to cgroup paths."""

import os
from typing import Literal, NamedTuple

from hostforensics.collectors.source import Source
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.procfs import mountinfo, pid_cgroup


class Tree(NamedTuple):
    """The memory controller's hierarchy.

    `folder` is a name under the root, and holds the cgroup whose path is `top`.
    """

    version: Literal["v1", "v2", "hybrid"]
    unified: bool
    folder: str
    top: str
    # Our cgroup namespace's root within the tree, if the tree is mounted from above that.
    namespace: str = ""

    def locate(self, path: str) -> str:
        """Return the tree's name for a path from /proc/PID/cgroup, such as `/../other`."""
        return os.path.normpath(self.namespace + path) if self.namespace else path


def find(source: Source) -> Tree | None:
    """Return the hierarchy that has the memory controller."""
    mounts = [
        mount._replace(point=mount.point[len(source.root) :])
        for mount in mountinfo.mounts(source.read("/proc/self/mountinfo") or b"")
        if mount.fstype in ("cgroup", "cgroup2") and mount.point.startswith(source.root + "/")
    ]
    usual = ["/sys/fs/cgroup/memory", "/sys/fs/cgroup", "/sys/fs/cgroup/unified"]
    tops = {mount.point: mount.root for mount in mounts}
    folders = list(dict.fromkeys([*usual, *tops]))
    has_v2 = any(source.exists(f"{folder}/cgroup.controllers") for folder in folders)
    for folder in folders:
        unified = b"memory" in (source.read(f"{folder}/cgroup.controllers") or b"").split()
        # A made-up tree may lack the list of controllers.
        unified |= folder == "/sys/fs/cgroup" and bool(source.glob(f"{folder}/*/memory.current"))
        if unified or source.exists(f"{folder}/memory.usage_in_bytes"):
            top = decode(os.fsencode(tops.get(folder, "/")))
            tree = Tree("v2" if unified else "hybrid" if has_v2 else "v1", unified, folder, top)
            return _from_above(source, tree) if top.startswith("/..") else tree
    source.miss(
        "cgroups",
        "no hierarchy with the memory controller is mounted",
        "Mount the host's /sys/fs/cgroup, and boot with cgroup_enable=memory if it is off.",
    )
    return None


def _from_above(source: Source, tree: Tree) -> Tree:
    """A container with the host's /sys mounted: find its own cgroup by looking for our pid."""
    own = (pid_cgroup.path(source.read("/proc/self/cgroup")) or "/").rstrip("/")
    depth = tree.top.count("/..") + own.count("/")
    for name in source.glob(f"{tree.folder}{'/*' * depth}/cgroup.procs"):
        if str(os.getpid()).encode() in (source.read(name) or b"").split():
            path = name[len(tree.folder) :].removesuffix("/cgroup.procs")
            return tree._replace(top="/", namespace=path.removesuffix(own))
    return tree._replace(top="/")
