"""HAMi's regions: each container's use against its quota, and against what NVML sees."""

from typing import NamedTuple

import msgspec

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.measures.gpu.devices import History
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.gpu import VgpuPoll, VgpuRegion
from hostforensics.records.report.gpus import Vgpu, VgpuDevice


class Peak(NamedTuple):
    """A region when its use was highest, and as the report shows it."""

    region: VgpuRegion
    shown: Vgpu


@cached
def peaks(measures: Measures) -> list[Peak]:
    """Return each region at its peak. A read that failed counts only where none succeeded."""
    best: dict[tuple[str | None, str | None, int], tuple[tuple[bool, int], float, VgpuRegion]] = {}
    for poll in measures.recording.all(VgpuPoll):
        seen: dict[tuple[str | None, str | None], int] = {}
        for region in poll.regions:
            name = region.pod, region.container
            seen[name] = seen.get(name, 0) + 1
            # Regions that were given as files have no names, and are all different.
            key = (*name, seen[name] if region.pod else len(best))
            rank = region.error is None, sum(each.used_bytes for each in region.devices)
            if key not in best or rank >= best[key][0]:
                best[key] = rank, poll.t, region
    histories = devices.histories(measures)
    return [Peak(region, _shown(measures, histories, t, region)) for _, t, region in best.values()]


def _shown(measures: Measures, histories: list[History], t: float, region: VgpuRegion) -> Vgpu:
    shown = [VgpuDevice(**msgspec.structs.asdict(each)) for each in region.devices]
    for device in shown:
        history = next((each for each in histories if each.samples[0][1].uuid == device.uuid), None)
        device.nvml_bytes = _seen_by_nvml(measures, history, t, region) if history else None
    is_read = region.layout is not None
    checked = [slot.alive for slot in region.slots if slot.alive is not None]
    return Vgpu(
        region.pod, region.container, region.layout, len(region.slots) if is_read else None,
        region.exited_slots, region.error, shown, checked.count(False) if checked else None,
        measures.workloads.in_pod(region.pod, region.container),
    )  # fmt: skip


def _seen_by_nvml(measures: Measures, history: History, t: float, region: VgpuRegion) -> int | None:
    poll = measures.recording.poll_at(t)
    at, device = min(history.samples, key=lambda sample: abs(sample[0] - poll))
    pids = {slot.host_pid for slot in region.slots if slot.host_pid > 0}
    if device.processes is None or not device.processes_complete or not pids:
        return None
    known = [devices.process_of(measures, user, at) for user in device.processes]
    # A process of the same container that has no slot has got round the quota.
    homes = {
        each.cgroup for each in known if each and each.pid in pids and owner(each.cgroup or "/").pod
    }
    own = [
        user
        for user, each in zip(device.processes, known, strict=True)
        if user.pid in pids or (each and each.cgroup in homes)
    ]
    return None if any(user.bytes is None for user in own) else sum(user.bytes or 0 for user in own)
