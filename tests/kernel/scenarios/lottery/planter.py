"""Plants drawn incidents one after another, and writes down what really happened in each."""

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import socket
import struct
import sys
import time
from pathlib import Path

from scenarios import plant
from scenarios.lottery import actors
from scenarios.lottery.draw import KILLS, NEXT_DOOR, OWN, PARENT, SIBLING, STRAINS, SWAP_MIB, draw
from scenarios.plant import MIB, TOP, V1, sh

from hostforensics.recorder.options import Options, hand_over

_NEW_MOUNTS, _NEW_CGROUPS, _NEW_PIDS = 0x20000, 0x2000000, 0x20000000
_BIND, _PRIVATE_TREE = 0x1000, 0x44000
_STRAIN_SECONDS, _TIME_OUT_SECONDS, _PATIENCE_SECONDS = 9, 6, 60
_THRASH_SECONDS, _REFAULTED_PAGES = 4, 40_000


def run():
    """Plant each seed of /exchange/seeds.json, and leave SEED.zip and SEED.json beside it."""
    sh(
        f"mkdir {actors.SCRATCH}; chmod a+r /dev/vda; busybox mkswap /dev/vdc;"
        " sysctl -q kernel.dmesg_restrict=1 fs.pipe-user-pages-soft=0 vm.overcommit_memory=1"
    )
    # The guest has no pandas, so each attempt to add the reports would only take time.
    shutil.rmtree("/mnt/hostforensics/render")
    for seed in json.loads(Path("/exchange/seeds.json").read_text()):
        truth = Incident(draw(seed)).plant()
        Path(f"/exchange/{seed}.json").write_text(json.dumps(truth))


def _mount(source, target, kind="", flags=0):
    if plant.libc.mount(source.encode(), target.encode(), kind.encode(), ctypes.c_ulong(flags), 0):
        raise OSError(ctypes.get_errno(), f"cannot mount {target}")


def _counter(path, key):
    words = Path(path).read_text().split()
    return int(words[words.index(key) + 1])


