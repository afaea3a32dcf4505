"""Plants a tidy incident, and says what really happened."""

import contextlib
import ctypes
import os
import signal
import sys
import time
from pathlib import Path

from scenarios import plant
from scenarios.plant import MIB, TOP, V1, sh

from . import actors, tidy_job
from .incident import NEW_PIDS, PATIENCE_SECONDS, Incident, counter
from .tidy import KILLS, NEXT_DOOR, OWN, PARENT, SIBLING, STRAINS, SWAP_MIB

_STRAIN_SECONDS, _TIME_OUT_SECONDS = 9, 6
_THRASH_SECONDS, _REFAULTED_PAGES = 4, 40_000


class TidyIncident(Incident):
    def __init__(self, incident, changes):
        super().__init__(incident, changes)
        self.names = incident.names
        self.limited = {"own": OWN, "parent": PARENT}.get(incident.limit)
        self.limit_mib = self._limit(self.limited, incident.limit_mib)
        self.has_swap = incident.holder == "swapped" or incident.ending == "swapping"

    def _play(self):
        room, before = self._room(), _returned_pages()
        job = [sys.executable, "-Sm", "scenarios.lottery.tidy_job", str(self.draw.seed), str(room)]
        if self.draw.ending == "time-out":
            how = "KILL" if self.draw.seed % 4 else "TERM"
            job = ["timeout", "-s", how, str(_TIME_OUT_SECONDS), *job]
        recorder, waiter = self._record(self.draw.wrapped and job, OWN)
        if not self.draw.wrapped:
            self._start(lambda: self._run_beside(recorder, job), OWN)
        self.stage.watch(PATIENCE_SECONDS, lambda: self.stage.heard["ready"] or self._victims())
        return {
            "victims": self._happen(room),
            "status": self._end_recording(recorder, waiter, self.draw.wrapped),
            "reached": self._reached(),
            "room": room,
            "finished": self.draw.ending not in KILLS or bool(self.stage.heard["done"]),
            "returned_mib": (_returned_pages() - before) // 256,
        }

    def _set_up(self):
        incident, names = self.draw, self.names
        for path in (OWN, SIBLING):
            plant.cgroup(path, None if path == self.limited else self._limit(path, None))
        plant.cgroup(NEXT_DOOR, limit={"own-kill": 24, "reader": 40}.get(incident.neighbour))
        if self.has_swap:
            sh("busybox swapon /dev/vdc")
        if self.limited and incident.ending == "throttled":
            plant.cgroup(self.limited, memory_high=f"{self.limit_mib}M")
        elif self.limited:
            plant.cgroup(self.limited, limit=self.limit_mib)
        if self.limited and incident.holder == "swapped":
            swap = SWAP_MIB - 64
            name, size = (
                ("memsw.limit_in_bytes", swap + self.limit_mib) if V1 else ("swap.max", swap)
            )
            Path(f"{TOP}{self.limited}/memory.{name}").write_text(f"{size}M")
        if incident.ending == "group":
            plant.cgroup(OWN, memory_oom_group="1")
        if incident.holder == "swapped":
            # It has more in RAM than the leaker, whose pages are mostly in swap.
            size = 0.5 * incident.limit_mib if self.limited else 190
            self._act(names["rival"], lambda: self._locked(size), OWN if self.limited else SIBLING)
            self.stage.watch(PATIENCE_SECONDS, lambda: plant.meminfo("Mlocked") >= (size - 1) * MIB)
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
            return self.changes.get("room") or plant.meminfo("MemAvailable") // MIB - 70
        return self.draw.limit_mib - 40

    @staticmethod
    def _run_beside(recorder, job):
        """Run the job in the recorder's pid namespace."""
        plant.libc.setns(os.open(f"/proc/{recorder}/ns/pid", os.O_RDONLY), NEW_PIDS)
        if os.fork() == 0:
            os.execv(job[0], job)
        # This process stays only to reap the job, and must not count as one of the cgroup's.
        Path(f"{TOP}/cgroup.procs").write_text("0")
        os.wait()

    def _victims(self):
        is_planned = self.draw.neighbour == "own-kill"
        return [n for n in self.stage.dead if not (is_planned and n == self.names["neighbour"])]

    def _happen(self, room):
        """Let the incident happen and the job end. Return those who died without our doing."""
        incident, stage = self.draw, self.stage
        first = stage.pid("make") or min((pid for pid, _ in self._of_job()), default=None)
        if not incident.holder_in_job:
            self._act(self.names["holder"], lambda: tidy_job.holder(incident, room), SIBLING)
        if incident.neighbour == "own-kill":
            stage.watch(incident.ramp_seconds - 0.8, self._victims)
            self._act(self.names["neighbour"], lambda: actors.touch(60), NEXT_DOOR)
        seconds = 0.8 if incident.neighbour == "own-kill" else incident.ramp_seconds
        if incident.ending in (*KILLS, "time-out"):
            seconds = PATIENCE_SECONDS
        elif incident.ending == "thrashing":
            # Reading a file for the first time is no thrashing, and a slow guest takes long over it.
            first_pass = counter("/proc/vmstat", "workingset_refault_file") + _REFAULTED_PAGES
            stage.watch(
                _STRAIN_SECONDS if self.changes["is_rerun"] else PATIENCE_SECONDS,
                lambda: counter("/proc/vmstat", "workingset_refault_file") > first_pass,
            )
            seconds = _THRASH_SECONDS
        elif incident.ending in STRAINS:
            seconds = _STRAIN_SECONDS
        if incident.ending in KILLS:
            stage.watch(seconds, lambda: self._victims() or stage.heard["done"])
            seconds = 1.5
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

    def _reached(self):
        """Say whether the kernel counted the limit as reached."""
        if not self.limited:
            return None
        folder = TOP + self.limited
        if V1:
            peak = int(Path(f"{folder}/memory.max_usage_in_bytes").read_text())
            return peak >= (self.limit_mib - 1) * MIB
        return any(counter(f"{folder}/memory.events.local", key) for key in ("max", "high"))


def _returned_pages():
    """The reader next door refaults at a limit of its own, which is no part of the incident."""
    returned = sum(counter("/proc/vmstat", key) for key in ("workingset_refault_file", "pswpin"))
    return returned - counter(f"{TOP}{NEXT_DOOR}/memory.stat", "workingset_refault_file")
