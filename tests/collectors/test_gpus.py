"""The real pynvml against a stand-in library, and DRM on a made-up tree."""

import json
import subprocess
from pathlib import Path

import pytest

from hostforensics.collectors.drm import Drm
from tests.support.hosts import Tree, docker
from tests.support.run import (
    GIB,
    HOSTFORENSICS,
    MIB,
    cli,
    finding,
    ids,
    missing,
    need,
    python,
    report_of,
    shell,
)


def collect(tree, environment, *options):
    done = cli(
        "collect",
        "--root",
        tree.root,
        "--interval",
        "300ms",
        "-o",
        "out.zip",
        *options,
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    return report_of("out.zip")


@pytest.fixture
def tree():
    return Tree().process(40, "trainer", cgroup=docker("a"), exe="/usr/bin/python3")


def test_two_gpus_and_who_holds_them(tree, standin):
    tree.process(
        41, "server", cgroup="/user.slice/session-3.scope", exe="/ci/build/server (deleted)"
    )
    tree.process(42, "forked", ppid=40, fds=["/dev/nvidia0"]).process(
        43, "nvidia-persiste", fds=["/dev/nvidiactl"]
    )
    report = collect(tree, standin(mode="graphics", users="0:40:15000 1:41:2000", unlisted_mib=900))
    first, second = report.gpus
    assert (first.total_bytes, first.peak_used_bytes, first.reserved_bytes) == (
        16 * GIB,
        15900 * MIB,
        256 * MIB,
    )
    assert (
        first.peak_utilization_percent,
        first.peak_temperature_celsius,
        first.peak_power_milliwatts,
        first.ecc_corrected,
    ) == (55, 61, 180000, 4)
    (user,) = first.processes
    assert (user.name, user.peak_bytes, user.cgroup, user.kinds, user.orphaned) == (
        "trainer",
        15000 * MIB,
        docker("a"),
        ["compute", "graphics", "mps"],
        False,
    )
    assert (
        "trainer (pid 40) in container aaaaaaaaaaaa held 14.6 GiB"
        in finding(report, "gpu-nearly-full").title
    )
    assert "server (pid 41)" in finding(report, "gpu-orphan").title
    assert (
        second.processes[0].deleted_executable,
        "900 MiB" in finding(report, "gpu-unexplained").title,
    ) == (True, True)
    assert finding(report, "gpu-unlisted-holders").evidence == [
        "forked (pid 42) has /dev/nvidia0 open."
    ]
    assert (report.timeline.gpu_processes[0].name, report.timeline.gpu_processes[0].bytes[-1]) == (
        "trainer",
        15000 * MIB,
    )


CUDA_DEVICES = ["/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia-uvm"]


def test_a_forked_child_keeps_the_memory_that_is_listed_under_its_dead_parent(tree, standin):
    tree.process(42, "worker", fds=CUDA_DEVICES).process(43, "monitor", fds=["/dev/nvidiactl"])
    report = collect(tree, standin(gpus=1, users="0:41:15000"))
    kept, full = finding(report, "gpu-unlisted-holders"), finding(report, "gpu-nearly-full")
    assert report.headline.startswith(
        "14.6 GiB of GPU 0 (Stand-in 16GB) is still listed under pid 41, which has ended: worker (pid 42)"
    )
    assert (kept.severity, len(kept.evidence), "`kill 42`" in kept.advice) == ("warning", 1, True)
    assert full.evidence == ["14.6 GiB was listed under pid 41, which has ended."]
    assert "container" not in full.advice


def test_no_one_of_several_unlisted_holders_is_blamed(tree, standin):
    tree.process(42, "worker", fds=CUDA_DEVICES).process(43, "worker", fds=CUDA_DEVICES)
    kept = finding(collect(tree, standin(gpus=1, users="0:41:6000")), "gpu-unlisted-holders")
    assert ("one of 2 processes" in kept.title, "kill" in kept.advice) == (True, False)


@pytest.mark.parametrize(("pid", "polls"), [(40, "3"), (41, "1")], ids=["alive", "seen-once"])
def test_a_fork_is_no_leak_until_its_parent_is_known_dead(tree, standin, pid, polls):
    tree.process(42, "worker", ppid=40, fds=CUDA_DEVICES)
    report = collect(tree, standin(gpus=1, users=f"0:{pid}:6000"), "--count", polls)
    assert finding(report, "gpu-unlisted-holders").severity == "info"


def test_mig(tree, standin):
    report = collect(tree, standin(mode="mig", gpus=1, users="0:40:3900"))
    (gpu,) = report.gpus
    assert [(each.id, each.total_bytes, each.peak_used_bytes) for each in gpu.mig] == [
        (5, 4 * GIB, 3900 * MIB)
    ]
    assert (
        gpu.processes[0].mig_instance,
        report.headline.startswith("MIG instance 5 of GPU 0"),
    ) == (5, True)


def test_unified_memory_is_in_the_hosts_ledger_once(standin):
    report = collect(
        Tree(hidden=3 * GIB).process(40, "llama", cgroup=docker("a")),
        standin(mode="unified", gpus=1, users="0:40:3000"),
    )
    (holder,) = report.memory.unaccounted_holders
    assert (holder.name, holder.bytes, holder.cgroup, report.gpus[0].total_bytes) == (
        "gpu_unified",
        3000 * MIB,
        docker("a"),
        None,
    )
    assert sum(report.memory.buckets.values()) == report.memory.total_bytes
    assert "cgroup limit does not cap" in report.findings[0].advice


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "word"),
    [
        (4, "Permission"),
        (9, "Driver Not Loaded"),
        (12, "Not Found"),
        (15, "lost"),
        (18, "mismatch"),
        (999, "Unknown"),
    ],
)
def test_nvml_does_not_start(tree, standin, error, word):
    report = collect(tree, standin(init_error=error), "--count", "1")
    assert (report.gpus, word in missing(report)) == ([], True)
    assert ids(report) == {15: ["gpu-lost"], 18: ["gpu-driver-mismatch"]}.get(error, [])


