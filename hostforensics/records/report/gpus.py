"""The report's GPUs, their users and faults, and containers' shares of them."""

from msgspec import Struct

from hostforensics.records.workload import Workload


class GpuProcess(Struct):
    """A user of a GPU. It has no name where its pid could not be tied to a recorded process."""

    pid: int
    name: str | None
    peak_bytes: int | None
    kinds: list[str] = []
    cgroup: str | None = None
    in_job: bool | None = None
    mig_instance: int | None = None
    orphaned: bool | None = None
    deleted_executable: bool | None = None
    workload: Workload | None = None


class MigInstance(Struct):
    """A partition of a GPU."""

    id: int | None
    uuid: str | None
    total_bytes: int | None
    peak_used_bytes: int | None


class Gpu(Struct):
    """A device. `processes` is null when the list is unknown."""

    uuid: str
    name: str | None
    total_bytes: int | None
    peak_used_bytes: int | None
    processes: list[GpuProcess] | None
    index: int | None = None
    driver: str | None = None
    unified: bool = False
    reserved_bytes: int | None = None
    peak_utilization_percent: int | None = None
    peak_temperature_celsius: int | None = None
    peak_power_milliwatts: int | None = None
    throttle_reasons: list[str] | None = None
    ecc_corrected: int | None = None
    ecc_uncorrected: int | None = None
    mig: list[MigInstance] = []


class GpuEvent(Struct):
    """A GPU fault or a GPU's own out-of-memory error. Repeats are counted, not listed."""

    kind: str
    time: str | None
    seconds: float | None
    text: str
    count: int = 1
    xid: int | None = None
    points_at: str | None = None
    device: str | None = None
    pid: int | None = None
    name: str | None = None


class VgpuDevice(Struct):
    """A container's share of a device, at its peak. `limit_bytes` is 0 where there is no limit."""

    index: int
    uuid: str | None
    limit_bytes: int
    used_bytes: int
    context_bytes: int
    module_bytes: int
    buffer_bytes: int
    offset_bytes: int
    sm_util: int
    stale_bytes: int = 0
    dead_bytes: int = 0
    nvml_bytes: int | None = None


class Vgpu(Struct):
    """One container's HAMi region. `dead_slots` are live slots whose process is gone."""

    pod: str | None
    container: str | None
    layout: str | None
    live_slots: int | None
    exited_slots: int | None
    error: str | None
    devices: list[VgpuDevice]
    dead_slots: int | None = None
    workload: Workload | None = None
