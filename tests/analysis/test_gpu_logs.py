"""GPU faults and GPU out-of-memory lines are never a host OOM kill."""

import pytest

from hostforensics.records.session import KernelLine
from tests.support import logs
from tests.support.hosts import Story
from tests.support.run import ids, report_of_text

XID = "NVRM: Xid (PCI:0000:0a:00): 31, pid=4242, name=train, Ch 00000008, MMU Fault"
LINES = [
    (XID, "gpu-xid", "points at the program"),
    (
        (
            "NVRM: Xid (PCI:0000:0a:00 GPU-I:05): 79, pid='<unknown>', name=<unknown>, GPU has"
            " fallen off the bus."
        ),
        "gpu-xid",
        "points at the hardware",
    ),
    ("NVRM: fallen off the bus and is not responding to commands.", "gpu-off-bus", "Drain"),
    ("NVRM: API mismatch: the client has the version 550.54, but", "gpu-mismatch", "Reload"),
    (
        (
            "NVRM: nvCheckOkFailedNoLog: Check failed: Out of memory [NV_ERR_NO_MEMORY]"
            " (0x00000051) returned from x"
        ),
        "gpu-driver-oom",
        "successful runs",
    ),
    (
        "pt_main[4250]: segfault at 0 ip 7f00 sp 7ffd error 4 in libcuda.so.575.51.03[7f00+e00000]",
        "cuda-segfault",
        "matches the driver",
    ),
    (
        (
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 200.00 GiB. GPU 0 has a"
            " total capacity of 139.80 GiB of which 139.29 GiB is free."
        ),
        "cuda-oom",
        "batch size",
    ),
    ("RuntimeError: CUDA error: out of memory", "cuda-oom", "batch size"),
    (
        "[HAMI-core ERROR (pid:9 thread=1 allocator.c:54)]: Device 0 OOM 5368709120 / 4294967296",
        "vgpu-oom",
        "gpumem",
    ),
]


@pytest.mark.parametrize(("line", "name", "advice"), LINES)
def test_in_a_paste(line, name, advice):
    report = report_of_text(logs.dmesg([line] * 3))
    assert (report.kills, ids(report), [each.count for each in report.gpu_events]) == (
        [],
        [name],
        [3],
    )
    assert advice in report.findings[0].advice


def test_on_the_timeline():
    story = Story().add(
        KernelLine(-50, "NVRM: GPU at PCI:0000:0a:00: GPU-1234-abcd"), KernelLine(0.5, XID)
    )
    story.poll()
    story.poll()
    report = story.report()
    assert [(mark.seconds, mark.label) for mark in report.timeline.marks] == [(0.5, "Xid 31")]
    assert (report.gpu_events[0].device, report.gpu_events[0].pid) == ("GPU-1234-abcd", 4242)
