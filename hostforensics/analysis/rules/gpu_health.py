"""A GPU has memory errors that it could not mend, or was slowed by more than its power cap."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.wording import gpu_sentences
from hostforensics.analysis.wording.terms import listing
from hostforensics.records.report.gpus import Gpu


class GpuHealth(Diagnosis):
    """`reasons` are those for which it was slowed."""

    ids = ("gpu-ecc", "gpu-throttled")
    rank = Rank.GPU

    device: Gpu
    reasons: list[str]

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for history, device in devices.summaries(measures):
            if device.ecc_uncorrected or any(each.remap_failed for _, each in history.samples):
                yield cls(device, [])
            if reasons := [
                each for each in device.throttle_reasons or [] if each != devices.POWER_CAP
            ]:
                yield cls(device, reasons, name="gpu-throttled", severity="info")

    def words(self) -> Words:
        device, name = self.device, gpu_sentences.name(self.device)
        if self.reasons:
            heat = f"It reached {device.peak_temperature_celsius or 'an unknown number of'} °C."
            return Words(
                f"{name} was slowed down: {listing(self.reasons)}.",
                [heat],
                "Check its cooling and its power supply.",
            )
        return Words(
            f"{name} has memory errors that it could not mend.",
            [
                f"It counts {device.ecc_uncorrected or 0} uncorrected errors since the driver was"
                " loaded."
            ],
            "Drain it and reset it. If they return, replace it.",
        )
