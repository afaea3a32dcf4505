"""Each GPU over the recording, with its processes joined to ours."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.domain import process_kinds
from hostforensics.records import gpu
from hostforensics.records.report.gpus import Gpu, GpuProcess, MigInstance

POWER_CAP = "power cap"
_THROTTLES = {
    0x4: POWER_CAP, 0x8: "hardware slowdown", 0x20: "software thermal",
    0x40: "hardware thermal", 0x80: "power brake",
}  # fmt: skip


class User(NamedTuple):
    """A process on a device. `process` is None if it is not in our view."""

    pid: int
    bytes: int | None
    process: Known | None


@dataclasses.dataclass
class History:
    """One device's samples, each with the index of the poll that it goes with."""

    driver: str | None
    samples: list[tuple[int, gpu.Gpu]] = dataclasses.field(default_factory=list)

    @property
    def fullest(self) -> tuple[int, gpu.Gpu]:
        """The last sample with the most memory in use."""
        return max(reversed(self.samples), key=lambda sample: sample[1].bytes_in_use or 0)


@cached
def histories(measures: Measures) -> list[History]:
    """Return the history of each device."""
    found: dict[str, History] = {}
    recording = measures.recording
    polls = recording.all(gpu.GpuPoll)
    for each, poll in zip(polls, recording.polls_at([each.t for each in polls]), strict=True):
        for device in each.devices:
            found.setdefault(device.uuid, History(each.driver)).samples.append((poll, device))
    return list(found.values())


def process_of(measures: Measures, user: gpu.GpuProcess, poll: int) -> Known | None:
    """Return the recorded process of a GPU's user. A pid of another namespace has none."""
    return measures.processes.find(user.pid, poll) if user.local else None


def is_orphan(measures: Measures, process: Known, poll: int) -> bool:
    """Say whether a process has lost its parent."""
    if process.name.startswith(process_kinds.GPU_DAEMONS) or process.in_job:
        return False
    if process.first_ppid != process.ppid:
        return True
    # In a container, pid 1 is often the program that starts all the others.
    parent = measures.processes.find(process.ppid, poll)
    if not (measures.sees_host or (parent and process_kinds.adopts(parent.name))):
        return False
    elders = (
        each.name
        for each in measures.processes.by_id.values()
        if each.cgroup == process.cgroup
        and each.first_poll <= poll < each.end_poll
        and (each.start_ticks or 0) < (process.start_ticks or 0)
    )
    return process_kinds.looks_orphaned(
        process.ppid, parent.name if parent else None, process.cgroup, elders
    )


def _most(values: Iterable[int | None]) -> int | None:
    return max((value for value in values if value is not None), default=None)


def summary(measures: Measures, history: History) -> Gpu:
    """Return a device at its peaks."""
    devices = [device for _, device in history.samples]
    last = devices[-1]
    masks = {each.throttle_mask for each in devices if each.throttle_mask is not None}
    parts: dict[tuple[int | None, str | None], MigInstance] = {}
    for part in (part for each in devices for part in each.mig):
        known = parts.setdefault(
            (part.id, part.uuid), MigInstance(part.id, part.uuid, part.total_bytes, None)
        )
        known.peak_used_bytes = _most([known.peak_used_bytes, part.used_bytes])
    return Gpu(
        last.uuid,
        last.name,
        _most(each.total_bytes for each in devices),
        _most(each.bytes_in_use for each in devices),
        _processes(measures, history),
        last.index,
        history.driver,
        any(each.unified for each in devices),
        _most(each.reserved_bytes for each in devices),
        _most(each.utilization_percent for each in devices),
        _most(each.temperature_celsius for each in devices),
        _most(each.power_milliwatts for each in devices),
        (
            [name for bit, name in _THROTTLES.items() if any(mask & bit for mask in masks)]
            if masks
            else None
        ),
        _most(each.ecc_corrected for each in devices),
        _most(each.ecc_uncorrected for each in devices),
        list(parts.values()),
    )


@cached
def summaries(measures: Measures) -> list[tuple[History, Gpu]]:
    """Return each device's history, and the device at its peaks."""
    return [(each, summary(measures, each)) for each in histories(measures)]


def unexplained_bytes(history: History) -> int:
    """Return the use that no listed process has. The two are read apart, so it has to last."""
    gaps = [
        device.used_bytes - sum(each.bytes or 0 for each in device.processes)
        if device.used_bytes is not None
        and device.processes is not None
        and all(each.bytes is not None for each in device.processes)
        else 0
        for _, device in history.samples
    ]
    return max(map(min, itertools.pairwise(gaps)), default=gaps[0])


def users(
    measures: Measures, poll: int, device: gpu.Gpu, instance: int | None = None
) -> list[User]:
    """Return the users of a device, or of one of its MIG instances, the largest first."""
    found = [each for each in device.processes or [] if instance in (None, each.mig_instance)]
    found.sort(key=lambda each: -(each.bytes or 0))
    return [User(each.pid, each.bytes, process_of(measures, each, poll)) for each in found]


def dead_users(measures: Measures, history: History) -> list[User]:
    """Return the users that the driver still lists at the end, though their process is gone.

    A forked child keeps its parent's memory, and the driver goes on giving the parent's pid. A
    process that is starting or exiting can look the same for one poll, so it has to last for two.
    """
    if not measures.sees_host or len(history.samples) < 2:
        return []
    earlier, last = (
        {
            each.pid
            for each in device.processes or []
            if each.local and not process_of(measures, each, poll)
        }
        for poll, device in history.samples[-2:]
    )
    return [each for each in users(measures, *history.samples[-1]) if each.pid in earlier & last]


def _processes(measures: Measures, history: History) -> list[GpuProcess] | None:
    if all(device.processes is None for _, device in history.samples):
        return None
    found: dict[tuple[int, int | None], tuple[GpuProcess, Known | None, int]] = {}
    for poll, device in history.samples:
        for user in device.processes or []:
            process = process_of(measures, user, poll)
            key = user.pid, process.id if process else None
            each = found[key][0] if key in found else GpuProcess(user.pid, None, None)
            each.peak_bytes = _most([each.peak_bytes, user.bytes])
            each.kinds = (
                each.kinds if each.kinds == user.kinds else sorted({*each.kinds, *user.kinds})
            )
            each.mig_instance, each.deleted_executable = user.mig_instance, user.deleted_executable
            found[key] = each, process, poll
    for each, process, poll in found.values():
        if process:
            each.name, each.cgroup, each.in_job = process.name, process.cgroup, process.in_job
            each.orphaned, each.workload = is_orphan(measures, process, poll), process.workload
    return sorted((each for each, _, _ in found.values()), key=lambda each: -(each.peak_bytes or 0))
