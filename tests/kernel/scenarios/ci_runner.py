"""A stand-in for GitHub's self-hosted runner, under real systemd, in a unit like the real one's.

Like the real one it gives a step a score of 500, forwards its output, and when it is told to stop,
signals only the step's top process. The steps run without root.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from scenarios.plant import (
    HOSTFORENSICS,
    MIB,
    become,
    hog,
    job,
    killed,
    meminfo,
    sh,
    shell_status,
    touch,
    wait_for,
)

UNIT = "actions.runner.some-project.guest.service"
WORK = Path("/var/tmp/work")


def serve():
    """The unit's main process. Each step is a file in WORK, and its log goes to /exchange."""
    become("Runner.Listener")
    step, is_stopping = None, False

    def stop(*_):
        nonlocal is_stopping
        is_stopping = True
        if step:
            step.send_signal(signal.SIGINT)

    signal.signal(signal.SIGTERM, stop)
    log = None
    while not is_stopping:
        for order in WORK.glob("*.step"):
            command = json.loads(order.read_text())
            order.unlink()
            log = os.open(f"/exchange/{order.stem}.txt", os.O_WRONLY | os.O_CREAT)
            step = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=WORK,
                env={**os.environ, "CI": "true"}, preexec_fn=lambda: become(adj=500, uid=1001),
            )  # fmt: skip
            for line in step.stdout:
                _log(log, line.decode())
            status = shell_status(step)
            _log(log, f"##[error]Process completed with exit code {status}.\n" * bool(status))
            order.with_suffix(".status").write_text(str(status))
        time.sleep(0.1)
    _log(log, "##[error]The runner has received a shutdown signal.\n")


def _log(fd, line):
    if line:
        os.write(fd, (time.strftime("%Y-%m-%dT%H:%M:%S.0000000Z ") + line).encode())


def _start_runner():
    WORK.mkdir(exist_ok=True)
    WORK.chmod(0o777)
    Path(f"/etc/systemd/system/{UNIT}").write_text(
        "[Unit]\nDefaultDependencies=no\n"
        f"[Service]\nEnvironment=PYTHONPATH={os.environ['PYTHONPATH']}\n"
        f"ExecStart={sys.executable} -c 'from scenarios.ci_runner import serve; serve()'\n"
        "KillMode=process\nKillSignal=SIGTERM\nTimeoutStopSec=5min\n"
    )
    sh(f"systemctl stop hostforensics; systemctl daemon-reload; systemctl start {UNIT}")


def _show(name):
    return subprocess.check_output(["systemctl", "show", "-P", name, UNIT], text=True).strip()


def _begin(name, command, *options):
    collect = [*HOSTFORENSICS, "collect", "--no-gpu", "-o", f"{name}.zip", *options, "--", *command]
    (WORK / "next").write_text(json.dumps(collect))
    (WORK / "next").rename(WORK / f"{name}.step")


def _step(name, command, *options):
    _begin(name, command, *options)
    wait_for(WORK / f"{name}.status")
    with contextlib.suppress(FileNotFoundError):
        shutil.copy(WORK / f"{name}.zip", "/exchange")
    time.sleep(0.1)
    return int((WORK / f"{name}.status").read_text())


def grow(mib_a_second):
    """Take memory for ever at this pace, and keep a note of the pace that was reached."""
    kept, note, started = [], os.open("pace", os.O_WRONLY | os.O_CREAT), time.monotonic()
    while True:
        kept.append(touch(4))
        os.pwrite(note, b"%8d" % (4 * len(kept) / (time.monotonic() - started)), 0)
        time.sleep(max(started + 4 * len(kept) / mib_a_second - time.monotonic(), 0))


def _growing(name, mib_a_second, more=""):
    return job(name, f"from scenarios.ci_runner import grow\n{more}\ngrow({mib_a_second})", 500)


def _oom_kills():
    return int(Path("/proc/vmstat").read_text().split("oom_kill ")[1].split()[0])


def _how_the_runner_ended():
    while _show("ActiveState") not in ("failed", "inactive"):
        time.sleep(0.5)
    sh(f"journalctl -u {UNIT} > /exchange/journal.txt")
    return {"result": _show("Result")}


def shortage():
    """The step's own process takes all that there is."""
    _start_runner()
    _step("step", _growing("linker", 100))
    return _how_the_runner_ended()


def shortage_next_door():
    """The kernel kills a small process of the step, for memory that another service took."""
    _start_runner()
    small = job("pytest", "kept = touch(60); open('up', 'w'); signal.pause()", 900)
    _begin("step", ["sh", "-c", '"$@"; sleep 5', "sh", *small])
    wait_for(WORK / "up")
    neighbour = subprocess.Popen(job("indexer", "from scenarios.ci_runner import grow\ngrow(60)"))
    while not _oom_kills():
        time.sleep(0.05)
    neighbour.kill()
    truth = _how_the_runner_ended()
    shutil.copy(WORK / "step.zip", "/exchange")
    return truth


