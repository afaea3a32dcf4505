"""pids.max, the limit on a cgroup's processes and threads."""

import os
from collections.abc import Iterable, Iterator

from hostforensics.collectors.source import Source
from hostforensics.parsers import counters
from hostforensics.parsers.procfs import mountinfo, pid_cgroup
from hostforensics.records.refusals import LimitUse


class PidsController:
    """Made before the job starts, so that earlier refusals are not taken for the job's."""

    def __init__(self, source: Source) -> None:
        self._source = source
        mounts = [
            mount
            for mount in mountinfo.mounts(source.read("/proc/self/mountinfo") or b"")
            if mount.point.startswith(source.root + "/")
        ]
        v1 = [each for each in mounts if each.fstype == "cgroup" and "pids" in each.options]
        mount = next(iter(v1 or [each for each in mounts if each.fstype == "cgroup2"]), None)
        self._folder = mount.point[len(source.root) :] if mount else None
        self._top = mount.root.rstrip("/") if mount else ""
        self._earlier: dict[str, int] = {}
        if self._folder:
            top = source.path(self._folder)
            paths = (self._top + folder[len(top) :] for folder, _, _ in os.walk(top))
            self._earlier = {path: self._events(path) for path in paths}

    def cgroup_of(self, pid: int) -> str | None:
        """Return a process's cgroup in the hierarchy that has this controller."""
        return pid_cgroup.path(self._source.read(f"/proc/{pid}/cgroup"), b"pids")

    def read(self, t: float, cgroups: Iterable[str]) -> Iterator[LimitUse]:
        """Yield, for each cgroup, the limit on or above it that has the least room."""
        for cgroup in cgroups if self._folder else ():
            parts = cgroup.rstrip("/").split("/")
            paths = ["/".join(parts[:depth]) for depth in range(len(parts), 0, -1)]
            found = [
                LimitUse(t, "cgroup-tasks", allowed, used, cgroup=path or "/")
                for path in paths
                if (allowed := counters.number(self._read(path, "pids.max")))
                and (used := counters.number(self._read(path, "pids.current"))) is not None
            ]
            if found:
                tightest = min(found, key=lambda each: each.allowed - (each.used or 0))
                # Older kernels count a refusal where the fork was, and newer ones at the limit.
                tightest.refusals = max(
                    0, *(self._events(path) - self._earlier.get(path, 0) for path in paths)
                )
                yield tightest

    def _events(self, path: str) -> int:
        return counters.pairs(self._read(path, "pids.events") or b"").get("max", 0)

    def _read(self, path: str, name: str) -> bytes | None:
        if not f"{path}/".startswith(f"{self._top}/"):
            return None  # It is above the part of the hierarchy that is mounted.
        return self._source.read(f"{self._folder}{path[len(self._top) :]}/{name}")
