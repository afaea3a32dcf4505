"""NVIDIA's driver hung, lost a GPU or does not match its library. A starved helper proves none."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import presence
from hostforensics.records.gpu import GpuFault
from hostforensics.records.report.verdict import Severity

_WORDS = {
    "gpu-driver-hung": (
        "The GPU driver did not answer: it is likely wedged.",
        "Look for Xid 119 or 120 in the kernel log. Drain the host, then reset the GPU or reboot.",
    ),
    "gpu-driver-mismatch": (
        (
            "The NVIDIA driver and its library have different versions (a mismatch), so no program"
            " can use the GPU."
        ),
        "The driver was upgraded while loaded. Reload the nvidia kernel modules, or reboot.",
    ),
    "gpu-lost": (
        "A GPU is lost: the driver can no longer reach it.",
        "Drain and reboot the host. If it recurs, check the card's seating, power and cooling.",
    ),
    "gpu-helper-crashed": (
        "The process that reads the GPUs crashed or was killed.",
        "If `nvidia-smi` fails too, reinstall the driver.",
    ),
    "gpu-helper-starved": (
        "The process that reads the GPUs got no time to run while the host was thrashing.",
        "This says nothing about the driver.",
    ),
}
_KINDS: dict[str, tuple[str, Severity]] = {
    "hang": ("gpu-driver-hung", "critical"),
    "mismatch": ("gpu-driver-mismatch", "critical"),
    "lost": ("gpu-lost", "critical"),
    "crash": ("gpu-helper-crashed", "warning"),
}


class GpuDriverFault(Diagnosis):
    """The first fault of its kind on a device."""

    ids = tuple(_WORDS)
    rank = Rank.GPU_FAULT

    fault: GpuFault

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        faults = reversed(presence.faults(measures.recording))
        for fault in {(each.kind, each.device): each for each in faults}.values():
            name, severity = _KINDS[fault.kind]
            if fault.kind == "hang" and _was_starved(measures, fault.t):
                name, severity = "gpu-helper-starved", "info"
            yield cls(fault, name=name, severity=severity)

    def words(self) -> Words:
        fault, (title, advice) = self.fault, _WORDS[self.id]
        return Words(
            title,
            [f"At {fault.t:.1f} s{f', {fault.device}' if fault.device else ''}: {fault.detail}."],
            advice,
        )


def _was_starved(measures: Measures, t: float) -> bool:
    """If all tasks were stalled for most of the helper's deadline, the helper was too."""
    recording = measures.recording
    if "memory_full" not in recording.polls:
        return False
    first, last = recording.poll_at(t - presence.USUAL_DEADLINE_SECONDS), recording.poll_at(t)
    stalled = (recording.polls["memory_full"][last] - recording.polls["memory_full"][first]) / 1e6
    return bool(2 * stalled > recording.t[last] - recording.t[first] > 0)
