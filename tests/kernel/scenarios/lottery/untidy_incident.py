"""Plants an untidy incident, and says what really happened."""

import signal
import sys
import time
from pathlib import Path

from scenarios import plant

from . import actors, programs, real_programs
from .incident import PATIENCE_SECONDS, Incident
from .untidy import REAL

_RECORDER = "/system.slice/recorder.service"


class UntidyIncident(Incident):
    def _set_up(self):
        incident = self.draw
        Path(actors.GO).unlink(missing_ok=True)
        if incident.kind in REAL:
            real_programs.prepare(incident.kind)
        homes = {each.cgroup for each in incident.programs}
        for path in sorted({_RECORDER, *homes, *incident.limits, *self.changes["limits"]}):
            plant.cgroup(path, self._limit(path, incident.limits.get(path)))
        for path, mib in incident.floors.items():
            plant.cgroup(path, memory_min=f"{self.changes['freed'].get(path, mib)}M")
        self.programs = [e for e in incident.programs if e.cgroup not in self.changes["moved"]]
        early = [each for each in self.programs if each.start is None]
        for each in early:
            self._run(each)
        self.stage.watch(PATIENCE_SECONDS, lambda: self.stage.heard["ready"] >= len(early))

    def _run(self, program):
        def work():
            _kept = programs.run(program)
            signal.pause()

        self._start(work, program.cgroup)

    def _play(self):
        incident, stage = self.draw, self.stage
        job = None if incident.job is None else incident.programs[incident.job]
        command = job and [sys.executable, "-Sm", "scenarios.lottery.programs", str(incident.seed)]
        recorder, waiter = self._record(command, job.cgroup if job else _RECORDER)
        Path(actors.GO).touch()
        began = time.monotonic()
        late = [each for each in self.programs if each.start is not None and each is not job]
        for each in sorted(late, key=lambda each: each.start):
            stage.watch(began + each.start - time.monotonic(), self._has_happened)
            if not self._has_happened():
                self._run(each)
        # A leak goes on until it kills. One that was mended has to outlast the first run.
        is_leaking = any(e.leaks and e.name not in self.changes["mended"] for e in self.programs)
        least = self.changes.get("played", 0) * any(each.leaks for each in self.programs)

        def has_passed():
            is_done = stage.heard["done"] >= len(self.programs) - (incident.earlier is not None)
            return is_done and not is_leaking and time.monotonic() - began > least

        stage.watch(2 * PATIENCE_SECONDS, lambda: self._has_happened() or has_passed())
        finished, played = has_passed(), time.monotonic() - began
        stage.call_off()
        stage.watch(0.5)
        status = self._end_recording(recorder, waiter, bool(job))
        return {"victims": stage.dead[:], "status": status, "finished": finished, "played": played}

    def _has_happened(self):
        return self._kills() >= self.draw.kills
