"""A made-up recording that has every type of record."""

from hostforensics.records import gate, gpu, refusals, scan, session
from hostforensics.records.base import Missing
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.poll import Compressed, SwapDevice
from hostforensics.records.statements import Statement
from tests.support import logs
from tests.support.hosts import Story, cgroup, docker
from tests.support.run import GIB, MIB


def story():
    made = Story(
        label="fixture",
        kernel="6.1.0",
        cpus=4,
        boot_id="b" * 32,
        cgroup_version="v2",
        follows_tests=True,
    )
    load = gate.Snapshot(
        made.host.started_unix_seconds, [0.1, 0.1, 0.1], 0.2, 4, [gate.Named(9, "cc1")]
    )
    reaped = gate.Handled(8, "server", [], "stopped", "")
    made.add(
        gate.HostState(0, gate.Precheck(True, load, 1.0, 2, [0, 0], [reaped], [], load)),
        session.JobStart(0, ["make", "test"], 500),
        Missing(0, "a source", "it was denied"),
        scan.KernelScan(0, {"tcp": 300 * MIB}, [scan.SlabCache("dentry", 50 * MIB, 9)], [scan.HugePagePool(2 * MIB, 0, 0, 0)], [scan.Segment(3, 40 * MIB, 0, 7, 0)], {"a.c:1": MIB}, 3),
        scan.TmpfsScan(0, [scan.TmpfsMount(20, "/dev/shm", 100 * MIB, GIB)], 200 * MIB),
        scan.DescriptorScan(0, [scan.OpenCounts(600, 40, 2, 9, 0, ["/dev/nvidia0"])], [scan.SharedObject("memfd", 60 * MIB, 600, 1, 5)], 2, 2, 0, 51),
        scan.ProcessScan(0, [scan.ProcessDetail(600, 3 * GIB, 3 * GIB, 6 * MIB, 0)]),
        gpu.VgpuPoll(0, [gpu.VgpuRegion("pod", "main", "v1", [gpu.VgpuDevice(0, "GPU-1", 4 * GIB, GIB, 0, 0, GIB, 0, 5)], [gpu.VgpuSlot(1, 600, [GIB], True)], 0)]),
        refusals.LimitUse(1, "cgroup-tasks", 512, 12, cgroup=docker("a")),
        refusals.Printed(1, Statement("compiler-refused", {"requested_bytes": MIB}, "cc1")),
        refusals.OutputRead(4.7, 2000, 0.1),
        TestRun(1, 0, "test_big", "pytest", "passed", 1, None, 500, 10 * MIB, 110 * MIB, 10 * MIB),
    )  # fmt: skip
    for n in range(6):
        job = [(500, "unit-tests", 210 * MIB, {"in_job": True, "cgroup": docker("a")})] * (n < 5)
        poll = made.poll(
            [*job, (600, "hog", 3 * GIB, {"cgroup": docker("b")})],
            [cgroup(docker("a"), 210 * MIB, limit=GIB), cgroup(docker("b"), 3 * GIB)],
            oom_kill=int(n == 5), total=5 * GIB, shmem=200 * MIB, hidden=400 * MIB,
        )  # fmt: skip
        poll.swap, poll.compressed = (
            [SwapDevice("/dev/zram0", GIB, 90 * MIB)],
            [Compressed("zram0", 90 * MIB, 30 * MIB)],
        )
        poll.pressure = {"memory_some": 1000 * n, "memory_full": 500 * n}
        user = gpu.GpuProcess(600, True, ["compute"], GIB)
        made.add(
            gpu.GpuPoll(
                n,
                "nvml",
                [
                    gpu.Gpu(
                        "GPU-1",
                        0,
                        "Card",
                        "0000:01:00",
                        16 * GIB,
                        2 * GIB,
                        mig=[gpu.MigInstance(1)],
                        processes=[user],
                    )
                ],
                "580",
            )
        )
    lines = logs.report([(500, "unit-tests", 210), (600, "hog", 3072), *logs.DAEMONS])
    return made.add(
        session.ClockStep(2, 5),
        gpu.GpuFault(3, "hang", "no answer"),
        session.KernelLine(3, "NVRM: Xid (PCI:0000:01:00): 31, pid=600, name=hog, a fault"),
        *(session.KernelLine(4.5, line, uptime_seconds=1004.5) for line in lines),
        session.JobSignal(4.6, 10),
        session.JobEnd(4.7, 137, 9, 210 * MIB),
        gate.LoadAfter(5, load, 0.5),
        session.Thinned(0, 6, 6),
    )
