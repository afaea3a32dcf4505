"""NVIDIA GPUs through pynvml. Any call can block for ever, so this runs in a helper.

Each figure is asked for on its own: one that fails is unknown, and never zero.
"""

import os
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from hostforensics.collectors import descriptors
from hostforensics.collectors.source import Retire, Source
from hostforensics.parsers.decoding import decode
from hostforensics.records.gpu import Gpu, GpuFault, GpuPoll, GpuProcess, MigInstance

_NOT_SUPPORTED, _NO_PERMISSION, _INSUFFICIENT_SIZE = 3, 4, 7
_NO_DRIVER, _NO_LIBRARY, _NO_FUNCTION, _LOST, _MISMATCH, _UNKNOWN = 9, 12, 13, 15, 18, 999
_NO_INSTANCE = 0xFFFFFFFF
_MAX_PID = 4_194_304
_KINDS = {"compute": "Compute", "graphics": "Graphics", "mps": "MPSCompute"}
_INIT_REMEDIES = {
    _NO_LIBRARY: "On an NVIDIA host, install the driver's libnvidia-ml.so.1, or start the "
    "container with --gpus all. Elsewhere, pass --no-gpu.",
    _NO_DRIVER: "Load the nvidia kernel module.",
    _NO_PERMISSION: "Allow access to /dev/nvidia*.",
    _MISMATCH: "Reload the nvidia kernel modules, or reboot.",
    _UNKNOWN: "If this is a container, it may have lost its devices: restart it.",
}


