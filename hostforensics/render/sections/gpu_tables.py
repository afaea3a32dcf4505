"""The tables of GPUs."""

from collections.abc import Iterator

from hostforensics.analysis.wording.terms import describe_gpu_event, workload_name
from hostforensics.records.report import Report
from hostforensics.render.sections.source_tables import is_recorded
from hostforensics.render.table import Cell, Table, counted, date_and_time, place, sized, table
from hostforensics.util.units import size


def gpus(report: Report) -> Iterator[Table]:
    """Yield the tables of devices, their processes, events and vGPU regions."""
    rows: list[list[Cell | str | None]] = []
    for gpu in report.gpus:
        power = gpu.peak_power_milliwatts and gpu.peak_power_milliwatts // 1000
        total = "the host's" if gpu.unified else sized(gpu.total_bytes)
        rows.append(
            [
                f"{gpu.index}: {gpu.name or gpu.uuid}",
                Cell(size(gpu.peak_used_bytes), gpu.peak_used_bytes),
                total,
                counted(gpu.peak_utilization_percent),
                counted(gpu.peak_temperature_celsius),
                counted(power),
            ]
        )
        rows += [
            [
                f"{gpu.index}: MIG instance {each.id}",
                sized(each.peak_used_bytes),
                sized(each.total_bytes),
                None,
                None,
                None,
            ]
            for each in gpu.mig
        ]
    yield table(
        "gpus",
        "GPUs",
        "Each figure is its peak. A MIG instance is a partition of a GPU.",
        "GPU|Used|Memory|Busy %|°C|Watts",
        rows,
    )
    yield table(
        "gpu-processes",
        "Processes on GPUs",
        "A pid without a name is from another pid namespace, or ended between polls.",
        "GPU|Name|Pid|Peak|Kind|In",
        [
            [
                str(gpu.index),
                each.name,
                counted(each.pid),
                Cell(size(each.peak_bytes), each.peak_bytes),
                ", ".join(each.kinds),
                place(each.cgroup, each.workload),
            ]
            for gpu in report.gpus
            for each in gpu.processes or []
        ],
    )
    yield table(
        "gpu-events",
        "GPU events",
        "An Xid is the NVIDIA driver's number for a fault." * any(e.xid for e in report.gpu_events),
        "When|Kind|Times|Text",
        [
            [
                each.time and date_and_time(each.time),
                describe_gpu_event(each),
                counted(each.count),
                each.text,
            ]
            for each in report.gpu_events
        ],
    )
    rows = []
    for region in report.vgpu:
        text = workload_name(region.workload) if region.workload else region.container
        name = Cell((text or "(a file)").removeprefix("container "), detail=region.pod)
        rows += [
            [
                name,
                str(each.index),
                sized(each.used_bytes),
                sized(each.limit_bytes or None),
                *map(
                    sized,
                    (each.context_bytes, each.module_bytes, each.buffer_bytes, each.offset_bytes),
                ),
                counted(each.sm_util),
                sized(each.nvml_bytes),
                region.error,
            ]
            for each in region.devices
        ] or [[name, *[None] * 9, region.error or "no device yet"]]
    yield table(
        "vgpu",
        "HAMi vGPU",
        f"Sums over each container's live slots{', at its peak' * is_recorded(report)}. SM is the"
        " use of the GPU's cores.",
        "Container|GPU|Used|Quota|Context|Module|Buffer|Offset|SM %|NVML|Problem",
        rows,
    )
