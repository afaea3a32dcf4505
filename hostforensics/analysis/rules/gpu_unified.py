"""A GPU with unified memory took the host's RAM, which no RSS shows and no cgroup limit caps."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.wording import gpu_sentences, remedies
from hostforensics.analysis.wording.terms import lines_at_most
from hostforensics.records.report.gpus import Gpu
from hostforensics.util.units import size


class GpuUnified(Diagnosis):
    """`users` are those at its fullest."""

    ids = ("gpu-unified",)
    rank = Rank.GPU

    device: Gpu
    users: list[devices.User]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for history, device in devices.summaries(measures):
            if device.unified and device.peak_used_bytes:
                yield cls(device, devices.users(measures, *history.fullest), severity="info")

    def words(self) -> Words:
        return Words(
            f"{gpu_sentences.name(self.device)} has unified memory: its processes took"
            f" {size(self.device.peak_used_bytes)} of the host's RAM.",
            [
                *lines_at_most(map(gpu_sentences.held, self.users), 5),
                "It is in no process's RSS, and the ledger shows it as gpu_unified.",
            ],
            remedies.for_hidden("gpu_unified"),
        )
