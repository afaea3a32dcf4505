"""HAMi's regions: each container's use against its quota, and against what NVML sees."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from hostforensics.analysis.context import Context
from hostforensics.analysis.gpu import devices
from hostforensics.analysis.gpu.devices import History
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records import report
from hostforensics.records.gpu import VgpuPoll, VgpuRegion
from hostforensics.records.report import Finding
from hostforensics.units import MIB, plural, size

_FULL_SHARE = 0.9


class Peak(NamedTuple):
    """A region when its use was highest, and as the report shows it."""

    region: VgpuRegion
    shown: report.Vgpu


def peaks(context: Context, histories: list[History]) -> list[Peak]:
    """Return each region at its peak. A read that failed counts only where none succeeded."""
    best: dict[tuple[str | None, str | None, int], tuple[tuple[bool, int], float, VgpuRegion]] = {}
    for poll in context.recording.all(VgpuPoll):
        seen: dict[tuple[str | None, str | None], int] = {}
        for region in poll.regions:
            name = region.pod, region.container
            seen[name] = seen.get(name, 0) + 1
            # Regions that were given as files have no names, and are all different.
            key = (*name, seen[name] if region.pod else len(best))
            rank = region.error is None, sum(each.used_bytes for each in region.devices)
            if key not in best or rank >= best[key][0]:
                best[key] = rank, poll.t, region
    return [Peak(region, _shown(context, histories, t, region)) for _, t, region in best.values()]


def _shown(context: Context, histories: list[History], t: float, region: VgpuRegion) -> report.Vgpu:
    shown = [report.VgpuDevice(**msgspec.structs.asdict(each)) for each in region.devices]
    for device in shown:
        history = next((each for each in histories if each.samples[0][1].uuid == device.uuid), None)
        device.nvml_bytes = _seen_by_nvml(context, history, t, region) if history else None
    is_read, checked = (
        region.layout is not None,
        [slot.alive for slot in region.slots if slot.alive is not None],
    )
    return report.Vgpu(
        region.pod, region.container, region.layout, len(region.slots) if is_read else None,
        region.exited_slots, region.error, shown, checked.count(False) if checked else None,
    )  # fmt: skip


def _seen_by_nvml(context: Context, history: History, t: float, region: VgpuRegion) -> int | None:
    poll = context.recording.poll_at(t)
    at, device = min(history.samples, key=lambda sample: abs(sample[0] - poll))
    pids = {slot.host_pid for slot in region.slots if slot.host_pid > 0}
    if device.processes is None or not device.processes_complete or not pids:
        return None
    known = [devices.process_of(context, user, at) for user in device.processes]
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


def findings(context: Context, found: list[Peak]) -> Iterator[Finding]:
    """Yield what stands out in each region."""
    for region, shown in found:
        name = (
            f"Container {region.container} of pod {region.pod}"
            if region.container
            else "The container"
        )
        if region.error:
            context.miss(
                f"the vGPU region of {name[0].lower()}{name[1:]}",
                region.error,
            )
        if region.bad_procnum is not None:
            evidence = ["The tenant can write this count, so it is clamped to between 0 and 1,024."]
            title = (
                f"{name} has an impossible slot count in its vGPU region: {region.bad_procnum:,}."
            )
            yield Finding(
                "vgpu-bad-count",
                "warning",
                title,
                evidence,
                "Distrust the region's figures, and compare them with NVML's.",
            )
        for device in shown.devices:
            yield from _of_device(name, device, shown)


def _of_device(name: str, device: report.VgpuDevice, region: report.Vgpu) -> Iterator[Finding]:
    used, limit, place = device.used_bytes, device.limit_bytes, f"on device {device.index}"
    seen = (
        [f"NVML shows {size(device.nvml_bytes)} for its processes."]
        if device.nvml_bytes is not None
        else []
    )
    if limit and used >= _FULL_SHARE * limit:
        title = (
            f"{name} is {'over' if used > limit else 'at'} its vGPU quota {place}: it uses"
            f" {size(used)} of {size(limit)}."
        )
        evidence = [
            "HAMi refuses allocations beyond the quota, however much of the device is free.",
            *seen,
        ]
        yield Finding(
            "vgpu-quota",
            "warning",
            title,
            evidence,
            "Raise its nvidia.com/gpumem, or make it use less.",
        )
    if device.dead_bytes:
        title = (
            f"{name} has {plural(region.dead_slots or 0, 'vGPU slot')} marked live whose process is"
            f" dead, showing {size(device.dead_bytes)} {place}."
        )
        advice = (
            "HAMi clears such a slot when another process joins, or before it refuses an"
            " allocation."
        )
        yield Finding(
            "vgpu-dead-slots",
            "info",
            title,
            ["A killed process cannot clear its slot. HAMi's metrics still count it.", *seen],
            advice,
        )
    if device.stale_bytes:
        title = (
            f"{name} has exited vGPU slots that still show {size(device.stale_bytes)} {place}; they"
            " are not counted."
        )
        evidence = [
            f"A reader that ignores their status would say {size(used + device.stale_bytes)}, not"
            f" {size(used)}."
        ]
        yield Finding(
            "vgpu-exited-slots",
            "info",
            title,
            evidence,
            "HAMi's own metrics leave them out from 2.10 on.",
        )
    living = used - device.dead_bytes
    if device.nvml_bytes is not None and abs(device.nvml_bytes - living) > max(
        512 * MIB, living / 5
    ):
        is_over = bool(limit and device.nvml_bytes > limit)
        title = (
            f"{name} counts {size(living)} {place}, but NVML shows {size(device.nvml_bytes)}"
            + (f", over its quota of {size(limit)}." if is_over else ".")
        )
        advice = (
            "Check that each of its processes loads HAMi's library, and that none writes to the"
            " region."
        )
        yield Finding(
            "vgpu-differs",
            "warning" if is_over else "info",
            title,
            ["The region counts only the allocations that HAMi intercepts."],
            advice,
        )
