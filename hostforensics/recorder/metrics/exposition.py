"""Records as Prometheus's text format. What is unknown is left out, and labels are bounded."""

import collections
import heapq
import typing
from collections.abc import Iterable, Iterator, Mapping

from hostforensics.domain import accounting
from hostforensics.domain.workload_directory import Directory
from hostforensics.recorder.growth.process_watch import Growing
from hostforensics.records.gpu import Gpu, VgpuRegion
from hostforensics.records.metric_figures import Conclusions
from hostforensics.records.poll import Poll
from hostforensics.records.report.kills import Cause
from hostforensics.records.session import Host

_MOST_GPUS, _MOST_VGPUS, _MOST_GROWING, _LONGEST_LABEL = 64, 100, 10, 253
_Sample = tuple[Mapping[str, object], float | None]


def metric(name: str, meaning: str, samples: Iterable[_Sample] | float | None) -> str:
    """Return one metric. A name that ends in `_total` is a counter."""
    rows = samples if isinstance(samples, Iterable) else [({}, samples)]
    name = f"hostforensics_{name}"
    # node_exporter drops the whole file if two samples have the same labels.
    values = {_labels(labels): value for labels, value in rows if value is not None}
    kind = "counter" if name.endswith("_total") else "gauge"
    head = f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n" if values else ""
    return head + "".join(f"{name}{labels} {value}\n" for labels, value in values.items())


def _labels(labels: Mapping[str, object]) -> str:
    def quoted(value: object) -> str:
        text = str(value)[:_LONGEST_LABEL]
        return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")

    pairs = ",".join(f'{key}="{quoted(value)}"' for key, value in labels.items())
    return f"{{{pairs}}}" if pairs else ""


def _by(label: str, values: Mapping[str, int]) -> Iterator[_Sample]:
    return (({label: key}, value) for key, value in values.items())


def ledger(poll: Poll, host: Host) -> Iterator[str]:
    """Yield the host's memory at a poll."""
    info = poll.meminfo
    yield metric("kernel_oom_kills_total", "The kernel's own count.", poll.vmstat.get("oom_kill"))
    stalled = poll.pressure.get("memory_full")
    yield metric(
        "memory_stalled_seconds_total",
        "Time in which all work waited for memory.",
        None if stalled is None else stalled / 1e6,
    )
    if not {"MemTotal", accounting.LAST_COMMON_LINE, *accounting.NEEDED_LINES.values()} <= set(
        info
    ):
        return
    pools = info.get("HugePages_Total", 0) * info.get("Hugepagesize", 0)
    found = accounting.account(info, info.__contains__, poll.per_cpu_free_bytes or 0, pools, host)
    if host.emulation:
        del found.buckets["unaccounted"]
    yield metric("memory_size_bytes", "MemTotal.", info["MemTotal"])
    yield metric("memory_available_bytes", "What can be had without swapping.", found.available)
    yield metric(
        "memory_bytes", "The ledger, which sums to MemTotal.", _by("bucket", found.buckets)
    )


def conclusions(kills: Mapping[str, int], latest: Conclusions | None) -> Iterator[str]:
    """Yield the kills and the holders. Each cause starts at zero, so that its first kill shows."""
    causes = {cause: kills.get(cause, 0) for cause in typing.get_args(Cause)}
    yield metric("oom_kills_total", "Kills since the recorder started.", _by("cause", causes))
    if latest:
        yield metric(
            "unaccounted_holder_bytes",
            "Named parts of the unaccounted bucket.",
            _by("holder", latest.unaccounted),
        )
        yield metric("shmem_holder_bytes", "Parts of the shmem bucket.", _by("kind", latest.shmem))


def growth(growing: list[Growing]) -> Iterator[str]:
    """Yield the programs that grow steadily and have the least time left. A pid is no label."""
    rates, first = collections.defaultdict[str, float](float), dict[str, Growing]()
    for each in sorted(growing, key=lambda each: each.seconds_until_full):
        rates[each.process.name] += each.bytes_per_second
        first.setdefault(each.process.name, each)
    top = list(first.items())[:_MOST_GROWING]
    yield metric(
        "process_growth_bytes_per_second",
        "Steady growth of the anonymous memory and swap of the processes of one name.",
        (({"name": name}, round(rates[name])) for name, _ in top),
    )
    yield metric(
        "process_until_full_seconds",
        "Time until the first of them reaches its nearest limit.",
        (
            ({"name": name, "limit": each.limit}, round(each.seconds_until_full))
            for name, each in top
        ),
    )


def gpus(devices: list[Gpu]) -> Iterator[str]:
    """Yield each device's use."""
    named = [({"gpu": each.index, "uuid": each.uuid}, each) for each in devices[:_MOST_GPUS]]
    yield metric(
        "gpu_used_bytes", "Device memory in use.", ((key, gpu.bytes_in_use) for key, gpu in named)
    )
    yield metric("gpu_size_bytes", "Device memory.", ((key, gpu.total_bytes) for key, gpu in named))
    yield metric(
        "gpu_processes",
        "Processes that use the device.",
        ((key, len(gpu.processes)) for key, gpu in named if gpu.processes is not None),
    )


def _vgpu_labels(region: VgpuRegion, names: Directory) -> dict[str, object]:
    """`pod` is the name, as on every other metric. It is empty until the node's files give one."""
    pod, labels = names.by_id.get(region.pod or ""), {"pod": "", "pod_uid": region.pod or ""}
    named = {"namespace": pod.namespace, "pod": pod.pod, "pod_name": pod.pod} if pod else {}
    return {**labels, "container": region.container or "", **named}


def vgpus(regions: list[VgpuRegion], names: Directory) -> Iterator[str]:
    """Yield the use and the quota of the containers that use the most."""
    shares = (
        (_vgpu_labels(region, names) | {"gpu": each.index}, each)
        for region in regions
        for each in region.devices
    )
    top = heapq.nlargest(_MOST_VGPUS, shares, key=lambda each: each[1].used_bytes)
    yield metric(
        "vgpu_used_bytes", "Use by live slots.", ((key, each.used_bytes) for key, each in top)
    )
    yield metric(
        "vgpu_limit_bytes", "The quota.", ((key, each.limit_bytes or None) for key, each in top)
    )
    yield metric(
        "vgpu_unreadable_regions",
        "Regions that are bad or torn.",
        sum(bool(each.error) for each in regions),
    )