@pytest.mark.slow
@pytest.mark.parametrize("has_driver", [False, True])
def test_the_library_is_advised_only_beside_its_driver(tree, standin, has_driver):
    if has_driver:
        tree.write("proc/driver/nvidia/version", "NVRM version: Kernel Module  550.54.15  Tue")
    report = collect(tree, standin(init_error=12), "--count", "1")
    assert ("libnvidia-ml.so.1" in missing(report)) == has_driver


@pytest.mark.parametrize(
    ("mode", "word"), [("denied", "Permission"), ("wrong-stride", "struct size")]
)
def test_unknown_is_never_no_processes(tree, standin, mode, word):
    report = collect(
        tree, standin(mode=mode, gpus=1, users="0:40:100 0:41:100 0:42:100"), "--count", "1"
    )
    assert (report.gpus[0].processes, word in missing(report)) == (None, True)
    assert report.gpus[0].peak_used_bytes == (None if mode == "denied" else 300 * MIB)


def test_an_old_driver_with_missing_symbols(tree, standin):
    gpu = collect(tree, standin("old", mode="no-sizes", users="0:40:100"), "--count", "1").gpus[0]
    assert [(each.name, each.peak_bytes) for each in gpu.processes] == [("trainer", None)]
    assert (gpu.peak_used_bytes, gpu.peak_temperature_celsius, gpu.throttle_reasons) == (
        356 * MIB,
        None,
        None,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "names"),
    [
        ("lost", ["gpu-lost"]),
        ("crash", ["gpu-helper-crashed"]),
        ("ailing", ["gpu-ecc", "gpu-ecc", "gpu-throttled", "gpu-throttled"]),
    ],
)
def test_faults(tree, standin, mode, names):
    tree.process(43, "nvidia-persiste", fds=["/dev/nvidiactl"])
    report = collect(tree, standin(mode=mode))
    assert (ids(report), report.poll_count) == (names, 3)
    assert ("so as not to block a reset" in missing(report)) == (mode == "lost")


@pytest.mark.slow
def test_a_hung_driver_costs_only_the_gpu_figures(standin):
    done = shell(
        "$HF collect -o out.zip --interval 250ms --count 26 && ! pgrep hf-",
        env=standin(mode="hang", users="0:1:100"),
    )
    report = report_of("out.zip")
    assert (done.returncode, report.poll_count, ids(report, "critical")) == (
        0,
        26,
        ["gpu-driver-hung"],
    )
    # Pid 1 here is not the pid 1 that the driver means.
    assert [(each.pid, each.name) for each in report.gpus[0].processes] == [(1, None)]


@pytest.mark.slow
def test_no_gpu_never_loads_the_library(tree, standin):
    collect(tree, standin(mark="loaded"), "--no-gpu", "--count", "1")
    assert not Path("loaded").exists()
    collect(tree, standin(mark="loaded"), "--force", "--count", "1")
    assert Path("loaded").exists()


