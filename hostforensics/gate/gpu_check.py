"""Is any GPU still in use?"""

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Iterator

from hostforensics.collectors import descriptors
from hostforensics.collectors import host as host_facts
from hostforensics.collectors.nvml import Nvml
from hostforensics.collectors.source import Retire, Source
from hostforensics.domain import process_kinds
from hostforensics.gate import blocking_reads
from hostforensics.gate.survey import Seen
from hostforensics.gate.sweep import Sweep
from hostforensics.parsers.decoding import decode
from hostforensics.records.base import Missing
from hostforensics.records.gate import Named, Refusal
from hostforensics.records.gpu import Gpu, GpuFault, GpuPoll, GpuProcess
from hostforensics.records.session import Host
from hostforensics.util.units import GIB, size

_ANSWER_SECONDS, _ATTACH_SECONDS = 10.0, 3.0
# The driver can take about 15 s to forget a process that was killed.
_FORGET_SECONDS = 20.0
# A reason ends in NVML's error number. These say that no driver is loaded, or no library found.
_NO_DRIVER = ("(9)", "(12)")
# The kernel cuts a process's name to this length.
_NAME_BYTES = 15


@dataclasses.dataclass
class Wanted:
    """Which devices the job needs, and who may use them all the same."""

    devices: list[str]
    allowed: list[str]
    required: bool


def check(wanted: Wanted, sweep: Sweep, stopped: set[int], doomed: set[int]) -> list[Refusal]:
    """Return the refusals. `stopped` were just ended, and `doomed` would be without --dry-run."""
    deadline = time.monotonic() + _FORGET_SECONDS
    while True:
        refusals = list(_Check(wanted, sweep, doomed).refusals())
        is_late = any(not each.processes or each.processes[0].pid in stopped for each in refusals)
        if not (stopped and is_late) or time.monotonic() > deadline:
            return refusals
        time.sleep(1)


def _ask(source: Source, sees_host: bool) -> Iterator[GpuPoll | GpuFault | Missing]:
    with contextlib.suppress(Retire):
        yield from Nvml(source, sees_host)("poll", 0)
    yield from source.take_missing()


def _names_device(name: str, index: str, uuid: str) -> bool:
    """Say whether a value of `--gpu` is a device's index, or the start of its UUID."""
    return name == index or (len(name) > len("GPU-") and uuid.startswith(name))


