"""The costly scan. Its parts are ordered from safe to risky, and each is sent when it is done."""

import time
from collections.abc import Iterator

from hostforensics.collectors import address_space, descriptors, kernel_holders, process_details
from hostforensics.collectors.source import Source
from hostforensics.collectors.tmpfs import Tmpfs
from hostforensics.parsers.procfs.pid_status import Status
from hostforensics.records.stream import Observation

# The scan stops by itself after this long, and reports what it covered.
SCAN_SECONDS = 3.0


class Scanner:
    """Answers a request for `tmpfs` or `processes` alone, for `heaps PID...`, or for `all`."""

    def __init__(self, source: Source, cgroup_folder: str | None) -> None:
        self._source, self._cgroup_folder = source, cgroup_folder
        self._tmpfs = Tmpfs(source)

    def __call__(self, request: str, t: float) -> Iterator[Observation]:
        if request == "tmpfs":
            yield self._tmpfs.read(t)
            return
        start = time.monotonic()
        if request.startswith("heaps "):
            pids = list(map(int, request.split()[1:]))
            found = address_space.scan(self._source, t, pids, start + SCAN_SECONDS)
            found.processes = [each for each in found.processes if each.heap]
            yield from [found] * bool(found.processes)
            return
        if request == "processes":
            processes = process_details.statuses(self._source)
            yield from self._details(t, processes, start + SCAN_SECONDS)
            return
        yield kernel_holders.read(self._source, t, self._cgroup_folder)
        self._tmpfs.find_namespaces()
        yield self._tmpfs.read(t)
        processes = process_details.statuses(self._source)
        walk = descriptors.Walk(self._source, self._tmpfs, start + SCAN_SECONDS * 2 / 3)
        yield walk.read(t, processes)
        yield from self._details(t, processes, start + SCAN_SECONDS)

    def _details(
        self, t: float, processes: dict[int, Status], deadline: float
    ) -> Iterator[Observation]:
        yield process_details.read(self._source, t, processes, deadline)
        pids = address_space.chosen(
            (pid, each.name, each.rss_bytes or 0) for pid, each in processes.items()
        )
        if (found := address_space.scan(self._source, t, pids, deadline)).processes:
            yield found
