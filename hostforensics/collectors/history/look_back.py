"""Gathers the previous boot, sysstat's samples, and what the kernel's buffer has lost."""

import math
import os
import re
from collections.abc import Iterator

from hostforensics.collectors import journal, system_log
from hostforensics.collectors.history import crash_logs, sadf
from hostforensics.collectors.history.boot import Boot, Logs
from hostforensics.collectors.history.journal_boots import JournalBoots
from hostforensics.collectors.history.rotated_logs import RotatedLogs
from hostforensics.collectors.kmsg import Kmsg
from hostforensics.collectors.source import RUN_AS_ROOT, Source
from hostforensics.records.history import BootLog, LookedBack, PreviousBoot
from hostforensics.records.session import Host, KernelLine
from hostforensics.records.stream import Observation

# After this uptime, the boot before is no part of any question. A log that stopped this long before
# the running boot is left over from when the host last kept one.
_LONGEST_SECONDS = 30 * 86400
# With no other trace of the previous boot, a crash no older than this is taken for its end.
_OLDEST_CRASH_SECONDS = 3 * 86400
# File times, log dates and the uptime are read to the second, and from different clocks.
_SLACK_SECONDS = 5
# A report may lie across the start of the kernel's buffer, and is then taken whole from the log.
_OVERLAP_SECONDS = 10
# What the kernel's buffer has lost of the first minute is only the boot's own messages.
_BOOTING_SECONDS = 60


class LookBack:
    """Answers one request."""

    def __init__(self, source: Source, host: Host) -> None:
        self._source, self._host = source, host

    def __call__(self, request: str, t: float) -> Iterator[Observation]:
        source, host = self._source, self._host
        uptime = re.match(rb"\d{1,10}\.\d+", source.read("/proc/uptime") or b"")
        files = RotatedLogs(source, host, round(t - float(uptime[0]), 3) if uptime else None)
        every: list[Logs] = [JournalBoots(source, host), files]
        yield LookedBack(0, booted := files.booted)
        yield from (samples := sadf.samples(source, host))
        if booted is None or -booted < _LONGEST_SECONDS:
            sampled = [each.t for each in samples if each.t < (booted or -math.inf)]
            found = list(self._previous_boot(every, booted or 0, max(sampled, default=None)))
            yield from found
            if not found and host.view != "container":
                self._miss_previous_boot(files.was_denied)
        yield from self._this_boot(every)

    def _miss_previous_boot(self, was_denied: bool) -> None:
        if was_denied or (os.geteuid() and journal.exists(self._source)):
            self._source.miss("the previous boot", "its log is not readable", RUN_AS_ROOT)
        else:
            why = "no journal or log file has it"
            self._source.miss("the previous boot", why, system_log.KEEP_THE_JOURNAL)

    def _previous_boot(
        self, every: list[Logs], booted: float, sampled: float | None
    ) -> Iterator[PreviousBoot | KernelLine]:
        origin = self._host.started_unix_seconds
        crashes = crash_logs.find(self._source)
        saved = [each.written - origin for each in crashes if each.kind == "kdump"]
        boots = ((each, each.boot_before(None)) for each in every)
        recent = ((e, boot) for e, boot in boots if boot and booted - boot.last < _LONGEST_SECONDS)
        logs, boot = next(recent, (None, None))
        if logs and boot and any((boot.started or 0) < each <= boot.last + 1 for each in saved):
            boot = logs.boot_before(boot)  # That was the boot in which kdump saved the crash.
        lines = logs.lines(boot) if logs and boot else []
        alive = max(filter(None, [boot and boot.last, sampled]), default=None)
        since = booted - _OLDEST_CRASH_SECONDS if alive is None else alive - _SLACK_SECONDS
        crashes = [each for each in crashes if each.written - origin >= since]
        ended, last_words = self._last_words(crashes, boot, lines, booted)
        if (last := max(filter(None, [boot and boot.last, ended]), default=None)) is None:
            return
        # The clock may have been wrong then, and that boot still came before this one.
        shift = min(booted - 1 - last, 0)
        sources: list[BootLog] = [logs.name] if logs and boot else []
        # An uptime leaves out a suspend, so lines can be older than the start that it gives.
        started = min([boot.started, *(e.t for e in lines)]) if boot and boot.started else None
        yield PreviousBoot(
            round(last + shift, 3),
            sources + sorted({each.kind for each in crashes if ended}),
            round(started + shift, 3) if started else None,
            boot.has_shutdown if boot else None,
        )
        for each in (*lines, *last_words):
            each.t = round(min(each.t, last) + shift, 3)
            yield each

    def _last_words(
        self,
        crashes: list[crash_logs.CrashLog],
        boot: Boot | None,
        logged: list[KernelLine],
        booted: float,
    ) -> tuple[float | None, list[KernelLine]]:
        """Return when the crash was, and its declared lines that never reached the log."""
        if not (lines := crash_logs.lines(crashes)):
            return None, []
        uptime = lines[-1].stamp.uptime or 0
        ended = min(crashes[0].written - self._host.started_unix_seconds, booted - 1)
        if boot and boot.started and boot.last <= boot.started + uptime + _SLACK_SECONDS:
            ended = min(ended, boot.started + uptime)
        known = max((e.uptime_seconds or 0 for e in logged if e.source == "kernel"), default=-1)
        found = [
            KernelLine(ended - uptime + (e.stamp.uptime or 0), e.text, "kernel", e.stamp.uptime)
            for e in system_log.declared(lines)
            if (e.stamp.uptime or 0) > known
        ]
        if found and 0 <= known < (lines[0].stamp.uptime or 0):
            found.insert(0, KernelLine(found[0].t, "[...]"))
        return ended, found

    def _this_boot(self, every: list[Logs]) -> list[KernelLine]:
        """Return the lines that are older than the kernel's buffer."""
        oldest = next(Kmsg(self._source, self._host.monotonic_seconds or 0).read(0), None)
        if oldest and (oldest.uptime_seconds or 0) < _BOOTING_SECONDS:
            return []
        until = min(oldest.t + _OVERLAP_SECONDS, 0) if oldest else 0
        has_journal = journal.is_readable(self._source, system_log.journal_boot(self._host))
        return [each for each in every[not has_journal].lines(None) if each.t < until]