class Stage:
    """The planter's end of the actors' sockets."""

    def __init__(self):
        Path(actors.SOCKET).unlink(missing_ok=True)
        self._door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._door.bind(actors.SOCKET)
        self._door.listen(100)
        os.chmod(actors.SOCKET, 0o777)
        self.living, self.dead, self.is_ready, self._is_over = {}, [], False, False

    def watch(self, seconds, until=lambda: False):
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            for line in select.select([self._door, *self.living], [], [], 0.1)[0]:
                if line is self._door:
                    self._admit(line.accept()[0])
                else:
                    self._hear(line)

    def _admit(self, line):
        pid = struct.unpack("3i", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        self.living[line] = pid, None
        if self._is_over:
            self.call_off()

    def _hear(self, line):
        try:
            word = line.recv(100).decode()
        except ConnectionResetError:
            return  # It left our message unread. What it wrote itself is still to come.
        if word == "ready":
            self.is_ready = True
        elif word not in ("", "bye"):
            self.living[line] = self.living[line][0], word
        else:
            name = self.living.pop(line)[1]
            self.dead += [name] if name and not word else []
            line.close()

    def call_off(self):
        self._is_over = True
        for line in self.living:
            with contextlib.suppress(OSError):
                line.send(b"over")

    def pid(self, name):
        return min((pid for pid, each in self.living.values() if each == name), default=None)

    def close(self):
        for line in (self._door, *self.living):
            line.close()


class Incident:
    def __init__(self, incident):
        self.draw, self.names, self.stage = incident, incident.names, Stage()
        self.limited = {"own": OWN, "parent": PARENT}.get(incident.limit)
        self.has_swap = incident.holder == "swapped" or incident.ending == "swapping"
        self.bundle = f"/var/tmp/{incident.seed}.zip"
        self._earlier_kills = _counter("/proc/vmstat", "oom_kill")

    def plant(self):
        started = time.monotonic()
        self._set_up()
        room = self._room()
        job = [sys.executable, "-Sm", "scenarios.lottery.actors", str(self.draw.seed), str(room)]
        if self.draw.ending == "time-out":
            how = "KILL" if self.draw.seed % 2 else "TERM"
            job = ["timeout", "-s", how, str(_TIME_OUT_SECONDS), *job]
        recorder, waiter = self._record(job)
        if not self.draw.wrapped:
            self._start(lambda: self._run_beside(recorder, job), OWN)
        self.stage.watch(_PATIENCE_SECONDS, lambda: self.stage.is_ready or self._victims())
        victims = self._play(room)
        if not self.draw.wrapped:
            self.stage.watch(1.2)
            with contextlib.suppress(ProcessLookupError):
                os.kill(recorder, signal.SIGTERM)
        status = os.waitstatus_to_exitcode(os.waitpid(waiter, 0)[1])
        is_sealed = os.path.exists(self.bundle)
        truth = {
            "victims": victims,
            "oom_kills": self._kills(),
            "oom_kills_in": {path: self._kills_in(path) for path in (OWN, SIBLING, NEXT_DOOR)},
            "reached": self._reached(),
            "status": status,
            "recorder_died": not is_sealed,
        }
        self._clear()
        shutil.move(
            self.bundle + ("" if is_sealed else ".partial"), f"/exchange/{self.draw.seed}.zip"
        )
        return {**truth, "seconds": round(time.monotonic() - started)}

    def _set_up(self):
        incident, names = self.draw, self.names
        for path in (OWN, SIBLING):
            plant.cgroup(path)
        plant.cgroup(NEXT_DOOR, limit={"own-kill": 24, "reader": 40}.get(incident.neighbour))
        sh(f"busybox mount -t tmpfs -o size=900m,mode=777 none {actors.SCRATCH}")
        if self.has_swap:
            sh("busybox swapon /dev/vdc")
        if self.limited and incident.ending == "throttled":
            plant.cgroup(self.limited, memory_high=f"{incident.limit_mib}M")
        elif self.limited:
            plant.cgroup(self.limited, limit=incident.limit_mib)
        if self.limited and incident.holder == "swapped":
            swap = SWAP_MIB - 64
            name, size = (
                ("memsw.limit_in_bytes", swap + incident.limit_mib) if V1 else ("swap.max", swap)
            )
            Path(f"{TOP}{self.limited}/memory.{name}").write_text(f"{size}M")
        if incident.ending == "group":
            plant.cgroup(OWN, memory_oom_group="1")
        if incident.holder == "swapped":
            # It has more in RAM than the leaker, whose pages are mostly in swap.
            size = 0.5 * incident.limit_mib if self.limited else 190
            self._act(names["rival"], lambda: self._locked(size), OWN if self.limited else SIBLING)
            self.stage.watch(
                _PATIENCE_SECONDS, lambda: plant.meminfo("Mlocked") >= (size - 1) * MIB
            )
        work = {
            "steady": lambda: actors.touch(40),
            "fork-family": self._fork_family,
            "reader": self._read_slowly,
            "churn": self._churn,
        }.get(incident.neighbour)
        if work:
            beside = incident.limit == "parent" and incident.neighbour == "fork-family"
            self._act(names["neighbour"], work, SIBLING if beside else NEXT_DOOR)
        self.stage.watch(0.3)

    @staticmethod
    def _locked(size):
        area = actors.touch(size)
        plant.libc.mlock(ctypes.byref(ctypes.c_char.from_buffer(area)), ctypes.c_size_t(len(area)))
        return area

    def _fork_family(self):
        """Their summed RSS is above the holder's, though they hold little."""
        shared = actors.touch(24)
        for _ in range(11):
            actors.fork(self.names["neighbour"], lambda: None)
        return shared

    def _churn(self):
        def live():
            _kept = actors.touch(8)
            time.sleep(1.1)
            actors.leave()

        while True:
            os.waitpid(actors.fork(self.names["neighbour"], live), 0)

    @staticmethod
    def _read_slowly():
        with open("/dev/vda", "rb", buffering=0) as disk:
            disk.seek(1000 * MIB)
            while disk.read(MIB):
                time.sleep(0.05)

    def _room(self):
        """Return roughly how many MiB the holder can have."""
        if not self.limited:
            return plant.meminfo("MemAvailable") // MIB - 70
        return self.draw.limit_mib - 40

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

    @staticmethod
    def _run_beside(recorder, job):
        """Run the job in the recorder's pid namespace."""
        plant.libc.setns(os.open(f"/proc/{recorder}/ns/pid", os.O_RDONLY), _NEW_PIDS)
        if os.fork() == 0:
            os.execv(job[0], job)
        # This process stays only to reap the job, and must not count as one of the cgroup's.
        Path(f"{TOP}/cgroup.procs").write_text("0")
        os.wait()

    def _act(self, name, work, group):
        def act():
            actors.enter(name)
            _kept = work()
            signal.pause()

        self._start(act, group)

    def _record(self, job):
        """Start `collect` with what the draw lets it see. Return its pid, and the one to wait for."""
        incident = self.draw
        options = Options(output=self.bundle, gpu=False, interval=5 if incident.slow_polls else 1)
        options.command, options.duration = (job, None) if incident.wrapped else ([], 3600)
        reader, writer = os.pipe()

        def start():
            spaces = _NEW_PIDS | (0 if V1 else _NEW_CGROUPS) if incident.container else 0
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
            if not incident.log:
                _mount("/dev/null", "/dev/kmsg", flags=_BIND)
                _mount("/usr/bin/false", "/usr/bin/dmesg", flags=_BIND)
            plant.become(uid=None if incident.root else 1000)
            os.chdir("/")
            # This is where `collect` goes on after reading its options, which is slow to emulate.
            hand_over(options)

        waiter = self._start(start, OWN)
        recorder = int(os.read(reader, 20))
        os.close(reader)
        os.close(writer)
        spool = Path(self.bundle + ".partial")
        self.stage.watch(_PATIENCE_SECONDS, lambda: spool.exists() and spool.stat().st_size > 1000)
        return recorder, waiter

    def _victims(self):
        is_planned = self.draw.neighbour == "own-kill"
        return [n for n in self.stage.dead if not (is_planned and n == self.names["neighbour"])]

    def _play(self, room):
        """Let the incident happen and the job end. Return those who died without our doing."""
        incident, stage = self.draw, self.stage
        first = stage.pid("make") or min((pid for pid, _ in self._of_job()), default=None)
        if not incident.holder_in_job:
            self._act(self.names["holder"], lambda: actors.holder(incident, room), SIBLING)
        if incident.neighbour == "own-kill":
            stage.watch(incident.ramp_seconds - 0.8, self._victims)
            self._act(self.names["neighbour"], lambda: actors.touch(60), NEXT_DOOR)
        seconds = 0.8 if incident.neighbour == "own-kill" else incident.ramp_seconds
        if incident.ending in (*KILLS, "time-out"):
            seconds = _PATIENCE_SECONDS
        elif incident.ending == "thrashing":
            # Reading a file for the first time is no thrashing, and a slow guest takes long over it.
            first_pass = _counter("/proc/vmstat", "workingset_refault_file") + _REFAULTED_PAGES
            stage.watch(
                _PATIENCE_SECONDS,
                lambda: _counter("/proc/vmstat", "workingset_refault_file") > first_pass,
            )
            seconds = _THRASH_SECONDS
        elif incident.ending in STRAINS:
            seconds = _STRAIN_SECONDS
        stage.watch(seconds, self._victims)
        stage.call_off()
        stage.watch(0.3)
        stage.watch(1, lambda: len(stage.dead) >= self._kills())
        victims = [] if incident.ending == "time-out" else self._victims()
        number = signal.SIGUSR2 if victims else signal.SIGUSR1
        if incident.ending == "kill-9":
            first, number = stage.pid(self.names["worker"]) if stage.pid("make") else first, 9
        if first:
            with contextlib.suppress(ProcessLookupError):
                os.kill(first, number)
        if incident.ending in STRAINS:
            # A job that is throttled hard enough could not even end.
            stage.watch(0.5)
            for pid, name in stage.living.values():
                if name == self.names["holder"] and pid != first:
                    os.kill(pid, signal.SIGKILL)
        return victims

    def _of_job(self):
        names = self.names["worker"], self.names["holder"]
        return [each for each in self.stage.living.values() if each[1] in names]

    def _kills(self):
        return _counter("/proc/vmstat", "oom_kill") - self._earlier_kills

    @staticmethod
    def _kills_in(path):
        return _counter(f"{TOP}{path}/memory.{'oom_control' if V1 else 'events'}", "oom_kill")

    def _reached(self):
        """Say whether the kernel counted the limit as reached."""
        if not self.limited:
            return None
        folder = TOP + self.limited
        if V1:
            peak = int(Path(f"{folder}/memory.max_usage_in_bytes").read_text())
            return peak >= (self.draw.limit_mib - 1) * MIB
        return any(_counter(f"{folder}/memory.events.local", key) for key in ("max", "high"))

    def _clear(self):
        for path in (OWN, SIBLING, NEXT_DOOR):
            while pids := Path(f"{TOP}{path}/cgroup.procs").read_text().split():
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(int(pid), signal.SIGKILL)
                time.sleep(0.1)
        self.stage.close()
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        sh(f"busybox umount {actors.SCRATCH}" + "; busybox swapoff /dev/vdc" * self.has_swap)
        for path in (OWN, SIBLING, NEXT_DOOR, PARENT):
            os.rmdir(TOP + path)
