"""GPU faults and GPU out-of-memory errors in a log. None of them is a host OOM kill."""

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.gpu import presence
from hostforensics.inputs.recording import time_of
from hostforensics.parsers import xid
from hostforensics.records.oom import LogEvent
from hostforensics.records.report.gpus import GpuEvent
from hostforensics.util.units import size

_MOST_EVENTS = 200
# Repeats this close together are one event.
_BURST_SECONDS = 10
_KINDS = (
    "xid", "gpu-off-bus", "gpu-mismatch", "gpu-driver-oom", "cuda-segfault", "cuda-oom", "vgpu-oom",
)  # fmt: skip


@cached
def of(measures: Measures) -> list[GpuEvent]:
    """Return the events of the logs and the driver's faults, with bursts counted."""
    recording = measures.recording
    logged = [event for log in measures.logs for event in log.events]
    uuids = {each.fields["pci"]: each.fields["uuid"] for each in logged if each.kind == "gpu-uuid"}
    found: list[GpuEvent] = []
    latest: dict[tuple[str, int | None, str | None, str | None], tuple[LogEvent, GpuEvent]] = {}
    for line in logged:
        if (event := _event(line, uuids)) is None:
            continue
        key = event.kind, event.xid, event.device, action(event)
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
    if kind not in _KINDS:
        return None
    event = GpuEvent(kind, time_of(line.stamp), line.stamp.t, line.text[:300])
    event.pid = int(fields["pid"]) if "pid" in fields else None
    event.name = None if fields.get("name") == "<unknown>" else fields.get("name")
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


def action(event: GpuEvent) -> xid.Action | None:
    """Return what NVIDIA advises to do at once about an Xid."""
    return xid.meaning(event.xid or 0, event.text).action if event.kind == "xid" else None
