"""The recorder on a host that is thrashing, or that loses power."""

import json
import mmap
import os
import signal
import subprocess
import time
from pathlib import Path

from scenarios.plant import (
    HOSTFORENSICS,
    MIB,
    Collect,
    container,
    end,
    hog,
    job,
    meminfo,
    sh,
    spawn,
    touch,
)


def thrashing():
    """Readers cycle through a file that no longer fits beside the ballast."""
    recorder = Collect("thrashing")
    time.sleep(2)
    with open("/dev/vda", "rb") as disk:
        pages = mmap.mmap(disk.fileno(), 300 * MIB, prot=mmap.PROT_READ)

    def read(start):
        if os.fork() == 0:
            os.closerange(3, 100)
            while True:
                for offset in range(start, len(pages), 4096 * 7):
                    pages[offset]

    group = container("b")
    ballast = hog("ballast", meminfo("MemAvailable") // MIB - 45, adj=-1000)
    readers = [spawn("reader", lambda n=n: read(4096 * n), group) for n in range(4)]
    before = Path("/proc/pressure/memory").read_text()
    time.sleep(45)
    stalled = int(Path("/proc/pressure/memory").read_text().split("total=")[1].split()[0]) - int(
        before.split("total=")[1].split()[0]
    )
    end([ballast])
    sh(f"echo 1 > /sys/fs/cgroup{group}/cgroup.kill")
    end(readers)
    return {"stalled_seconds": stalled / 1e6, "status": recorder.finish()}


def spike():
    """The polls are further apart than the spike is long."""
    group = container("a")
    code = (
        f"become(group={group!r}); time.sleep(1); kept = touch(300); time.sleep(2); kept.close();"
        " time.sleep(6)"
    )
    Collect("spike", "--interval", "5s", command=job("spiky", code)).finish()
    score = subprocess.run(
        [
            *HOSTFORENSICS,
            "collect",
            "--no-gpu",
            "-o",
            "/var/tmp/a.zip",
            "--",
            "sh",
            "-c",
            (
                "cat /proc/self/oom_score_adj; sleep 2; cat /proc/$PPID/oom_score_adj; grep VmLck"
                " /proc/$PPID/status"
            ),
        ],
        preexec_fn=lambda: Path("/proc/self/oom_score_adj").write_text("300"),
        stdout=subprocess.PIPE,
        check=True,
    )
    return {"cgroup": group, "scores": score.stdout.decode().split()}


def power_cut():
    sh("mkdir /kept && busybox mount -t ext4 /dev/vdc /kept")
    Collect("cut", folder="/kept")
    started, kept = time.time(), []
    for _ in range(12):
        kept.append(touch(50))
        time.sleep(1)
    Path("/exchange/truth.json").write_text(json.dumps({"seconds": time.time() - started}))
    Path("/exchange/cut-now").touch()
    signal.pause()


def stuck_helper():
    """A process in cgroup v1's freezer cannot be killed, like one that is stuck in a driver."""
    freezer = Path("/sys/fs/cgroup/freezer")
    sh(
        f"mkdir {freezer} && busybox mount -t cgroup -o freezer none {freezer} && mkdir"
        f" {freezer}/ice"
    )
    recorder = Collect("stuck")
    time.sleep(3)

    def scanners():
        return subprocess.run(
            ["pgrep", "-x", "hf-scan"], capture_output=True, text=True, check=False
        ).stdout.split()

    (helper,) = scanners()
    (freezer / "ice/cgroup.procs").write_text(helper)
    (freezer / "ice/freezer.state").write_text("FROZEN")
    for number in range(8):
        sh(f"dd if=/dev/zero of=/dev/shm/{number} bs=1M count=20 status=none")
        time.sleep(1)
    truth = {"helper": helper, "scanners": scanners(), "status": recorder.finish()}
    (freezer / "ice/freezer.state").write_text("THAWED")
    return truth


def analysis_in_a_group():
    """The guest has no pandas. A stand-in for it leaves a sign, and takes as much memory."""
    sign = Path("/var/tmp/analysed")
    code = f"from scenarios.plant import *\nPath('{sign}').touch()\nkept = touch(90)\nos._exit(1)"
    Path("/var/tmp/libraries").mkdir()
    for name in ("numpy", "pandas"):
        Path(f"/var/tmp/libraries/{name}.py").write_text(code)
    os.environ["PYTHONPATH"] += ":/var/tmp/libraries"
    truth = {}
    for name, letter, limit in (("tight", "a", 100), ("roomy", "b", 300)):
        group = container(letter, limit=limit, memory_oom_group="1")
        truth[name] = Collect(name, command=["true"], group=group).finish(), sign.exists()
    return truth
