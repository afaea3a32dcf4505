"""Thresholds on GPUs."""

from hostforensics.records.gpu import Gpu, GpuPoll, GpuProcess, VgpuDevice, VgpuPoll, VgpuRegion
from tests.support import logs
from tests.support.edges import Edges
from tests.support.hosts import Story
from tests.support.run import MIB, ids, report_of_text

edge = Edges()


def gpu(used, listed, total=10_000, reserved=0):
    users = [GpuProcess(40, True, bytes=listed * MIB)]
    device = Gpu(
        "GPU-1",
        0,
        total_bytes=total * MIB,
        used_bytes=used * MIB,
        reserved_bytes=reserved,
        processes=users,
    )
    story = Story().add(GpuPoll(0, "nvml", [device]))
    story.poll()
    return ids(story.report())


@edge(8900, 9100)
def gpu_nearly_full(used):
    return "gpu-nearly-full" in gpu(used, used)


@edge(490, 530, 10_000, 0)
@edge(1000, 1050, 10_000, None)
@edge(1950, 2050, 100_000, 0)
def gpu_unexplained(size, total, reserved):
    return "gpu-unexplained" in gpu(100 + size, 100, total, reserved)


@edge(9, 11)
def gpu_lines_are_separate_events(seconds):
    line = ["NVRM: Xid (PCI:0000:3b:00): 31, pid=7, name=app, Ch 00000008"]
    return (
        len(report_of_text(logs.dmesg(line, 100) + logs.dmesg(line, 100 + seconds)).gpu_events) == 2
    )


@edge(890, 910)
def vgpu_quota(used):
    device = VgpuDevice(0, None, 1000 * MIB, used * MIB, 0, 0, 0, 0, 0)
    story = Story().add(VgpuPoll(0, [VgpuRegion(layout="v1", devices=[device])]))
    story.poll()
    return "vgpu-quota" in ids(story.report())


test_both_sides = edge.as_test()
