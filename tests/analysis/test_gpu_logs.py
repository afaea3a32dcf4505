"""GPU faults and GPU out-of-memory lines are never a host OOM kill."""

import pytest

from hostforensics.parsers import xid
from hostforensics.records.base import Missing
from hostforensics.records.gpu import GpuFault, GpuPoll
from hostforensics.records.session import KernelLine
from tests.support import logs
from tests.support.hosts import Story
from tests.support.run import ids, missing, report_of_text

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


RECOVERY = "GPU recovery action changed from 0x0 (None) to "


@pytest.mark.parametrize(
    ("numbers", "text", "severity", "advice", "detaches"),
    [
        ((45, 14, 137), "", "info", "can stay in use", False),
        ((43, 63, 92), "", "warning", "can stay in use", False),
        ((63, 94), "", "warning", "Reset it when that is convenient", False),
        ((8, 13, 31, 32, 69, 94), "", "warning", "Restart the program", False),
        ((48, 62, 64, 74, 95, 109, 119, 120, 140), "", "critical", "reset the GPU", True),
        ((79,), "", "critical", "reboot", True),
        ((154,), RECOVERY + "0x1 (GPU Reset Required)", "critical", "reset the GPU", True),
        ((154,), RECOVERY + "0x2 (Node Reboot Required)", "critical", "reboot", True),
        ((154,), RECOVERY + "0x4 (Drain and Reset)", "warning", "work finish", False),
        ((999,), "", "warning", "catalogue", True),
    ],
)
def test_an_xid_follows_the_catalogues_action(numbers, text, severity, advice, detaches):
    for number in numbers:
        line = f"NVRM: Xid (PCI:0000:0a:00): {number}, {text or 'a fault'}"
        (found,) = report_of_text(logs.dmesg([line])).findings
        assert (found.severity, advice in found.advice) == (severity, True), number
        assert ("Drain" in found.advice) == (severity == "critical"), number
        assert xid.may_need_reset("xid", {"number": str(number)}, line) == detaches, number


LATE = GpuFault(0.5, "hang", "no answer within 5 s, so its helper was killed")
NO_LIBRARY = Missing(0.6, "NVIDIA GPUs", "NVML did not start", "Install libnvidia-ml.so.1.")


def report_with(*records):
    story = Story()
    story.poll()
    story.add(*records).poll()
    return story.report()


@pytest.mark.parametrize("fault", [LATE, GpuFault(0.5, "crash", "its helper was killed")])
def test_without_a_gpu_a_failed_helper_is_no_gpu_fault(fault):
    report = report_with(fault, NO_LIBRARY)
    assert (ids(report), report.gpu_events, report.timeline.marks) == ([], [], [])
    assert ("GPU" in report.headline, "libnvidia" in missing(report)) == (False, False)


@pytest.mark.parametrize(
    "records",
    [
        [GpuPoll(0, "nvml", []), LATE],
        [KernelLine(-50, "NVRM: GPU at PCI:0000:0a:00: GPU-1234-abcd"), LATE],
        [GpuFault(0.5, "hang", "no answer within 8 s, so its helper was killed")],
    ],
)
def test_with_any_sign_of_a_gpu_a_late_helper_is_a_hung_driver(records):
    assert ids(report_with(*records), "critical") == ["gpu-driver-hung"]


def test_a_size_that_nvidia_smi_cut_short_still_names_its_holder():
    report = report_of_text(
        "|   0  NVIDIA H200          On  |   00000000:00:06.0 Off |        0 |\n"
        "| N/A   40C    P0   100W /  700W |  139000MiB / 143771MiB |      0%      Default |\n"
        "|    0   N/A  N/A      4242      C   ./trainer       13812... |\n"
    )
    assert "trainer" in " ".join([report.headline, *report.findings[0].evidence])