class _Check:
    def __init__(self, wanted: Wanted, sweep: Sweep, doomed: set[int]) -> None:
        self._wanted, self._sweep, self._doomed, self._source = wanted, sweep, doomed, Source()
        host_facts.describe(self._source, host := Host(0, 0, 0, 4096))
        self._sees_host = host.view == "host"
        self._nodes = self._source.glob("/dev/nvidia[0-9]*")

    def refusals(self) -> Iterator[Refusal]:
        try:
            answers = list(
                blocking_reads.items(
                    lambda: _ask(self._source, self._sees_host),
                    _ANSWER_SECONDS + _ATTACH_SECONDS * len(self._nodes),
                )
            )
        except blocking_reads.Stalled:
            yield Refusal("gpu", "the GPUs cannot be asked: the driver hangs or crashes")
            return
        devices = [
            device for each in answers if isinstance(each, GpuPoll) for device in each.devices
        ]
        problems = {each.what: each.why for each in answers if isinstance(each, Missing)}
        has_amd = self._source.exists("/dev/kfd")
        if not devices:
            why = next(iter(problems.values()), None)
            if self._has_nvidia_card() or (why and not why.endswith(_NO_DRIVER)):
                yield Refusal(
                    "gpu", f"a GPU exists but cannot be asked: {why or 'NVML lists none'}"
                )
            elif (self._wanted.required or self._wanted.devices) and not has_amd:
                yield Refusal("gpu", "there is no GPU, and one is required")
            if not has_amd:
                return
        yield from self._unreachable(devices, problems)
        chosen = [device for device in devices if self._is_chosen(str(device.index), device.uuid)]
        if any(device.processes for device in chosen) or self._nodes or has_amd:
            self._sweep.look()
        for device in chosen:
            yield from self._of_device(device, problems)
        yield from self._unlisted(
            {user.pid for device in devices for user in device.processes or []}, chosen
        )

    def _has_nvidia_card(self) -> bool:
        """A container sees the host's cards in /sys, but has only those in its /dev."""
        source = self._source
        cards = (
            name.removesuffix("/vendor")
            for name in source.glob("/sys/bus/pci/devices/*/vendor")
            if source.read(name) == b"0x10de\n"
        )
        return bool(self._nodes) or (
            self._sees_host
            and any(
                (source.read(f"{card}/class") or b"").startswith(b"0x03")
                and os.path.basename(source.link(f"{card}/driver") or "nvidia") == "nvidia"
                for card in cards
            )
        )

    def _is_chosen(self, index: str, uuid: str = "") -> bool:
        return not self._wanted.devices or any(
            _names_device(each, index, uuid) for each in self._wanted.devices
        )

    def _unreachable(self, devices: list[Gpu], problems: dict[str, str]) -> Iterator[Refusal]:
        for what, why in problems.items():
            if (match := re.fullmatch(r"GPU (\d+)", what)) and self._is_chosen(match[1]):
                yield Refusal("gpu", f"{what} cannot be asked: {why}")
        for name in self._wanted.devices if devices else []:
            if f"GPU {name}" not in problems and not any(
                _names_device(name, str(each.index), each.uuid) for each in devices
            ):
                yield Refusal("gpu", f"there is no GPU {name}")

    def _of_device(self, device: Gpu, problems: dict[str, str]) -> Iterator[Refusal]:
        label = f"GPU {device.index}"
        if device.processes is None:
            yield Refusal(
                "gpu",
                f"{label} cannot be asked for its processes:"
                f" {problems.get(f'processes on {label}')}",
            )
            return
        for user in device.processes:
            process = self._sweep.processes.get(user.pid)
            if not self._is_allowed(process, "compute" in user.kinds):
                yield self._refusal(f"{label} is in use", user, process)
        unlisted = (device.used_bytes or 0) - sum(each.bytes or 0 for each in device.processes)
        if (
            not device.processes_complete
            and unlisted > GIB
            and all(each.bytes is not None for each in device.processes)
        ):
            yield Refusal(
                "gpu", f"{size(unlisted)} of {label} is in use by something that is not in our view"
            )

    def _is_allowed(self, process: Seen | None, computes: bool) -> bool:
        if process is None:
            return False
        is_daemon = process.name.startswith(process_kinds.GPU_DAEMONS) and not computes
        is_named = any(process.name == name[:_NAME_BYTES] for name in self._wanted.allowed)
        return (
            process.name in process_kinds.OURS
            or process.pid in self._doomed
            or is_daemon
            or is_named
        )

    def _refusal(self, lead: str, user: GpuProcess, process: Seen | None) -> Refusal:
        text = f"{lead}: pid {user.pid}"
        if process is None:
            return Refusal(
                "gpu",
                f"{text}, memory {size(user.bytes)}, which is not in our view",
                [Named(user.pid, gpu_bytes=user.bytes)],
            )
        parent = self._sweep.processes.get(process.ppid)
        text += (
            f" ({process.name}), memory {size(user.bytes)}, parent"
            f" {process.ppid}{f' ({parent.name})' if parent else ''}, uid {process.uids[0]}"
        )
        if not user.local:
            text += "; that is its name here, but the driver may mean a pid of another namespace"
        return Refusal(
            "gpu", text, [Named(user.pid, process.name, process.ppid, process.uids[0], user.bytes)]
        )

    def _unlisted(self, listed: set[int], chosen: list[Gpu]) -> Iterator[Refusal]:
        """Yield those that hold a device open, which is all that shows of ROCm's processes."""
        nodes = {"/dev/kfd"} if self._source.exists("/dev/kfd") else set()
        for name in self._source.glob("/proc/driver/nvidia/gpus/*/information"):
            text = decode(self._source.read(name) or b"")
            if (minor := re.search(r"Minor:\s*(\d+)", text)) and any(
                each.uuid in text for each in chosen
            ):
                nodes.add(f"/dev/nvidia{minor[1]}")
        suspects = [
            each
            for each in self._sweep.processes.values()
            if nodes and each.pid not in listed and not self._is_allowed(each, False)
        ]

        def holdings() -> Iterator[tuple[Seen, str | None]]:
            for process in suspects:
                folder = descriptors.descriptor_folder(
                    self._source, process.pid, process.state == "Z"
                )
                yield (
                    process,
                    min(
                        nodes.intersection(
                            map(self._source.link, self._source.glob(f"{folder}/*"))
                        ),
                        default=None,
                    ),
                )

        try:
            for process, node in (
                blocking_reads.items(holdings, _ANSWER_SECONDS) if suspects else ()
            ):
                if node:
                    yield self._refusal(
                        f"{node} is held open", GpuProcess(process.pid, True), process
                    )
        except blocking_reads.Stalled:
            yield Refusal("gpu", "the search for processes that hold a GPU open hangs")