def test_amd_and_intel():
    tree = (
        Tree()
        .process(40, "blender", fds=["/dev/dri/renderD128"] * 2)
        .process(41, "mpv", fds=["/dev/dri/renderD129"])
    )
    for card, driver in enumerate(("amdgpu", "i915")):
        tree.write(
            f"sys/class/drm/card{card}/device/uevent",
            f"DRIVER={driver}\nPCI_SLOT_NAME=0000:0{card}:00.0\n",
        )
    tree.write("sys/class/drm/card0/device/mem_info_vram_total", 8 * GIB).write(
        "sys/class/drm/card0/device/mem_info_vram_used", GIB
    )
    for fd in (3, 4):
        tree.write(
            f"proc/40/fdinfo/{fd}",
            "drm-driver:\tamdgpu\ndrm-pdev:\t0000:00:00.0\ndrm-client-id:\t7\ndrm-memory-vram:\t921600"
            " KiB\ndrm-resident-vram:\t900 MiB\ndrm-total-cycles-gfx:\t99\n",
        )
    tree.write(
        "proc/41/fdinfo/3",
        "drm-driver:\ti915\ndrm-pdev:\t0000:01:00.0\ndrm-client-id:\t7\ndrm-total-system0:\t64"
        " MiB\n",
    )
    gpus = tree.report(lambda source: Drm(source, True)).gpus
    assert [
        (gpu.total_bytes, [(each.name, each.peak_bytes) for each in gpu.processes]) for gpu in gpus
    ] == [(8 * GIB, [("blender", 900 * MIB)]), (None, [("mpv", 64 * MIB)])]


@pytest.mark.real_gpu
def test_a_real_gpus_sensors_agree_with_nvidia_smi():
    """It needs an idle GPU 0, whose readings hardly move."""
    need("nvidia-smi")
    subprocess.run([*HOSTFORENSICS, "collect", "-o", "out.zip"], check=True)
    query = "--query-gpu=uuid,memory.reserved,temperature.gpu,power.draw,ecc.errors.corrected.volatile.total,ecc.errors.uncorrected.volatile.total"
    uuid, reserved, heat, watts, *errors = (
        subprocess.check_output(
            ["nvidia-smi", "-i", "0", query, "--format=csv,noheader,nounits"], text=True
        )
        .strip()
        .split(", ")
    )
    gpu = next(each for each in report_of("out.zip").gpus if each.uuid == uuid)
    assert gpu.reserved_bytes == pytest.approx(int(reserved) * MIB, abs=MIB)
    assert gpu.peak_temperature_celsius == pytest.approx(int(heat), abs=5)
    assert gpu.peak_power_milliwatts == pytest.approx(float(watts) * 1000, rel=0.25)
    assert [gpu.ecc_corrected, gpu.ecc_uncorrected] == [
        int(each) if each.isdigit() else None for each in errors
    ]


ALLOCATE = """
    import ctypes, json, subprocess, time
    cuda, context, pointer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    def smi(query):
        return subprocess.check_output(["nvidia-smi", "-i", "0", query, "--format=csv,noheader,nounits"], text=True).strip()
    assert not (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) or cuda.cuCtxSetCurrent(context))
    before = smi("--query-gpu=memory.used")
    assert not cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(2 << 30))
    time.sleep(3)
    print(json.dumps([before, smi("--query-gpu=uuid,memory.total,memory.used"), smi("--query-compute-apps=used_memory")]))
"""


@pytest.mark.real_gpu
def test_a_real_gpu_agrees_with_nvidia_smi():
    """It needs an idle GPU 0. It reads the whole host, since the driver gives the host's pids."""
    need("nvidia-smi")
    output = subprocess.check_output(
        [*HOSTFORENSICS, "collect", "-o", "out.zip", "--", *python(ALLOCATE)]
    )
    before, device, own = json.loads(output)
    uuid, total, used = device.split(", ")
    gpu = next(each for each in report_of("out.zip").gpus if each.uuid == uuid)
    assert gpu.total_bytes == pytest.approx(int(total) * MIB, abs=MIB)
    assert gpu.peak_used_bytes == pytest.approx(int(used) * MIB, abs=4 * MIB)
    assert gpu.peak_used_bytes - int(before) * MIB == pytest.approx(2 * GIB, rel=0.01)
    assert [(each.in_job, each.peak_bytes) for each in gpu.processes] == [
        (True, pytest.approx(int(own) * MIB, abs=4 * MIB))
    ]


HOLD = """
    import ctypes, sys
    cuda, context, pointer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert not (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) or cuda.cuCtxSetCurrent(context))
    assert not cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    size = free.value * 95 // 100
    assert not cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(size))
    print(size, flush=True)
    sys.stdin.read()
"""


@pytest.mark.real_gpu
def test_a_real_gpu_that_is_nearly_full_names_its_holders():
    """It needs an idle GPU 0, and fills it."""
    need("nvidia-smi")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    opener = python("import sys; held = open('/dev/nvidiactl'); sys.stdin.read()")
    with subprocess.Popen(python(HOLD), **pipes) as big, subprocess.Popen(opener, **pipes) as idle:
        size = int(big.stdout.readline())
        subprocess.run([*HOSTFORENSICS, "collect", "-o", "out.zip"], check=True)
    report = report_of("out.zip")
    assert f"(pid {big.pid})" in finding(report, "gpu-nearly-full").title
    assert f"(pid {idle.pid})" in "".join(finding(report, "gpu-unlisted-holders").evidence)
    (user,) = [each for gpu in report.gpus for each in gpu.processes if each.pid == big.pid]
    # The rest is the CUDA context.
    assert size <= user.peak_bytes <= size + GIB
