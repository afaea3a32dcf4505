"""What scenarios are made of. Sizes are in MiB. This runs only inside the guest."""

import contextlib
import ctypes
import mmap
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

MIB = 1 << 20
V1 = os.path.exists("/sys/fs/cgroup/memory")
TOP = "/sys/fs/cgroup/memory" if V1 else "/sys/fs/cgroup"
HOSTFORENSICS = [sys.executable, "-m", "hostforensics"]
libc = ctypes.CDLL(None, use_errno=True)


def sh(script):
    subprocess.run(script, shell=True, check=True)


def meminfo(key):
    return int(Path("/proc/meminfo").read_text().split(f"{key}:")[1].split()[0]) << 10


def cgroup(path, limit=None, **files):
    """Create a cgroup, and return its path."""
    folder = Path(TOP)
    for part in path.strip("/").split("/"):
        if not V1:
            (folder / "cgroup.subtree_control").write_text("+memory +cpuset")
        folder /= part
        folder.mkdir(exist_ok=True)
    if limit:
        (folder / ("memory.limit_in_bytes" if V1 else "memory.max")).write_text(f"{limit}M")
    for name, value in files.items():
        (folder / name.replace("_", ".")).write_text(value)
    return path


def container(letter, **options):
    return cgroup(f"/system.slice/docker-{letter * 64}.scope", **options)


def become(name=None, group=None, adj=0, uid=None):
    Path("/proc/self/oom_score_adj").write_text(str(adj))
    if group:
        Path(f"{TOP}{group}/cgroup.procs").write_text("0")
    if name:
        libc.prctl(15, name.encode())
    if uid:
        os.setgid(uid)
        os.setuid(uid)


def touch(size):
    """Return this much anonymous memory, all of it resident."""
    return mmap.mmap(-1, int(size * MIB), flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


def spawn(name, work=lambda: None, group=None, adj=0):
    """Fork a process that keeps what `work` returns. Returns once it is done, or dead."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            become(name, group, adj)
            _kept = work()
            os.close(writer)
            signal.pause()
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(1)
    os.close(writer)
    os.read(reader, 1)
    os.close(reader)
    return pid


def hog(name, size, **options):
    return spawn(name, lambda: touch(size), **options)


def killed(pids):
    """Return which of our children have died of SIGKILL: the truth that reports are held to."""
    time.sleep(0.5)
    ended = [os.waitpid(pid, os.WNOHANG) for pid in pids]
    return [pid for pid, status in ended if pid and os.waitstatus_to_exitcode(status) == -9]


def end(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def job(name, code, adj=0):
    """Return a command that takes a name, and runs code with this module's names at hand."""
    return [
        sys.executable,
        "-c",
        f"from scenarios.plant import *\nbecome({name!r}, adj={adj})\n{code}",
    ]


def shell_status(process):
    """Wait for a process, and return its status as a shell shows it."""
    return 128 - process.wait() if process.wait() < 0 else process.wait()


class Collect:
    """`hostforensics collect` in the background, as a user would start it. Its bundle ends in /exchange."""

    def __init__(self, name, *options, command=(), group=None, uid=None, folder="/var/tmp"):
        self.bundle = f"{folder}/{name}.zip"
        self.command = command
        arguments = ["--", *command] if command else ["--duration", "1h"]
        self.process = subprocess.Popen(
            [*HOSTFORENSICS, "collect", "-o", self.bundle, "--no-gpu", *options, *arguments],
            preexec_fn=lambda: become(group=group, uid=uid),
            cwd="/",
        )
        spool = Path(self.bundle + ".partial")
        # The first poll alone is larger than this.
        while self.process.poll() is None and not (spool.exists() and spool.stat().st_size > 1500):
            time.sleep(0.1)

    def finish(self):
        """Wait for the command, or stop the recording. Returns the exit status."""
        if not self.command:
            self.process.terminate()
        status = shell_status(self.process)
        shutil.copy(self.bundle, "/exchange")
        return status


def snapshot(name):
    """Record one poll, with its scan."""
    arguments = ["collect", "--count", "1", "--no-gpu", "-o", f"/var/tmp/{name}.zip"]
    subprocess.run([*HOSTFORENSICS, *arguments], check=True)
    shutil.copy(f"/var/tmp/{name}.zip", "/exchange")


def save_log(name):
    sh(f"dmesg > /exchange/{name}.log")


def wait_for(path):
    while not os.path.exists(path):
        time.sleep(0.1)
