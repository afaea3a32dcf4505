"""A pasted `nvidia-smi` shows a GPU that is nearly full, or that all have room."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Claim, Diagnosis, Rank, Words
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.rules.shared import notable_sizes
from hostforensics.analysis.wording import remedies
from hostforensics.analysis.wording.terms import listing
from hostforensics.records.statements import (
    GpuMemory,
    GpuUser,
)
from hostforensics.util.units import percent, size

_MOST_USERS = 3
_STOP_THEM = (
    "Stop what is no longer needed. vLLM, TensorFlow and JAX take most of a card as they start, by"
    " design."
)
_FIND_THEM = (
    "Find who holds it with `sudo fuser -v /dev/nvidia*` on the host: often workers that outlived a"
    " crash, or a process in another container."
)


class GpuSnapshot(Diagnosis):
    """`device` is the fullest, and `users` are its listed processes, the largest first."""

    ids = ("gpu-snapshot-full", "gpu-snapshot")
    rank = Rank.GPU

    device: GpuMemory
    users: list[GpuUser]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if not (devices := program_statements.shown(measures, GpuMemory)):
            return
        device = max(devices, key=lambda each: each.used_bytes / each.total_bytes)
        latest = {
            each.pid: each
            for each in program_statements.shown(measures, GpuUser)
            if each.device == device.index
        }
        users = sorted(latest.values(), key=lambda each: -each.bytes)
        if device.used_bytes >= notable_sizes.FULL_GPU_SHARE * device.total_bytes:
            yield cls(device, users, claim=Claim("gpu", "likely"))
        else:
            yield cls(
                device,
                users,
                name="gpu-snapshot",
                severity="info",
                claim=Claim("nothing", "measured"),
            )

    def parts(self) -> list[tuple[float, float]]:
        return [(self.device.used_bytes, self.device.total_bytes)]

    def words(self) -> Words:
        device = self.device
        used, total = device.used_bytes, device.total_bytes
        in_use = f"{size(used)} of {size(total)} ({percent(used, total)}) was in use"
        users = [
            f"{each.name} (pid {each.pid}) {size(each.bytes)}" for each in self.users[:_MOST_USERS]
        ]
        evidence = [
            f"Its largest users were {listing(users)}." if users else "No process is listed for it."
        ]
        if self.id == "gpu-snapshot":
            return Words(
                f"The GPUs had room at that moment: on the fullest, GPU {device.index}, {in_use}.",
                evidence,
                "A program gives its memory back when it dies, so record the failing run:"
                f" `{remedies.RECORD_JOB}`.",
            )
        idle = ", though it was idle" if device.busy_percent == 0 else ""
        title = f"GPU {device.index} was nearly full{idle}: {in_use}."
        return Words(title, evidence, _STOP_THEM if users else _FIND_THEM)
