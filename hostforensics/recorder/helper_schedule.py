"""Which helpers a recording has, and when each is asked."""

import math
import os
import time
from collections.abc import Callable

from hostforensics.collectors import drm, vgpu
from hostforensics.collectors.costly_scan import SCAN_SECONDS, Scanner
from hostforensics.collectors.nvml import Nvml
from hostforensics.collectors.source import Source
from hostforensics.collectors.system_log import SystemLog
from hostforensics.collectors.workload_names import NameFiles
from hostforensics.recorder.channel import wait_for_any
from hostforensics.recorder.children import Children
from hostforensics.recorder.helper_process import Collector, Helper
from hostforensics.recorder.options import Options
from hostforensics.recorder.scan_schedule import ScanSchedule
from hostforensics.records.gpu import GpuFault, GpuPoll
from hostforensics.records.poll import Poll
from hostforensics.records.session import Host, KernelLine
from hostforensics.records.stream import Observation

_ANSWER_SECONDS = 5.0
# Without persistence mode, attaching takes up to this long for each GPU.
_ATTACH_SECONDS = 3.0
_LOG_SECONDS, _LOG_EVERY_SECONDS = 15.0, 60.0
# Containers get and lose their names as processes come and go. Names are read at each poll for a
# while after that, and otherwise seldom.
_NAMES_SECONDS, _NAMES_POLLS = 3.0, 10
# The longest that the end of a recording waits for any of them.
_PARTING_SECONDS = 7.0
# Looking back is bounded in size, and takes this long only from a slow disk with a cold cache.
_PAST_SECONDS = 30.0


