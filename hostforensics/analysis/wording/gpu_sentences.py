"""GPUs and their users in words."""

from hostforensics.analysis.measures.gpu.devices import User
from hostforensics.analysis.wording.terms import EARLIER, where
from hostforensics.records.report.gpus import Gpu, GpuEvent, VgpuDevice
from hostforensics.util.units import size


def name(device: Gpu) -> str:
    """Return `GPU 0 (NVIDIA H100)`."""
    return f"GPU {device.index}" + (f" ({device.name})" if device.name else "")


def held(user: User, has_ended: bool = False) -> str:
    """Return a sentence on what a process held of a device."""
    if has_ended and not user.process:
        amount = size(user.bytes) if user.bytes else "Memory"
        return f"{amount} was listed under pid {user.pid}, which has ended."
    who = f"pid {user.pid}, which is not in our view,"
    if process := user.process:
        who = f"{process.name} (pid {user.pid}){where(process.cgroup, process.workload)}"
    return f"{who} held {'an unknown amount' if user.bytes is None else size(user.bytes)}."


def logged(title: str, events: list[GpuEvent]) -> tuple[str, str]:
    """Return the title and the evidence for the log lines of one kind."""
    last, count = events[-1], sum(each.count for each in events)
    return (
        EARLIER + title if (last.seconds or 0) < 0 else title,
        f"{count:,} in all{f', the last at {last.time}' if last.time else ''}: {last.text}",
    )


def seen_by_nvml(device: VgpuDevice) -> str | None:
    """Return NVML's figure for a container, if there is one."""
    seen = device.nvml_bytes
    return None if seen is None else f"NVML shows {size(seen)} for its processes."
