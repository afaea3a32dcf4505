"""GPUs, their processes and HAMi's vGPU regions."""

from typing import Literal

from hostforensics.records.base import Count, Item, Record
from hostforensics.records.text_kinds import Sentence, Word, WorkloadName


class GpuProcess(Item):
    """A user of a device. Unless `local`, its pid may be from another pid namespace."""

    pid: Count
    local: bool
    kinds: list[Word] = []
    bytes: Count | None = None
    mig_instance: Count | None = None
    deleted_executable: bool | None = None


class MigInstance(Item):
    """A partition of a GPU."""

    id: Count | None = None
    uuid: Word | None = None
    total_bytes: Count | None = None
    used_bytes: Count | None = None


class Gpu(Item):
    """One device. `processes` is None when the list is unknown, and empty when there are none."""

    uuid: Word
    index: Count
    name: Word | None = None
    pci: Word | None = None
    total_bytes: Count | None = None
    used_bytes: Count | None = None
    reserved_bytes: Count | None = None
    # The device has no memory of its own, and uses the host's.
    unified: bool = False
    utilization_percent: Count | None = None
    temperature_celsius: Count | None = None
    power_milliwatts: Count | None = None
    throttle_mask: Count | None = None
    ecc_corrected: Count | None = None
    ecc_uncorrected: Count | None = None
    remap_failed: bool | None = None
    mig: list[MigInstance] = []
    processes: list[GpuProcess] | None = None
    # False if the driver may have left processes out of the list.
    processes_complete: bool = True

    @property
    def bytes_in_use(self) -> int | None:
        """A device with unified memory has no figure but its processes' sum."""
        users = self.processes
        if self.unified and users is not None and all(each.bytes is not None for each in users):
            return sum(each.bytes or 0 for each in users)
        return self.used_bytes


class GpuPoll(Record, tag="gpu"):
    """All the devices that one interface shows."""

    interface: Literal["nvml", "drm"]
    devices: list[Gpu]
    driver: Word | None = None


class GpuFault(Record, tag="gpu_fault"):
    """The driver or a device failed us."""

    kind: Literal["hang", "mismatch", "lost", "crash"]
    detail: Sentence
    device: Word | None = None


class VgpuDevice(Item):
    """A container's quota on one device, and the sums over its live slots."""

    index: Count
    uuid: Word | None
    limit_bytes: Count
    used_bytes: Count
    context_bytes: Count
    module_bytes: Count
    buffer_bytes: Count
    offset_bytes: Count
    sm_util: Count
    # What exited slots still show, and so what a reader that ignores their status would add.
    stale_bytes: Count = 0
    # The part of `used_bytes` in slots that are marked live although their process is dead.
    dead_bytes: Count = 0


class VgpuSlot(Item):
    """A slot that is marked live. `alive` is None when that could not be checked."""

    pid: Count
    host_pid: Count
    used_bytes: list[Count]
    alive: bool | None = None


class VgpuRegion(Item):
    """One container's shared region, or the reason that it could not be read."""

    pod: WorkloadName | None = None
    container: WorkloadName | None = None
    layout: Word | None = None
    devices: list[VgpuDevice] = []
    slots: list[VgpuSlot] = []
    exited_slots: Count | None = None
    # The region's own slot count, where it was out of range.
    bad_procnum: Count | None = None
    error: Sentence | None = None


class VgpuPoll(Record, tag="vgpu"):
    """All regions. It is written only when one of them has changed."""

    regions: list[VgpuRegion]
