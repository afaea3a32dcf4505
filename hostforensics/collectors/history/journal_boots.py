"""Earlier boots in the journal."""

from msgspec.structs import replace

from hostforensics.collectors import journal, system_log
from hostforensics.collectors.history.boot import LAST_LINES, MOST_REPORTS, Boot
from hostforensics.collectors.source import Source
from hostforensics.parsers import registry
from hostforensics.parsers.log import boot_marks
from hostforensics.parsers.log.journal import entry_line
from hostforensics.records.history import BootLog
from hostforensics.records.oom import Line
from hostforensics.records.session import Host, KernelLine

_TAIL_ENTRIES = 5000
# A firewall's lines can push a kill out of the tail. The kernel logs a kill as an error, and its
# report in the seconds before, so the newest few are also fetched by their time.
_ERRORS, _REPORT_ENTRIES = 1000, 20_000
_BEFORE_SECONDS, _AFTER_SECONDS = 10, 3


class JournalBoots:
    """Reads earlier boots from the journal. It implements `Logs`."""

    name: BootLog = "journal"

    def __init__(self, source: Source, host: Host) -> None:
        self._source, self._host = source, host
        self._running = system_log.journal_boot(host)

    def _lines(self, boot: str | None, *arguments: str) -> list[Line]:
        return list(filter(None, map(entry_line, journal.entries(self._source, boot, *arguments))))

    def boot_before(self, later: Boot | None) -> Boot | None:
        """The journal lacks the running boot where journald keeps that in RAM, or does not run."""
        known = later.id if later else self._running
        newest = list(journal.entries(self._source, f"{known}-1", "--lines=1")) if known else []
        if not (newest or later):
            newest = list(journal.entries(self._source, None, "--lines=1"))
            if known is None and newest:
                newest = list(journal.entries(self._source, "-1", "--lines=1"))
        boot = str(newest[0].get("_BOOT_ID")) if newest else None
        if boot in (None, known) or not journal.is_readable(self._source, boot):
            return None
        lines = self._lines(boot, f"--lines={LAST_LINES}")
        if not lines or (last := system_log.seconds_of(lines[-1].stamp, self._host)) is None:
            return None
        uptime = lines[-1].stamp.uptime
        started = None if uptime is None else last - uptime
        return Boot(started, last, boot_marks.ends_in_shutdown(lines), boot)

    def lines(self, boot: Boot | None) -> list[KernelLine]:
        """Return the tail of a boot's log, and the whole reports of its last kills."""
        host = replace(self._host, boot_id=boot.id) if boot else self._host
        log = system_log.SystemLog(self._source, host, "it is over", _TAIL_ENTRIES)
        if (tail := log.of_whole_boot()) is None:
            return []
        first = min((e.uptime_seconds or 0 for e in tail if e.source == "kernel"), default=None)
        reports = [
            system_log.dated(each, host)
            for each in self._reports(system_log.journal_boot(host), first)
        ]
        return sorted([*reports, *tail], key=lambda each: each.uptime_seconds or 0)

    def _reports(self, boot: str | None, before: float | None) -> list[Line]:
        """Return what the last kills logged before an uptime."""

        def is_early(line: Line, slack: float = 0) -> bool:
            return before is None or (line.stamp.uptime or 0) < before + slack

        errors = self._lines(boot, f"--lines={_ERRORS}", "_TRANSPORT=kernel", "PRIORITY=3")
        facts = filter(None, map(registry.recognise, errors))
        kills = [each.line for each in facts if each.message.trouble == "oom-kill"]
        found: dict[tuple[float | None, str], Line] = {}
        for kill in kills[-MOST_REPORTS:]:
            if (wall := int(kill.stamp.wall or 0)) and is_early(kill, _BEFORE_SECONDS):
                span = f"--since=@{wall - _BEFORE_SECONDS}", f"--until=@{wall + _AFTER_SECONDS}"
                lines = self._lines(boot, *span, f"--lines={_REPORT_ENTRIES}", "_TRANSPORT=kernel")
                found |= {(each.stamp.uptime, each.text): each for each in lines}
        return [each for each in found.values() if is_early(each) and registry.recognise(each)]
