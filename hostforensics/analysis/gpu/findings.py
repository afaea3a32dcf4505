"""What is wrong with a GPU, or with who holds it?"""

import itertools
from collections.abc import Iterator

from hostforensics import kinds
from hostforensics.analysis import remedies
from hostforensics.analysis.context import Context
from hostforensics.analysis.gpu import devices, presence
from hostforensics.analysis.gpu.devices import History
from hostforensics.analysis.words import listing, share, where
from hostforensics.records import gpu, report
from hostforensics.records.report import Finding
from hostforensics.records.scan import DescriptorScan
from hostforensics.units import GIB, size

_FULL_SHARE = 0.9
_FAULTS = {
    "hang": (
        "gpu-driver-hung",
        "The GPU driver did not answer: it is likely wedged.",
        "Look for Xid 119 or 120 in the kernel log. Drain the host, then reset the GPU or reboot.",
    ),
    "mismatch": (
        "gpu-driver-mismatch",
        (
            "The NVIDIA driver and its library have different versions (a mismatch), so no program"
            " can use the GPU."
        ),
        "The driver was upgraded while loaded. Reload the nvidia kernel modules, or reboot.",
    ),
    "lost": (
        "gpu-lost",
        "A GPU is lost: the driver can no longer reach it.",
        "Drain and reboot the host. If it recurs, check the card's seating, power and cooling.",
    ),
    "crash": (
        "gpu-helper-crashed",
        "The process that reads the GPUs crashed or was killed.",
        "If `nvidia-smi` fails too, reinstall the driver.",
    ),
}


def findings(
    context: Context, histories: list[History], gpus: list[report.Gpu]
) -> Iterator[Finding]:
    """Yield the driver's faults, and then what stands out on each device."""
    _spare_hosts_without_gpus(context)
    yield from _faults(context)
    for history, device in zip(histories, gpus, strict=True):
        poll, fullest = history.fullest
        name = f"GPU {device.index}" + (f" ({device.name})" if device.name else "")
        yield from _leaks(history, device, name)
        yield from _full(context, poll, fullest, name)
        yield from _unexplained(context, history, name)
        if device.ecc_uncorrected or any(each.remap_failed for _, each in history.samples):
            evidence = [
                f"It counts {device.ecc_uncorrected or 0} uncorrected errors since the driver was"
                " loaded."
            ]
            yield Finding(
                "gpu-ecc",
                "warning",
                f"{name} has memory errors that it could not mend.",
                evidence,
                "Drain it and reset it. If they return, replace it.",
            )
        if slowed := [reason for reason in device.throttle_reasons or [] if reason != "power cap"]:
            evidence = [
                f"It reached {device.peak_temperature_celsius or 'an unknown number of'} °C."
            ]
            yield Finding(
                "gpu-throttled",
                "info",
                f"{name} was slowed down: {listing(slowed)}.",
                evidence,
                "Check its cooling and its power supply.",
            )
        if device.unified and device.peak_used_bytes:
            title = (
                f"{name} has unified memory: its processes took {size(device.peak_used_bytes)} of"
                " the host's RAM."
            )
            evidence = [
                *_holders(context, poll, fullest),
                "It is in no process's RSS, and the ledger shows it as gpu_unified.",
            ]
            yield Finding(
                "gpu-unified", "info", title, evidence, remedies.for_hidden("gpu_unified")
            )
    yield from _unlisted(context, histories)


def _spare_hosts_without_gpus(context: Context) -> None:
    """NVIDIA's library is rightly absent from a host that shows no sign of its GPUs."""
    note = context.not_measured.get("NVIDIA GPUs")
    if (
        note
        and "libnvidia-ml" in (note.remedy or "")
        and not presence.has_nvidia(context.recording)
    ):
        why = f"{note.why}, and nothing else shows such a GPU"
        context.not_measured[note.what] = report.NotMeasured(note.what, why, None)


def _faults(context: Context) -> Iterator[Finding]:
    recording = context.recording
    for fault in {
        (each.kind, each.device): each for each in reversed(presence.faults(recording))
    }.values():
        name, title, advice = _FAULTS[fault.kind]
        evidence = [
            f"At {fault.t:.1f} s{f', {fault.device}' if fault.device else ''}: {fault.detail}."
        ]
        if fault.kind == "hang" and _was_starved(context, fault.t):
            title = (
                "The process that reads the GPUs got no time to run while the host was thrashing."
            )
            yield Finding(
                "gpu-helper-starved", "info", title, evidence, "This says nothing about the driver."
            )
        else:
            yield Finding(
                name, "warning" if fault.kind == "crash" else "critical", title, evidence, advice
            )


def _was_starved(context: Context, t: float) -> bool:
    recording = context.recording
    if "memory_full" not in recording.polls:
        return False
    first, last = recording.poll_at(t - 5), recording.poll_at(t)
    stalled = (recording.polls["memory_full"][last] - recording.polls["memory_full"][first]) / 1e6
    return bool(stalled > 0.5 * (recording.t[last] - recording.t[first]) > 0)


def _label(context: Context, user: gpu.GpuProcess, poll: int) -> str:
    process = devices.process_of(context, user, poll)
    return (
        f"{process.name} (pid {user.pid}){where(process.cgroup)}"
        if process
        else f"pid {user.pid}, which is not in our view,"
    )


