"""Kills that happen while `collect` runs. Each function returns who died, as `waitpid` says."""

import itertools
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

from scenarios.plant import (
    MIB,
    TOP,
    Collect,
    cgroup,
    container,
    end,
    hog,
    job,
    killed,
    meminfo,
    save_log,
    sh,
    spawn,
    touch,
    wait_for,
)

READY = "Path('/var/tmp/ready').write_text(str(os.getpid()))"


def _job_pid():
    wait_for("/var/tmp/ready")
    time.sleep(0.2)
    pid = int(Path("/var/tmp/ready").read_text())
    os.unlink("/var/tmp/ready")
    return pid


def _fill(name, size, group, until):
    """Start processes, slowly enough for polls to see each, until something has died."""
    pids = []
    while not until():
        pids.append(hog(name, size, group=group))
        time.sleep(0.5)
    return pids


def _is_gone(pid):
    try:
        return "\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def _script(name, command, then=None):
    """Return a command that runs another from a file, as a user's job would be started."""
    path = Path("/usr/local/bin", name)
    line = f"{shlex.join(command)}; {then}" if then else f"exec {shlex.join(command)}"
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
    return [str(path)]


def _neighbour(name, uid=None):
    ours, theirs = container("a"), container("b")
    command = job("unit-tests", f"kept = touch(200); {READY}; signal.pause()")
    command = _script("run-tests", command)
    recorder = Collect(name, command=command, group=ours, uid=uid)
    victim = _job_pid()
    compilers = _fill("cc1plus", 45, theirs, lambda: _is_gone(victim))
    end(compilers)
    os.rmdir(TOP + theirs)
    status = recorder.finish()
    save_log(name)
    return {
        "victim": victim,
        "status": status,
        "ours": ours,
        "theirs": theirs,
        "compilers": len(compilers),
    }


def neighbour():
    return _neighbour("neighbour")


def without_root():
    sh("sysctl -q kernel.dmesg_restrict=1")
    return _neighbour("without-root", uid=1000)


def _limit():
    """A grandchild outgrows its container, and the command exits 101, as cargo does."""
    limited = container("c", limit=150)
    grow = (
        f"become(group={limited!r}); {READY}; kept = []\nwhile True: kept.append(touch(10));"
        " time.sleep(0.2)"
    )
    recorder = Collect("limit", command=_script("build", job("linker", grow), "exit 101"))
    victim = _job_pid()
    return {"victim": victim, "cgroup": limited, "status": recorder.finish()}


def _signalled(name, command, number=None):
    recorder = Collect(name, command=command)
    if number:
        pid = _job_pid()
        time.sleep(1.2)
        os.kill(pid, number)
    return recorder.finish()


def limits():
    """One boot, so each recording also has the kills before it in its log."""
    truth = {"limit": _limit()}
    sleeper = job("server", f"kept = touch(60); {READY}; signal.pause()")
    truth["kill-9"] = _signalled("kill-9", sleeper, signal.SIGKILL)
    truth["time-out"] = _signalled("time-out", ["timeout", "2", "sleep", "60"])
    save_log("limits")
    return truth


def group_and_daemon():
    limited = container("d", limit=120, memory_oom_group="1")
    recorder = Collect("group")
    members = [hog(name, 20, group=limited) for name in ("cargo", "rustc")]
    time.sleep(1.5)
    members.append(hog("linker", 200, group=limited))
    truth = {"members": killed(members), "cgroup": limited}
    recorder.finish()
    for name, options in (("daemon", ["--job-cgroup", "docker-e*"]), ("client", [])):
        # The command only waits for work that is no descendant of its own.
        client = ["sh", "-c", "until [ -e /var/tmp/done ]; do sleep 0.2; done; rm /var/tmp/done"]
        recorder = Collect(name, *options, command=client)
        worker = hog("trainer", 300, group=container("e"))
        time.sleep(2.5)
        end([worker])
        time.sleep(1.2)
        Path("/var/tmp/done").touch()
        recorder.finish()
    return truth


def _shortage(name, victims, filler, size):
    recorder = Collect(name)
    fillers = _fill(filler, size, container("f"), lambda: any(map(_is_gone, victims)))
    dead = killed(victims + fillers)
    end(victims + fillers)
    recorder.finish()
    save_log(name)
    return dead


def tmpfs():
    sh("mkdir /scratch && busybox mount -t tmpfs -o size=600m none /scratch")
    subprocess.run("cat /dev/zero > /scratch/core", shell=True, check=False)
    return {"dead": _shortage("tmpfs", [hog("postgres", 100)], "cc1", 30)}


def fork_family():
    def master():
        shared = touch(200)
        for _ in range(7):
            if os.fork() == 0:
                break
        return shared

    return {
        "dead": _shortage("fork-family", [spawn("gunicorn", master, container("a"))], "rustc", 60)
    }


def storm():
    """Many small, preferred victims die one after another, while ballast holds the memory."""
    recorder = Collect("storm")
    ballast = hog("ballast", meminfo("MemAvailable") // MIB - 250)
    time.sleep(1.5)
    workers = [hog("worker", 3, adj=1000) for _ in range(30)]
    fillers = list(
        itertools.takewhile(
            lambda _: not all(map(_is_gone, workers)), (hog("filler", 12) for _ in range(40))
        )
    )
    dead = killed([*workers, ballast, *fillers])
    end([*workers, ballast, *fillers])
    return {
        "dead": dead,
        "workers": workers,
        "recorder": recorder.process.pid,
        "status": recorder.finish(),
    }


def user_space():
    """earlyoom kills, and the recorder finds its line in the journal."""
    sh("mkdir -p /run/systemd/journal; systemd-machine-id-setup")
    journald = subprocess.Popen(["/lib/systemd/systemd-journald"])
    wait_for("/run/systemd/journal/stdout")
    earlyoom = subprocess.Popen(
        ["systemd-cat", "-t", "earlyoom", "earlyoom", "-m", "40", "-r", "0"]
    )
    recorder = Collect("earlyoom")
    grow = "kept = []\nwhile True: kept.append(touch(40)); time.sleep(0.3)"
    victim = subprocess.Popen(
        job("leaker", grow),
        preexec_fn=lambda: Path(f"{TOP}{cgroup('/app')}/cgroup.procs").write_text("0"),
    )
    status = victim.wait()
    time.sleep(1)
    recorder.finish()
    for form in ("short", "short-iso", "json", "export", "verbose"):
        sh(f"journalctl --no-pager -o {form} > /exchange/journal-{form}.log")
    end([earlyoom.pid, journald.pid])
    return {"victim": victim.pid, "status": status}


def ticket():
    """A baseline, and the two endings: a neighbour takes the memory, or the test itself does."""

    def suite(name, size, then="time.sleep(1)"):
        code = (
            "print('running 2 tests\\ntest small ... ', end='', flush=True); touch(20); time.sleep(0.3)\n"
            "print('ok\\ntest index::rebuild ... ', end='', flush=True); time.sleep(0.1)\n"
            f"kept = [touch(20) for _ in range({size // 20})]; {READY}; {then}; del kept\n"
            "print('ok\\ntest result: ok.')"
        )
        return Collect(name, "--tests", command=job("unit-tests", code), group=container("a"))

    suite("baseline", 200).finish()
    _job_pid()
    recorder = suite("bystander", 200, "signal.pause()")
    victim = _job_pid()
    end(_fill("cc1plus", 70, container("b"), lambda: _is_gone(victim)))
    return [recorder.finish(), suite("culprit", 2000).finish()]