class Helpers:
    """The scanner, and the readers of the log, of names, of GPUs and of the past."""

    def __init__(
        self,
        options: Options,
        source: Source,
        host: Host,
        children: Children,
        log: SystemLog,
        cgroup_folder: str | None,
        clock: Callable[[], float],
    ) -> None:
        def helper(what: str, name: str, collector: Collector) -> Helper:
            return Helper(what, f"hf-{name}", collector, source, children)

        def fault(hung: bool, why: str) -> list[Observation]:
            # On a host with no GPU, a late helper is only slow.
            has_gpu = self._nvml_has_answered or source.exists("/proc/driver/nvidia")
            if hung and not has_gpu:
                return []
            return [GpuFault(clock(), "hang" if hung else "crash", why)]

        self._source, self._clock = source, clock
        self._schedule = ScanSchedule()
        self._scan = helper("tmpfs and hidden memory", "scan", Scanner(source, cgroup_folder))
        self._log = helper("the system log", "log", log) if log.is_needed() else None
        self._log_asked_at, self._log_rest_seconds = -math.inf, _LOG_EVERY_SECONDS
        names = NameFiles(source)
        self._names = helper("names of containers", "names", names) if names.is_needed() else None
        self._names_wanted_until = 0.0
        self._nvml: Helper | None = None
        self._gpus: list[Helper] = []
        self._gpu_unlisted_bytes, self._nvml_has_answered = 0, False
        self._attach_seconds = _ATTACH_SECONDS * len(source.glob("/proc/driver/nvidia/gpus/*"))
        sees_host = host.view in ("host", None)
        if options.gpu:
            self._nvml = Helper("GPUs", "hf-nvml", Nvml(source, sees_host), source, children, fault)
            self._gpus.append(self._nvml)
            if drm.cards(source):
                self._gpus.append(helper("AMD and Intel GPUs", "drm", drm.Drm(source, sees_host)))
        else:
            source.miss("GPUs", "--no-gpu was given", "Leave out --no-gpu.")
        folder = options.vgpu_dir or source.path(vgpu.USUAL_FOLDER)
        if options.vgpu_dir or (options.gpu and os.path.isdir(folder)):
            self._gpus.append(
                helper("vGPU regions", "vgpu", vgpu.Regions(source, folder, sees_host))
            )
        self._past: Helper | None = None
        # What the look back finds is written last, so that no newer line lands inside its reports.
        self._of_past: list[Observation] = []
        self._logged: set[tuple[float, str]] = set()
        if options.looks_back:
            from hostforensics.collectors.history.look_back import LookBack

            self._past = helper(
                "what happened before the recording", "past", LookBack(source, host)
            )
        self._all = [self._scan, *self._gpus, *filter(None, (self._log, self._names, self._past))]

    def start(self) -> None:
        """Start the helpers ahead of their first requests."""
        for helper in self._all:
            helper.start()
        if self._past:
            self._past.ask("read", self._clock(), _PAST_SECONDS)

    def after_poll(self, poll: Poll, anon_bytes: dict[int, int], saw_kill: bool) -> None:
        """Ask for what goes with this poll."""
        request = self._schedule.wanted(poll, anon_bytes, self._gpu_unlisted_bytes)
        if request and self._scan.ask(request, poll.t, SCAN_SECONDS + _ANSWER_SECONDS / 2):
            self._schedule.started(request)
        for helper in self._gpus:
            helper.ask("poll", poll.t, _ANSWER_SECONDS + self._attach_seconds)
        if poll.exited or poll.processes:
            self._names_wanted_until = poll.t + _NAMES_SECONDS
        if self._names and (poll.t <= self._names_wanted_until or poll.n % _NAMES_POLLS == 0):
            self._names.ask("read", poll.t, _LOG_SECONDS)
        # A pod that has gone may have been evicted, which only the kubelet's log shows.
        if any("kubepods" in each for each in poll.removed_cgroups):
            self._log_rest_seconds = _LOG_SECONDS
        due = saw_kill or poll.t - self._log_asked_at >= self._log_rest_seconds
        if self._log and due and self._log.ask("read", poll.t, _LOG_SECONDS):
            self._log_asked_at, self._log_rest_seconds = poll.t, _LOG_EVERY_SECONDS

    def read_heaps(self, t: float, due: Callable[[float], list[int]]) -> None:
        """Ask for the heaps that are due, if the scanner has nothing else to do."""
        if not self._scan.busy and self._schedule.has_time_to_spare and (pids := due(t)):
            request = " ".join(["heaps", *map(str, pids)])
            self._scan.ask(request, t, SCAN_SECONDS + _ANSWER_SECONDS / 2)

    def waiting(self) -> list[Helper]:
        """Return the helpers that owe an answer."""
        return [helper for helper in self._all if helper.busy]

    def collect(self) -> list[Observation]:
        """Return what has arrived."""
        scanning, now = self._scan.busy, self._clock()
        self._of_past += self._past.collect(now) if self._past else []
        records = [
            r for helper in self._all if helper is not self._past for r in helper.collect(now)
        ]
        if scanning and not self._scan.busy:
            self._schedule.spent(self._scan.last_seconds)
        for record in records:
            if self._past and isinstance(record, KernelLine):
                self._logged.add((record.t, record.text))
            if isinstance(record, GpuPoll) and record.interface == "nvml":
                self._attach_seconds, self._nvml_has_answered = 0, True
                self._gpu_unlisted_bytes = sum(
                    (gpu.used_bytes or 0) - sum(each.bytes or 0 for each in gpu.processes or [])
                    for gpu in record.devices
                    if not gpu.unified
                )
        return records

    def let_go_of_gpus(self) -> None:
        """An attached monitor blocks the reset that a faulty GPU needs."""
        if self._nvml and self._nvml.answers >= 0:
            self._nvml.retire()
            self._source.miss("GPUs after the fault", "NVML was let go, so as not to block a reset")

    def finish(self, write: Callable[[Observation], None], last_poll_t: float) -> None:
        """Take the closing scan and the last answers, in a bounded time, and end all helpers."""
        looking_back = self._past.seconds_left() if self._past and self._past.busy else 0
        deadline = time.monotonic() + max(_PARTING_SECONDS, looking_back + 1)
        closing = [(each, "read", _LOG_SECONDS) for each in (self._log, self._names) if each]
        if self._schedule.scanned_at < last_poll_t:
            closing.append((self._scan, "all", SCAN_SECONDS + _ANSWER_SECONDS / 2))
        while time.monotonic() < deadline:
            for each in [each for each in closing if not each[0].busy]:
                closing.remove(each)
                helper, request, seconds = each
                helper.ask(request, last_poll_t if helper is self._scan else self._clock(), seconds)
            if not (waiting := self.waiting()):
                break
            seconds = min(deadline - time.monotonic(), *(each.seconds_left() for each in waiting))
            wait_for_any([each.answers for each in waiting], seconds)
            for record in self.collect():
                write(record)
        for record in self._of_past:
            if not (isinstance(record, KernelLine) and (record.t, record.text) in self._logged):
                write(record)
        for helper in self._all:
            helper.close()
