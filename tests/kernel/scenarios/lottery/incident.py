"""What planting any incident takes: its limits, its recorder, the kernel's counts, and clearing up."""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

from scenarios import plant
from scenarios.plant import TOP, V1, sh

from hostforensics.recorder.options import Options, hand_over

from . import actors
from .stage import Stage
from .tidy import OWN

PATIENCE_SECONDS = 60
NEW_PIDS = 0x20000000
_NEW_MOUNTS, _NEW_CGROUPS, _BIND, _PRIVATE_TREE = 0x20000, 0x2000000, 0x1000, 0x44000


def _mount(source, target, kind="", flags=0):
    if plant.libc.mount(source.encode(), target.encode(), kind.encode(), ctypes.c_ulong(flags), 0):
        raise OSError(ctypes.get_errno(), f"cannot mount {target}")


def counter(path, key):
    words = Path(path).read_text().split()
    return int(words[words.index(key) + 1])


class Incident:
    """A subclass has `_set_up`, and `_play`, which returns its part of the truth."""

    def __init__(self, incident, changes):
        if changes["sees_all"]:
            view = {"root": True, "log": True, "container": False, "slow_polls": False}
            incident = incident._replace(**view)
        self.draw, self.changes, self.stage = incident, changes, Stage()
        self.bundle = "/var/tmp/incident.zip"
        self._earlier_kills = counter("/proc/vmstat", "oom_kill")

    def plant(self, name):
        """Leave NAME.zip in /exchange, and return what really happened."""
        started = time.monotonic()
        Path(actors.CHANGES).write_text(json.dumps(self.changes))
        sh(f"busybox mount -t tmpfs -o size=900m,mode=777 none {actors.SCRATCH}")
        self._set_up()
        truth = self._play()
        is_sealed = os.path.exists(self.bundle)
        truth |= {
            "oom_kills": self._kills(),
            "oom_kills_in": {path: self._kills_in(path) for path in self._cgroups()},
            "recorder_died": not is_sealed,
            "held": self.stage.held,
            "ram_mib": plant.meminfo("MemTotal") >> 20,
        }
        self._clear()
        shutil.move(self.bundle + ("" if is_sealed else ".partial"), f"/exchange/{name}.zip")
        return truth | {"seconds": round(time.monotonic() - started)}

    def _limit(self, path, mib):
        """Return a cgroup's limit, as the cures have left it."""
        return self.changes["limits"].get(path, mib)

    def _start(self, work, group):
        if (pid := os.fork()) == 0:
            try:
                self.stage.close()
                plant.become(group=group)
                work()
            except BaseException:
                sys.excepthook(*sys.exc_info())
            os._exit(1)
        return pid

    def _act(self, name, work, group):
        def act():
            actors.enter(name)
            _kept = work()
            signal.pause()

        self._start(act, group)

    def _record(self, job, group):
        """Start `collect` with what the draw lets it see. Return its pid, and the one to wait for."""
        incident = self.draw
        options = Options(output=self.bundle, gpu=False, interval=5 if incident.slow_polls else 1)
        options.command, options.duration = (job, None) if job else ([], 3600)
        reader, writer = os.pipe()

        def start():
            spaces = NEW_PIDS | (0 if V1 else _NEW_CGROUPS) if incident.container else 0
            plant.libc.unshare(_NEW_MOUNTS | spaces)
            _mount("none", "/", flags=_PRIVATE_TREE)
            if incident.container and (pid := os.fork()):
                Path("/proc/self/oom_score_adj").write_text("-1000")
                Path(f"{TOP}/cgroup.procs").write_text("0")
                os.write(writer, str(pid).encode())
                os._exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) % 256)
            if incident.container:
                plant.libc.unshare(_NEW_MOUNTS)
                _mount("none", "/proc", "proc")
                if V1:
                    _mount(TOP + OWN, TOP, flags=_BIND)
                else:
                    plant.libc.umount2(TOP.encode(), 2)
                    _mount("none", TOP, "cgroup2")
            else:
                os.write(writer, str(os.getpid()).encode())
            if getattr(incident, "hidepid", False):
                sh("busybox mount -t proc -o hidepid=2 none /proc")
            if not incident.log:
                _mount("/dev/null", "/dev/kmsg", flags=_BIND)
                _mount("/usr/bin/false", "/usr/bin/dmesg", flags=_BIND)
            plant.become(uid=None if incident.root else 1000)
            os.chdir("/")
            # This is where `collect` goes on after reading its options, which is slow to emulate.
            hand_over(options)

        waiter = self._start(start, group)
        recorder = int(os.read(reader, 20))
        os.close(reader)
        os.close(writer)
        spool = Path(self.bundle + ".partial")
        self.stage.watch(PATIENCE_SECONDS, lambda: spool.exists() and spool.stat().st_size > 1000)
        return recorder, waiter

    def _end_recording(self, recorder, waiter, is_wrapped):
        """Return the recorder's exit status."""
        if not is_wrapped:
            self.stage.watch(1.2)
            with contextlib.suppress(ProcessLookupError):
                os.kill(recorder, signal.SIGTERM)
        return os.waitstatus_to_exitcode(os.waitpid(waiter, 0)[1])

    def _kills(self):
        return counter("/proc/vmstat", "oom_kill") - self._earlier_kills

    @staticmethod
    def _kills_in(path):
        return counter(f"{TOP}{path}/memory.{'oom_control' if V1 else 'events'}", "oom_kill")

    @staticmethod
    def _cgroups():
        """Return every cgroup, the innermost first."""
        return [folder.removeprefix(TOP) for folder, _, _ in os.walk(TOP, topdown=False)][:-1]

    def _clear(self):
        for path in self._cgroups():
            while pids := Path(f"{TOP}{path}/cgroup.procs").read_text().split():
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(int(pid), signal.SIGKILL)
                time.sleep(0.1)
        self.stage.close()
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        sh(
            f"busybox umount {actors.SCRATCH}; busybox swapoff /dev/vdc 2> /dev/null; rm -f /dev/shm/*"
        )
        for path in self._cgroups():
            os.rmdir(TOP + path)