def power_cut():
    """Readers cycle through a file that no longer fits. The log is copied 3 s before the cut."""
    _start_runner()
    sh("head -c 300M /dev/vda > /var/tmp/data; chmod a+r /var/tmp/data; sync")
    code = f"""
kept = [(touch(20), time.sleep(0.2)) for _ in range({(meminfo("MemAvailable") // MIB - 130) // 20})]
pages = mmap.mmap(os.open('/var/tmp/data', os.O_RDONLY), 0, prot=mmap.PROT_READ)
open('thrashing', 'w')
while True:
    for offset in range(0, len(pages), 4096 * 7):
        pages[offset]"""
    _begin("frozen", job("webpack", code, 500))
    wait_for(WORK / "thrashing")

    def stalled():
        return int(Path("/proc/pressure/memory").read_text().split("total=")[1].split()[0]) / 1e6

    before = stalled()
    time.sleep(7)
    shutil.copy("/exchange/frozen.txt", "/exchange/sent.txt")
    time.sleep(3)
    truth = {"stalled_seconds": stalled() - before, "kills": _oom_kills()}
    Path("/exchange/truth.json").write_text(json.dumps(truth))
    Path("/exchange/cut-now").touch()
    signal.pause()


def stop_below():
    """Every other job ignores SIGTERM, and has a session of its own."""
    _start_runner()
    neighbours = [hog(name, 150) for name in ("database", "proxy")]
    runner, found = _show("MainPID"), []
    for number in range(20):
        stubborn = "signal.signal(signal.SIGTERM, signal.SIG_IGN)" * (number % 2)
        command = ["setsid", "--fork", "--wait"] * (number % 2) + _growing("linker", 550, stubborn)
        status = _step(f"trial-{number}", command, "--stop-below", "10%")
        found.append({"status": status, "mib_a_second": int((WORK / "pace").read_text())})
    fill = "head -c 800M /dev/zero > big; cat big > /dev/null; rm big"
    healthy = _step("healthy", ["sh", "-c", fill], "--stop-below", "10%")
    lives = _show("MainPID") == runner and not killed(neighbours)
    return {"trials": found, "healthy": healthy, "kills": _oom_kills(), "runner_lives": lives}


def swap():
    """One job puts idle pages in swap, the next keeps needing them back, and a third may not swap."""
    _start_runner()
    sh("dd if=/dev/zero of=/var/tmp/swap bs=1M count=900 status=none; chmod 600 /var/tmp/swap")
    sh("busybox mkswap /var/tmp/swap; busybox swapon /var/tmp/swap")
    take = f"kept = [touch(20) for _ in range({(meminfo('MemAvailable') // MIB + 200) // 20})]\n"
    reuse = "while True:\n for each in kept:\n  each[::4096]"
    statuses = {
        name: _step(name, job("solver", take + then, 500), "--stop-below", "10%")
        for name, then in (("idle", "time.sleep(3)"), ("thrashing", reuse))
    }
    sh(f"systemctl set-property --runtime {UNIT} MemorySwapMax=0")
    statuses["forbidden"] = _step("forbidden", _growing("linker", 40), "--stop-below", "10%")
    return statuses | {"kills": _oom_kills()}


def cgroup_limit():
    """The runner's unit has a limit of its own, and the advised policy."""
    _start_runner()
    os.mkdir(f"/etc/systemd/system/{UNIT}.d")
    Path(f"/etc/systemd/system/{UNIT}.d/a.conf").write_text("[Service]\nOOMPolicy=continue\nMemoryMax=400M\n")  # fmt: skip
    sh(f"systemctl daemon-reload; systemctl restart {UNIT}")
    healthy = _step(
        "healthy", ["sh", "-c", "head -c 600M /dev/zero > big; cat big > /dev/null; rm big"]
    )
    status = _step("limited", _growing("linker", 40))
    return {"healthy": healthy, "status": status, "state": _show("ActiveState")}


def signals_of_a_service():
    """The masks that a service's command starts with, bare and wrapped."""
    show = "grep -E 'SigIgn|SigBlk' /proc/self/status"
    commands = {"bare": show, "wrapped": f"hostforensics collect --no-gpu -o /var/tmp -- {show}"}
    sh("systemctl stop hostforensics")
    for setting in ("yes", "no"):
        for name, command in commands.items():
            output = f"StandardOutput=file:/exchange/{name}-{setting}.txt"
            sh(f"systemd-run --service-type=oneshot -p IgnoreSIGPIPE={setting} -p {output}"
               f" -p StandardError=null {command}")  # fmt: skip
    return {}