def _holders(context: Context, poll: int, device: gpu.Gpu) -> list[str]:
    users = sorted(device.processes or [], key=lambda each: -(each.bytes or 0))
    return [
        f"{_label(context, user, poll)} held"
        f" {size(user.bytes) if user.bytes is not None else 'an unknown amount'}."
        for user in users[:5]
    ]


def _full(context: Context, poll: int, device: gpu.Gpu, name: str) -> Iterator[Finding]:
    whole = (device.total_bytes or 0) - (device.reserved_bytes or 0)
    parts: list[tuple[str, int | None, int, int | None]] = [(name, device.used_bytes, whole, None)]
    parts += [
        (f"MIG instance {each.id} of {name}", each.used_bytes, each.total_bytes or 0, each.id)
        for each in device.mig
    ]
    for label, used, total, instance in parts:
        if not (used and total > 0 and used >= _FULL_SHARE * total):
            continue
        users = [each for each in device.processes or [] if instance in (None, each.mig_instance)]
        top = max(users, key=lambda each: each.bytes or 0, default=None)
        title = f"{label} was nearly full: {share(used, total, 'its memory')} was in use."
        if top and top.bytes:
            title += f" {_label(context, top, poll)} held {size(top.bytes)}."
        evidence = _holders(context, poll, gpu.Gpu(device.uuid, device.index, processes=users)) or [
            "The driver names no holder."
        ]
        advice = (
            "Unless the holder reserves the device on purpose, stop it or lower its batch size"
            " before more work starts here."
        )
        if top and not devices.process_of(context, top, poll):
            advice += " To name it, run `sudo hostforensics collect` outside any container."
        yield Finding("gpu-nearly-full", "warning", title, evidence, advice)


def _leaks(history: History, device: report.Gpu, name: str) -> Iterator[Finding]:
    still_there = {each.pid for each in history.samples[-1][1].processes or []}
    for each in device.processes or []:
        if each.pid not in still_there or (each.name or "").startswith(kinds.GPU_DAEMONS):
            continue
        signs = ["is orphaned"] if each.orphaned else []
        signs += ["runs from a deleted executable"] if each.deleted_executable else []
        if signs:
            amount = f"{size(each.peak_bytes)} of " if each.peak_bytes else ""
            title = (
                f"{each.name or 'A process'} (pid {each.pid}){where(each.cgroup)} holds"
                f" {amount}{name}, and {listing(signs)}: it is likely left over from an earlier"
                " job."
            )
            evidence = [
                "A program that was started with nohup, or rebuilt while it runs, looks the same."
            ]
            advice = (
                f"If nothing needs it, end it: `kill {each.pid}`. `hostforensics reap` after each"
                " job prevents this."
            )
            yield Finding(
                "gpu-orphan" if each.orphaned else "gpu-deleted-executable",
                "warning",
                title,
                evidence,
                advice,
            )


def _unexplained(context: Context, history: History, name: str) -> Iterator[Finding]:
    """The use and the list are read a moment apart, so a difference has to last for two polls."""
    gaps = [
        (
            device.used_bytes - sum(each.bytes or 0 for each in device.processes)
            if device.used_bytes is not None
            and device.processes is not None
            and all(each.bytes is not None for each in device.processes)
            else 0
        )
        for _, device in history.samples
    ]
    count = max(map(min, itertools.pairwise(gaps)), default=gaps[0])
    device = history.fullest[1]
    if not device.processes_complete:
        context.miss(
            f"some processes on GPU {device.index}",
            "the driver leaves out processes of other pid namespaces",
            "Run collect on the host, or with --pid=host.",
        )
    # Where the driver does not say what it reserves, that is inside the use.
    if count > max(
        GIB if device.reserved_bytes is None else GIB // 2, 0.02 * (device.total_bytes or 0)
    ):
        why = (
            "Its holder may be in another container."
            if not device.processes_complete
            else (
                "A process that is exiting, or stuck in the driver, keeps its memory after it"
                " leaves the list."
            )
        )
        advice = (
            "On the host, run `sudo fuser -v /dev/nvidia*`. If nothing holds the device, reset it."
        )
        yield Finding(
            "gpu-unexplained",
            "warning",
            f"{size(count)} of {name} is in use, and no listed process explains it.",
            [why],
            advice,
        )


def _unlisted(context: Context, histories: list[History]) -> Iterator[Finding]:
    scan = context.recording.last(DescriptorScan)
    lists = [device.processes for history in histories for _, device in history.samples]
    if scan is None or not lists or None in lists:
        return
    users = [user for each in lists for user in each or []]
    if not all(user.local for user in users):
        return
    listed, poll = {user.pid for user in users}, context.recording.poll_at(scan.t)
    evidence = [
        f"{process.name} (pid {process.pid}){where(process.cgroup)} has"
        f" {listing(counts.nvidia_devices)} open."
        for counts in scan.counts
        if counts.nvidia_devices
        and counts.pid not in listed
        and (process := context.processes.find(counts.pid, poll))
        and not process.name.startswith(kinds.GPU_DAEMONS)
    ]
    if evidence:
        title = (
            f"{len(evidence)} processes hold /dev/nvidia* open, though NVML does not list them."
            if len(evidence) > 1
            else "A process holds /dev/nvidia* open, though NVML does not list it."
        )
        advice = (
            "Such a holder need not own memory, but it blocks a reset, and a forked child keeps its"
            " dead parent's memory."
        )
        yield Finding("gpu-unlisted-holders", "info", title, evidence[:10], advice)
