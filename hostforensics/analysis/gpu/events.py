"""GPU faults and GPU out-of-memory errors in a log. None of them is a host OOM kill."""

from collections.abc import Iterator

from hostforensics.analysis.gpu import presence
from hostforensics.analysis.words import sentence
from hostforensics.inputs.recording import Recording, time_of
from hostforensics.parsers import xid
from hostforensics.records.oom import LogEvent
from hostforensics.records.report import Finding, GpuEvent, Severity
from hostforensics.units import size

_MOST_EVENTS, _MOST_FINDINGS = 200, 8
# Repeats this close together are one event.
_BURST_SECONDS = 10
_NOT_THE_HOST = "This is no OOM kill, and says nothing about the host's RAM."
# An Xid's advice is where it points, what to do at once, and what to do afterwards.
_XID_CAUSES: dict[xid.Blame, tuple[str, str]] = {
    "program": (
        "This usually points at the program, not the hardware.",
        "To find the fault, run the program under compute-sanitizer.",
    ),
    "hardware": ("This points at the hardware.", "If it recurs, have the card checked."),
    "driver": ("This points at the driver or the firmware.", "If it recurs, upgrade the driver."),
    "secondary": (
        "This follows from something else.",
        "Look for an earlier Xid or a killed process.",
    ),
    "unknown": ("", "Look the number up in NVIDIA's Xid catalogue."),
}
_XID_ACTIONS: dict[xid.Action, tuple[Severity, str]] = {
    "none": ("info", "The GPU can stay in use."),
    "restart-program": ("warning", "Restart the program that was hit; the GPU can stay in use."),
    "reset-later": ("warning", "Let the running work finish, and then reset the GPU."),
    "reset": ("critical", "Drain the host and reset the GPU."),
    "reboot": ("critical", "Drain the host and reboot it."),
    "unknown": ("warning", ""),
}
# These leave a memory row marked for replacement, which happens at the next reset.
_MENDED_BY_RESET = (63, 94)
_OTHERS: dict[str, tuple[Severity, str, str]] = {
    "gpu-off-bus": (
        "critical",
        "A GPU has fallen off the bus.",
        "This points at the hardware. Drain the host and reboot it.",
    ),
    "gpu-mismatch": (
        "critical",
        "The NVIDIA driver and its library have different versions (a mismatch).",
        "Reload the nvidia kernel modules, or reboot.",
    ),
    "gpu-driver-oom": (
        "info",
        "The NVIDIA driver failed to allocate memory.",
        (
            "These lines come in bursts, in successful runs too. They matter if a program failed"
            " then, or on a GPU with unified memory."
        ),
    ),
    "cuda-segfault": (
        "warning",
        "A program crashed inside the CUDA driver's library.",
        (
            "Check that the library matches the driver, and look for a use after free or after"
            " shutdown."
        ),
    ),
    "cuda-oom": (
        "warning",
        "A program ran out of GPU memory: the device, or its share of it, was full.",
        (
            "Lower the batch size, or see what else holds the device: `hostforensics collect`"
            " names it."
        ),
    ),
    "vgpu-oom": (
        "warning",
        "A container hit its HAMi vGPU quota; the device itself may have had room.",
        "Raise the container's nvidia.com/gpumem, or make it use less.",
    ),
}


def events(recording: Recording) -> list[GpuEvent]:
    """Return the events of the logs and the driver's faults, with bursts counted."""
    logs = [recording.log, *([recording.other_log] if recording.other_log else [])]
    logged = [event for log in logs for event in log.events]
    uuids = {each.fields["pci"]: each.fields["uuid"] for each in logged if each.kind == "gpu-uuid"}
    found: list[GpuEvent] = []
    latest: dict[tuple[str, int | None, str | None, str | None], tuple[LogEvent, GpuEvent]] = {}
    for line in logged:
        if (event := _event(line, uuids)) is None:
            continue
        key = event.kind, event.xid, event.device, _action(event)
        before = latest.get(key)
        if before and (
            len(found) >= _MOST_EVENTS
            or abs(line.stamp.seconds_after(before[0].stamp) or 0) <= _BURST_SECONDS
        ):
            event = before[1]
            event.count += 1
        else:
            found.append(event)
        latest[key] = line, event
    faults = presence.faults(recording)[:_MOST_EVENTS]
    return found + [
        GpuEvent(
            f"nvml-{each.kind}", recording.time(each.t), each.t, each.detail, device=each.device
        )
        for each in faults
    ]


