"""A HAMi region has slots of dead or exited processes, or a slot count that cannot be."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import vgpu_quotas
from hostforensics.analysis.wording import gpu_sentences
from hostforensics.analysis.wording.terms import capitalised, vgpu_container
from hostforensics.records.report.gpus import VgpuDevice
from hostforensics.util.units import plural, size


class VgpuSlots(Diagnosis):
    """`device` is None for the slot count, which is the whole region's."""

    ids = ("vgpu-bad-count", "vgpu-dead-slots", "vgpu-exited-slots")
    rank = Rank.GPU

    peak: vgpu_quotas.Peak
    device: VgpuDevice | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for peak in vgpu_quotas.peaks(measures):
            if peak.region.bad_procnum is not None:
                yield cls(peak, None)
            for device in peak.shown.devices:
                if device.dead_bytes:
                    yield cls(peak, device, name="vgpu-dead-slots", severity="info")
                if device.stale_bytes:
                    yield cls(peak, device, name="vgpu-exited-slots", severity="info")

    def words(self) -> Words:
        device, name = self.device, capitalised(vgpu_container(self.peak.shown))
        if device is None:
            return Words(
                f"{name} has an impossible slot count in its vGPU region:"
                f" {self.peak.region.bad_procnum:,}.",
                ["The tenant can write this count, so it is clamped to between 0 and 1,024."],
                "Distrust the region's figures, and compare them with NVML's.",
            )
        if self.id == "vgpu-dead-slots":
            return Words(
                f"{name} has {plural(self.peak.shown.dead_slots or 0, 'vGPU slot')} marked live"
                f" whose process is dead, showing {size(device.dead_bytes)} on device"
                f" {device.index}.",
                [
                    "A killed process cannot clear its slot. HAMi's metrics still count it.",
                    gpu_sentences.seen_by_nvml(device),
                ],
                "HAMi clears such a slot when another process joins, or before it refuses an"
                " allocation.",
            )
        return Words(
            f"{name} has exited vGPU slots that still show {size(device.stale_bytes)} on device"
            f" {device.index}; they are not counted.",
            [
                "A reader that ignores their status would say"
                f" {size(device.used_bytes + device.stale_bytes)}, not {size(device.used_bytes)}."
            ],
            "HAMi's own metrics leave them out from 2.10 on.",
        )
