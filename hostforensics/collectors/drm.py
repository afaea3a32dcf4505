"""AMD and Intel GPUs: totals from sysfs, processes from fdinfo.

Driver code runs, so helper only.
"""

import os
import re
import time
from collections.abc import Iterator

from hostforensics.collectors.source import RUN_AS_ROOT, Source
from hostforensics.parsers import drm_fdinfo
from hostforensics.parsers.decoding import decode
from hostforensics.records.gpu import Gpu, GpuPoll, GpuProcess

_DRIVERS = ("amdgpu", "i915", "xe")
# Looking at every descriptor is costly, so between searches only known clients are read.
_SEARCH_EVERY_SECONDS = 10
_SEARCH_SECONDS = 2


def cards(source: Source) -> dict[str, tuple[str, str]]:
    """Return the folder and the driver of each supported card, by PCI address."""
    found = {}
    for card in source.glob("/sys/class/drm/card*"):
        folder = f"{card}/device"
        event = dict(re.findall(r"(\w+)=(.*)", decode(source.read(f"{folder}/uevent") or b"")))
        driver = event.get("DRIVER") or os.path.basename(source.link(f"{folder}/driver") or "")
        if not driver and source.exists(f"{folder}/mem_info_vram_total"):
            driver = "amdgpu"
        address = event.get("PCI_SLOT_NAME") or os.path.basename(source.link(folder) or card)
        if re.search(r"/card\d+$", card) and driver in _DRIVERS:
            found[address] = folder, driver
    return found


class Drm:
    """Reads every card on each request."""

    def __init__(self, source: Source, sees_host_pids: bool) -> None:
        self._source, self._sees_host_pids = source, sees_host_pids
        self._clients: list[tuple[int, str]] = []
        self._searched_at: float | None = None
        self._complete = False

    def __call__(self, request: str, t: float) -> Iterator[GpuPoll]:
        if self._searched_at is None or t - self._searched_at >= _SEARCH_EVERY_SECONDS:
            self._searched_at = t
            self._search()
        clients: dict[tuple[str, str], tuple[int, drm_fdinfo.Client]] = {}
        for pid, fd in self._clients:
            if client := drm_fdinfo.client(self._source.read(f"/proc/{pid}/fdinfo/{fd}") or b""):
                clients.setdefault((client.pci, client.id), (pid, client))
        devices = []
        for index, (pci, (folder, driver)) in enumerate(cards(self._source).items()):
            gpu = Gpu(pci, index, driver, pci, processes_complete=self._complete)
            gpu.total_bytes = self._source.number(f"{folder}/mem_info_vram_total")
            gpu.used_bytes = self._source.number(f"{folder}/mem_info_vram_used")
            gpu.utilization_percent = self._source.number(f"{folder}/gpu_busy_percent")
            self._add_processes(gpu, [each for each in clients.values() if each[1].pci == pci])
            devices.append(gpu)
        yield GpuPoll(t, "drm", devices)

    def _add_processes(self, gpu: Gpu, clients: list[tuple[int, drm_fdinfo.Client]]) -> None:
        if self._clients and not clients and not self._any_client_speaks():
            self._source.miss(f"processes on {gpu.pci}", "this kernel's fdinfo shows no GPU memory")
            return
        # An integrated GPU has only the host's memory, where it is mostly counted as Shmem.
        integrated = bool(clients) and all(each.device_bytes is None for _, each in clients)
        processes: dict[int, GpuProcess] = {}
        for pid, client in clients:
            process = processes.setdefault(pid, GpuProcess(pid, True, ["drm"]))
            size = client.host_bytes if integrated else client.device_bytes
            if size is not None:
                process.bytes = (process.bytes or 0) + size
            if executable := self._source.link(f"/proc/{pid}/exe"):
                process.deleted_executable = executable.endswith(" (deleted)")
        gpu.processes = list(processes.values())

    def _any_client_speaks(self) -> bool:
        infos = [self._source.read(f"/proc/{pid}/fdinfo/{fd}") for pid, fd in self._clients]
        return not any(infos) or any(b"drm-driver" in (info or b"") for info in infos)

    def _search(self) -> None:
        deadline = time.monotonic() + _SEARCH_SECONDS
        self._clients, self._complete = [], self._sees_host_pids
        for pid in sorted(self._source.pids()):
            try:
                for fd in os.listdir(self._source.path(f"/proc/{pid}/fd")):
                    if time.monotonic() > deadline:
                        self._complete = False
                        self._source.miss("some GPU processes", "the search reached its deadline")
                        return
                    if (self._source.link(f"/proc/{pid}/fd/{fd}") or "").startswith("/dev/dri/"):
                        self._clients.append((pid, fd))
            except PermissionError:
                self._complete = False
                self._source.miss("some GPU processes", "permission denied", RUN_AS_ROOT)
            except OSError:
                continue