class Nvml:
    """Attaches on the first request, and detaches for good after a fault."""

    def __init__(self, source: Source, sees_host_pids: bool) -> None:
        self._source = source
        self._nvml: ModuleType
        self._attached = False
        self._driver: str | None = None
        self._error: int | None = None
        self._error_text = ""
        # NVML's words, if the device that is being asked is gone.
        self._lost: str | None = None
        self._identities: dict[int, Gpu] = {}
        self._absent: set[tuple[int, str]] = set()
        self._index = 0
        module = decode(source.read("/proc/driver/nvidia/version") or b"")
        version = re.search(r" (\d{3})\.(\d+)(?:\.\d+)? ", module)
        self._module_version = version[0].strip() if version else None
        # The open driver gives the caller's own pids, and leaves out processes that have none.
        translates = bool(
            version and "Open" in module and tuple(map(int, version.groups())) >= (535, 113)
        )
        self._sees_all = sees_host_pids and (source.is_native or not source.is_live)
        self._pids_are_ours = self._sees_all or (translates and source.is_native)

    def __call__(self, request: str, t: float) -> Iterator[GpuPoll | GpuFault]:
        if not self._attached:
            yield from self._attach(t)
        devices, faults = [], []
        count = self._ask("DeviceGetCount")
        if count is None:
            self._source.miss("GPUs", f"NVML cannot count the devices: {self._error_text}")
        for self._index in range(min(count or 0, 256)):
            self._lost = None
            device = self._device()
            if self._lost:
                name = device.uuid if device else f"GPU {self._index}"
                faults.append(GpuFault(t, "lost", f"NVML says: {self._lost}", name))
            if device:
                devices.append(device)
        if count is None and self._lost:
            faults.append(GpuFault(t, "lost", f"NVML says: {self._lost}"))
        yield GpuPoll(t, "nvml", devices, self._driver)
        yield from faults
        if faults:
            self._source.miss("GPUs after the fault", "NVML was let go, so as not to block a reset")
            raise Retire

    def _attach(self, t: float) -> Iterator[GpuFault]:
        import pynvml  # Here, so that only the helper ever loads it.

        self._nvml = pynvml
        self._ask("Init")
        if self._error is None:
            self._attached, self._driver = True, self._ask("SystemGetDriverVersion")
            return
        loaded = f"; the loaded module is {self._module_version}" if self._module_version else ""
        if self._error == _MISMATCH:
            yield GpuFault(t, "mismatch", f"NVML says: {self._error_text}{loaded}")
        elif self._error == _LOST:
            yield GpuFault(t, "lost", f"NVML says: {self._error_text}")
        why = f"NVML did not start: {self._error_text}{loaded}"
        self._source.miss("NVIDIA GPUs", why, _INIT_REMEDIES.get(self._error))
        raise Retire

    def _ask(self, function: str, *arguments: object) -> Any:
        """Return a call's result, or None with the reason in `_error`."""
        self._error = None
        try:
            return getattr(self._nvml, "nvml" + function)(*arguments)
        except self._nvml.NVMLError as error:
            self._error, self._error_text = error.value, f"error {error.value}"
            if text := getattr(error, "_errcode_to_string", {}).get(error.value):
                self._error_text = f"{text} ({error.value})"
        except (AttributeError, UnicodeError, self._nvml.NVMLLibraryMismatchError):
            self._error, self._error_text = _NO_FUNCTION, "Function Not Found (13)"
        # An unknown error from one sensor says little; from these calls it means the same as lost.
        vital = function in ("DeviceGetHandleByIndex", "DeviceGetMemoryInfo")
        if self._error == _LOST or (self._error == _UNKNOWN and vital):
            self._lost = self._error_text
        return None

    def _get(self, name: str, handle: object, *arguments: object) -> Any:
        """Like `_ask`, but what a device or the library lacks is not asked for again."""
        if (self._index, name) in self._absent:
            self._error = _NOT_SUPPORTED
            return None
        result = self._ask("DeviceGet" + name, handle, *arguments)
        if self._error in (_NOT_SUPPORTED, _NO_FUNCTION):
            self._absent.add((self._index, name))
        return result

    def _device(self) -> Gpu | None:
        handle = self._ask("DeviceGetHandleByIndex", self._index)
        known = self._identities.get(self._index)
        if handle is None:
            self._source.miss(
                f"GPU {self._index}", self._error_text, _INIT_REMEDIES.get(self._error or 0)
            )
            return known
        if known is None:
            pci = self._get("PciInfo", handle)
            uuid = self._get("UUID", handle) or f"GPU {self._index}"
            known = Gpu(uuid, self._index, self._get("Name", handle), pci and _text(pci.busId))
            self._identities[self._index] = known
        gpu = Gpu(known.uuid, known.index, known.name, known.pci)
        self._memory(gpu, handle)
        rates, rows = self._get("UtilizationRates", handle), self._get("RemappedRows", handle)
        gpu.utilization_percent = rates.gpu if rates else None
        gpu.remap_failed = bool(rows[3]) if rows else None
        gpu.temperature_celsius = self._get("Temperature", handle, 0)
        gpu.power_milliwatts = self._get("PowerUsage", handle)
        gpu.ecc_corrected = _sane(self._get("TotalEccErrors", handle, 0, 0))
        gpu.ecc_uncorrected = _sane(self._get("TotalEccErrors", handle, 1, 0))
        throttle = self._get("CurrentClocksEventReasons", handle)
        if throttle is None:
            throttle = self._get("CurrentClocksThrottleReasons", handle)
        gpu.throttle_mask = _sane(throttle)
        self._processes(gpu, handle, self._mig(gpu, handle))
        return gpu

    def _memory_of(self, handle: object) -> Any:
        return self._ask("DeviceGetMemoryInfo", handle, self._nvml.nvmlMemory_v2) or (
            None if self._error == _LOST else self._ask("DeviceGetMemoryInfo", handle)
        )

    def _memory(self, gpu: Gpu, handle: object) -> None:
        memory = self._memory_of(handle)
        named_unified = bool(re.search(r"\b(GB10|Thor|Orin|Xavier|Tegra)\b", gpu.name or ""))
        gpu.unified = named_unified or (
            memory.total == 0 if memory else self._error == _NOT_SUPPORTED
        )
        if memory and not gpu.unified:
            gpu.total_bytes, gpu.used_bytes = _sane(memory.total), _sane(memory.used)
            # The first version of the call counts the driver's reserve as used.
            gpu.reserved_bytes = _sane(getattr(memory, "reserved", None))
        elif not gpu.unified:
            self._source.miss(f"memory of GPU {gpu.index}", self._error_text)

    def _mig(self, gpu: Gpu, handle: object) -> list[object]:
        mode, handles = self._get("MigMode", handle), []
        if mode and mode[0]:
            for index in range(min(self._get("MaxMigDeviceCount", handle) or 0, 64)):
                if part := self._ask("DeviceGetMigDeviceHandleByIndex", handle, index):
                    handles.append(part)
                    instance = MigInstance(
                        self._ask("DeviceGetGpuInstanceId", part), self._ask("DeviceGetUUID", part)
                    )
                    if memory := self._memory_of(part):
                        instance.total_bytes = _sane(memory.total)
                        instance.used_bytes = _sane(memory.used)
                    gpu.mig.append(instance)
            gpu.unified = False
        return handles

    def _list(self, handle: object, kind: str) -> Any:
        for version in ("v3", "v2"):
            # A process may start between the call for the size and the call for the list.
            for _ in range(3):
                found = self._ask(f"DeviceGet{_KINDS[kind]}RunningProcesses_{version}", handle)
                if self._error != _INSUFFICIENT_SIZE:
                    break
            if self._error != _NO_FUNCTION:
                break
        return found

    def _processes(self, gpu: Gpu, handle: object, mig_handles: list[object]) -> None:
        what = f"processes on GPU {gpu.index}"
        found: dict[int, GpuProcess] = {}
        gpu.processes_complete = self._sees_all
        for kind in _KINDS:
            entries = self._list(handle, kind)
            if entries is None and mig_handles:
                # The whole device's list needs privilege; each instance's does not.
                lists = [self._list(part, kind) for part in mig_handles]
                entries = None if None in lists else [entry for each in lists for entry in each]
            if entries is None:
                if kind == "compute":
                    self._source.miss(what, self._error_text)
                    return
                gpu.processes_complete &= self._error in (_NOT_SUPPORTED, _NO_FUNCTION)
                continue
            if "nvgpu" in (gpu.name or "") and entries:
                self._source.miss(what, "this Jetson driver lists pids that mean nothing")
                return
            if not all(1 <= entry.pid <= _MAX_PID for entry in entries):
                why = "the list holds impossible pids: the driver uses another struct size"
                self._source.miss(what, why, "Upgrade the driver; 535.43 to 535.86 are affected.")
                return
            for entry in entries:
                found[entry.pid] = self._merge(found.get(entry.pid), entry, kind)
        gpu.processes = list(found.values())

    def _merge(self, known: GpuProcess | None, entry: Any, kind: str) -> GpuProcess:
        """A process can be in several lists, each time with all of its memory."""
        if known is None:
            known = GpuProcess(entry.pid, self._is_local(entry.pid))
            if known.local and (executable := self._source.link(f"/proc/{entry.pid}/exe")):
                known.deleted_executable = executable.endswith(" (deleted)")
        known.kinds = sorted({*known.kinds, kind})
        if (size := _sane(entry.usedGpuMemory)) is not None:
            known.bytes = max(size, known.bytes or 0)
        if entry.gpuInstanceId != _NO_INSTANCE:
            known.mig_instance = entry.gpuInstanceId
        return known

    def _is_local(self, pid: int) -> bool:
        """A host pid may collide with one of a container's own, unless that one has a GPU open."""
        if self._pids_are_ours:
            return True
        folder = descriptors.descriptor_folder(self._source, pid)
        try:
            names = os.listdir(self._source.path(folder))
        except OSError:
            return False
        links = (self._source.link(f"{folder}/{name}") or "" for name in names)
        return any(link.startswith(("/dev/nvidia", "/dev/dxg")) for link in links)


def _sane(value: int | None) -> int | None:
    return value if value is not None and value < 2**62 else None


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else decode(value)