def _event(line: LogEvent, uuids: dict[str, str]) -> GpuEvent | None:
    fields, kind = line.fields, line.kind
    if kind == "crash" and fields.get("library", "").startswith(("libcuda", "libnvidia")):
        kind = "cuda-segfault"
    if kind != "xid" and kind not in _OTHERS:
        return None
    event = GpuEvent(
        kind, time_of(line.stamp), line.stamp.t, line.text[:300], name=fields.get("name")
    )
    event.pid, event.name = (
        int(fields["pid"]) if "pid" in fields else None,
        None if event.name == "<unknown>" else event.name,
    )
    event.device = uuids.get(fields.get("pci", ""), fields.get("pci") or fields.get("device"))
    if kind == "xid" and "switch" in fields:
        event.kind, event.xid, event.points_at = "sxid", int(fields["number"]), "unknown"
    elif kind == "xid":
        event.xid = int(fields["number"])
        event.points_at = xid.meaning(event.xid).points_at
    elif kind == "vgpu-oom":
        event.text = (
            f"It wanted {size(int(fields['wanted']))} of a quota of {size(int(fields['limit']))}."
        )
    return event


def findings(found: list[GpuEvent]) -> Iterator[Finding]:
    """Yield one finding for each kind of logged event."""
    kinds: dict[tuple[str, int | None, str | None], list[GpuEvent]] = {}
    for event in found:
        if not event.kind.startswith("nvml-"):
            kinds.setdefault((event.kind, event.xid, _action(event)), []).append(event)
    # A refused quota makes the program report a full device too, so the quota comes first.
    ordered = sorted(
        kinds.values(),
        key=lambda each: (
            _action(each[0]) not in ("reset", "reboot"),
            each[0].points_at != "hardware",
            each[0].kind != "vgpu-oom",
        ),
    )
    for same in ordered[:_MOST_FINDINGS]:
        last = same[-1]
        severity, title, advice = _OTHERS.get(last.kind) or _xid(last)
        evidence = [
            f"{sum(each.count for each in same):,} in"
            f" all{f', the last at {last.time}' if last.time else ''}: {last.text}"
        ]
        if last.kind.endswith("-oom") and last.kind != "gpu-driver-oom":
            evidence.append(_NOT_THE_HOST)
        if (last.seconds or 0) < 0:
            severity, title = (
                "warning" if severity == "critical" else "info",
                f"Before the recording: {title}",
            )
        yield Finding(
            last.kind if last.kind.startswith(("gpu", "vgpu", "cuda")) else f"gpu-{last.kind}",
            severity,
            title,
            evidence,
            advice,
        )


def _action(event: GpuEvent) -> xid.Action | None:
    return xid.meaning(event.xid or 0, event.text).action if event.kind == "xid" else None


def _xid(event: GpuEvent) -> tuple[Severity, str, str]:
    if event.kind == "sxid":
        return (
            "warning",
            f"An NVSwitch reported SXid {event.xid}.",
            "Look the number up in NVIDIA's Fabric Manager guide.",
        )
    meaning = xid.meaning(event.xid or 0, event.text)
    user = f" while {event.name or 'a process'} (pid {event.pid}) used it" if event.pid else ""
    title = sentence(f"GPU {event.device} reported Xid {event.xid}{user}: {meaning.text}")
    severity, now = _XID_ACTIONS[meaning.action]
    cause, afterwards = _XID_CAUSES[meaning.points_at]
    if severity == "info" and meaning.points_at in ("hardware", "program"):
        severity = "warning"
    later = "Reset it when that is convenient." if event.xid in _MENDED_BY_RESET else ""
    return severity, title, " ".join(filter(None, (cause, now, later, afterwards)))
