"""A container is at its HAMi vGPU quota, or its region disagrees with what NVML shows."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import notable_sizes
from hostforensics.analysis.measures import job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.gpu import vgpu_quotas
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.analysis.wording import gpu_sentences
from hostforensics.analysis.wording.terms import capitalised, vgpu_container
from hostforensics.records.report.gpus import Vgpu, VgpuDevice
from hostforensics.util.units import MIB, size

# The region leaves out each context and whatever HAMi does not intercept.
_USUAL_BYTES, _USUAL_SHARE = 512 * MIB, 0.2


class VgpuQuota(Diagnosis):
    """`living_bytes` leaves out the slots of dead processes."""

    ids = ("vgpu-quota", "vgpu-differs")
    rank = Rank.GPU

    region: Vgpu
    device: VgpuDevice
    living_bytes: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for _, region in vgpu_quotas.peaks(measures):
            for device in region.devices:
                limit = device.limit_bytes
                living = device.used_bytes - device.dead_bytes
                seen = device.nvml_bytes
                if limit and device.used_bytes >= notable_sizes.FULL_GPU_SHARE * limit:
                    claim = None if job_ending.command(measures) else Claim("gpu", "likely")
                    sign = Sign(
                        Event.CAME_NEAR, claim, Pool("gpu", region.container or device.uuid)
                    )
                    yield cls(region, device, living, sign=sign)
                if seen is not None and abs(seen - living) > max(
                    _USUAL_BYTES, _USUAL_SHARE * living
                ):
                    yield cls(
                        region,
                        device,
                        living,
                        name="vgpu-differs",
                        severity="warning" if 0 < limit < seen else "info",
                    )

    def words(self) -> Words:
        device, name = self.device, capitalised(vgpu_container(self.region))
        used, limit, place = device.used_bytes, device.limit_bytes, f"on device {device.index}"
        if self.id == "vgpu-differs":
            over = f", over its quota of {size(limit)}" if self.severity == "warning" else ""
            return Words(
                f"{name} counts {size(self.living_bytes)} {place}, but NVML shows"
                f" {size(device.nvml_bytes)}{over}.",
                ["The region counts only the allocations that HAMi intercepts."],
                "Check that each of its processes loads HAMi's library, and that none writes to the"
                " region.",
            )
        return Words(
            f"{name} is {'over' if used > limit else 'at'} its vGPU quota {place}: it uses"
            f" {size(used)} of {size(limit)}.",
            [
                "HAMi refuses allocations beyond the quota, however much of the device is free.",
                gpu_sentences.seen_by_nvml(device),
            ],
            "Raise its nvidia.com/gpumem, or make it use less.",
        )
