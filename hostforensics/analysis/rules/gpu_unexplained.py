"""GPU memory is in use that no listed process explains."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.wording import gpu_sentences
from hostforensics.records.report.gpus import Gpu
from hostforensics.util.units import GIB, size

# A driver that does not say what it reserves counts up to this as use. Contexts take half of it.
_DRIVER_BYTES = GIB
_NOTABLE_SHARE = 0.02


class GpuUnexplained(Diagnosis):
    """`sees_all` is false if the driver hides processes of other pid namespaces."""

    ids = ("gpu-unexplained",)
    rank = Rank.GPU

    device: Gpu
    bytes: int
    sees_all: bool

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for history, device in devices.summaries(measures):
            count, then = devices.unexplained_bytes(history), history.fullest[1]
            usual = _DRIVER_BYTES / (1 if then.reserved_bytes is None else 2)
            if count > max(usual, _NOTABLE_SHARE * (then.total_bytes or 0)):
                yield cls(device, count, then.processes_complete)

    def subject(self) -> Subject:
        return Subject(None, device=self.device.uuid)

    def words(self) -> Words:
        why = (
            "A process that is exiting, or stuck in the driver, keeps its memory after it leaves"
            " the list."
        )
        return Words(
            f"{size(self.bytes)} of {gpu_sentences.name(self.device)} is in use, and no listed"
            " process explains it.",
            [why if self.sees_all else "Its holder may be in another container."],
            "On the host, run `sudo fuser -v /dev/nvidia*`. If nothing holds the device, reset it.",
        )
