"""The flight recorder: as the shipped unit under systemd over two boots, and by itself."""

import json
import mmap
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from scenarios import runtimes
from scenarios.plant import HOSTFORENSICS, MIB, TOP, become, cgroup, end, hog, killed, sh, spawn

FOLDER = Path("/var/lib/hostforensics")


def _await(folder, pattern):
    while not (found := sorted(folder.glob(pattern))):
        time.sleep(0.2)
    return found[0]


def _kill(name):
    """Return the pid of a process that outgrew a limit."""
    group = Path(TOP, name)
    Path(TOP, "cgroup.subtree_control").write_text("+memory")
    group.mkdir(exist_ok=True)
    (group / "memory.max").write_text("60M")
    (victim,) = killed([hog(name, 100, group=f"/{name}")])
    return victim


def _shared():
    memory = mmap.mmap(-1, 80 * MIB, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
    os.setuid(1234)
    return memory


def first_boot():
    """One kill is recorded. The recorder then freezes, so that only the journal has the second."""
    holder = spawn("sharer", _shared)
    _await(FOLDER, ".segments/*.spool")
    time.sleep(5)
    truth = {"holder": holder, "recorded": _kill("recorded")}
    shutil.copy(_await(FOLDER, "*-oom-kill.zip"), "/exchange/incident.zip")
    time.sleep(4)
    sh("systemctl kill --signal=STOP hostforensics")
    truth["frozen"] = _kill("frozen")
    time.sleep(2)
    # journald answers before its own fsync has ended.
    sh("journalctl --sync; sync -f /kept")
    truth["boot_id"] = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    Path("/exchange/truth.json").write_text(json.dumps(truth))
    Path("/exchange/cut-now").touch()
    signal.pause()


def second_boot():
    shutil.copy(_await(FOLDER, "*-abrupt-end.zip"), "/exchange/last-boot.zip")
    sh("systemctl stop hostforensics; journalctl -u hostforensics > /exchange/unit.log")
    result = subprocess.check_output(["systemctl", "show", "-P", "Result", "hostforensics"])
    return {"result": result.decode().strip(), "files": sorted(os.listdir(FOLDER))}


def storm_and_rotations():
    """The folder's size is sampled throughout, drafts included."""
    folder = Path("/var/tmp/flight")
    options = ["--keep", "3s", "--keep-size", "1M", "--interval", "100ms", "--no-gpu"]
    recorder = subprocess.Popen(
        [*HOSTFORENSICS, "collect", "-o", folder, *options], preexec_fn=become
    )
    _await(folder, ".segments/*.spool")
    segments, largest, victims = set(), 0, []
    group = cgroup("/storm", limit=10)
    while len(segments) <= 100:
        if len(segments) > 5 and len(victims) < 8:
            victims.append(hog("stormy", 40, group=group))
        sizes = subprocess.run(["du", "-bs", folder], capture_output=True, check=False).stdout
        now = os.listdir(folder / ".segments")
        segments.update(now)
        largest = max(largest, int(sizes.split()[0]))
        time.sleep(0.1)
    truth = {"victims": killed(victims), "largest": largest, "segments": len(now)}
    end(victims)
    recorder.terminate()
    truth["status"] = recorder.wait()
    sh(f"cp {folder}/*.zip /exchange")
    return truth


def action():
    """Runs the steps that the test left in /exchange, on a runner whose memory is limited."""
    runtimes.mount()
    group = cgroup("/system.slice/runner.service", limit=300)
    done = subprocess.run(
        ["bash", "/exchange/steps.sh"], preexec_fn=lambda: become(group=group), check=False
    )
    return {"status": done.returncode}
