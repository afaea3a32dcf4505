"""Stage 5: gather one host's recognised lines into reports and kills.

A report's lines come in a fixed order, so a line from an earlier place than the last one starts
the next report. That holds wherever a paste was cut, and keeps a table away from later kills,
whose own reports the kernel's rate limit suppressed.
"""

from hostforensics.parsers.log import task_table, victims
from hostforensics.parsers.log.dump import Place, ReportLine
from hostforensics.parsers.log.earlyoom_kills import Earlyoom
from hostforensics.parsers.log.oomd_kills import Oomd
from hostforensics.parsers.message import Fact
from hostforensics.records.oom import Dump, Log, LogEvent, LoggedKill, Stamp

# A slow serial console needs minutes for a whole report, but never this long between two lines.
_SILENCE_SECONDS = 60
_MAX_EVIDENCE = 16


class _Report:
    """A report that is still being read."""

    def __init__(self, stamp: Stamp) -> None:
        self.dump = Dump(stamp)
        self.place = -1
        self.last = stamp
        self.kinds: set[str] = set()
        self.columns: tuple[str, ...] | None = None
        self.raw_rows: list[tuple[str, str]] = []
        self.chosen: LoggedKill | None = None
        self.killed: list[LoggedKill] = []
        self.reaped: list[LoggedKill] = []
        self.group: str | None = None
        self.allocation_failure = False


class Assembler:
    """Takes the facts of one host in time order, and adds what they show to a Log."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._report: _Report | None = None
        self._dead: set[tuple[int | None, str | None]] = set()
        self._kernels_kills: list[LoggedKill] = []
        self._earlyoom, self._oomd = Earlyoom(log), Oomd(log)

    def add(self, fact: Fact) -> None:
        """Take the next fact."""
        stamp = fact.line.stamp
        if self._report and abs(stamp.seconds_after(self._report.last) or 0) > _SILENCE_SECONDS:
            self._close()
        if isinstance(fact.message, ReportLine):
            self._add_in_place(fact, fact.message)
        elif fact.kind == "hole":
            if self._report and Place.STATE <= self._report.place <= Place.ROWS:
                self._report.dump.table_has_holes |= self._report.place >= Place.HEAD
        elif fact.kind == "reaped":
            kill = victims.from_kernel(fact)
            if (kill.pid, kill.name) not in self._dead:
                self._current(stamp).reaped.append(kill)
        elif fact.kind == "sharing":
            self._current(stamp).killed.append(victims.from_kernel(fact))
        elif fact.kind == "group":
            report = self._current(stamp)
            report.group, report.place = fact.fields["path"], Place.KILLED
            report.dump.evidence.append(fact.quote())
        elif fact.kind == "skipped" and self._report and self._report.group:
            pass  # One member of the group was dying already, and the kills of the rest follow.
        elif fact.kind in ("panic", "no-killable", "skipped"):
            self._end_without_kill(fact)
        elif fact.kind in ("allocation-failure", "allocation-stall"):
            # It prints Mem-Info too, which belongs to no kill.
            self._close()
            self._current(stamp).allocation_failure = True
            self._event(fact)
        elif fact.kind.startswith("earlyoom"):
            self._earlyoom.add(fact)
        elif fact.kind.startswith("oomd"):
            self._oomd.add(fact)
        else:
            self._event(fact)

    def _event(self, fact: Fact) -> None:
        event = LogEvent(fact.line.stamp, fact.kind, fact.declared_fields(), fact.quote())
        self._log.events.append(event)

    def _current(self, stamp: Stamp) -> _Report:
        if self._report is None:
            self._report = _Report(stamp)
        return self._report

    def _add_in_place(self, fact: Fact, shape: ReportLine) -> None:
        kind, place, old = fact.kind, shape.place, self._report
        if shape.is_plain:
            if old is None or old.place != place or (kind == "stat" and old.dump.scope != "cgroup"):
                return
        elif kind in ("killed", "invoked") and not self._is_the_kernels(fact):
            return
        elif old and self._starts_next(old, shape):
            self._close()
        report = self._current(fact.line.stamp)
        report.place, report.last = place, fact.line.stamp
        report.kinds.add(kind)
        if shape.fill:
            shape.fill(report.dump, {**fact.fields, "text": fact.line.text})
        if shape.is_evidence and (len(report.dump.evidence) < _MAX_EVIDENCE or kind != "zone"):
            report.dump.evidence.append(fact.quote())
        if kind == "head":
            report.dump.table_has_head = True
            report.columns = task_table.header_columns(fact.fields["columns"])
        elif kind == "row":
            report.raw_rows.append((fact.fields["pid"], fact.fields["columns"]))
        elif kind == "summary":
            report.chosen = victims.from_summary(fact)
        elif kind == "chosen":
            report.chosen = victims.from_kernel(fact)
        elif kind == "killed":
            report.killed.append(victims.from_kernel(fact))

    def _is_the_kernels(self, fact: Fact) -> bool:
        """Anybody may write "Killed process 12" or "it invoked oom-killer", so it takes more."""
        stamp = fact.line.stamp
        if stamp.source == "kernel" or stamp.uptime is not None:
            return True
        if fact.kind == "invoked":
            return bool(fact.fields["rest"] or stamp.wall)
        return bool(
            "reason" in fact.fields
            or "total-vm" in fact.text
            or (self._report and self._report.chosen)
        )

    @staticmethod
    def _starts_next(report: _Report, shape: ReportLine) -> bool:
        kind, place = shape.kind, shape.place
        if report.allocation_failure:
            return place != Place.STATE
        if kind == "killed":
            return bool(report.killed) and report.group is None
        if kind == "invoked":
            return report.place > Place.OPENING
        if kind == "counter" and report.dump.pages:
            return True
        return place < report.place or (shape.is_once and kind in report.kinds)

    def _end_without_kill(self, fact: Fact) -> None:
        if self._report and (self._report.killed or self._report.allocation_failure):
            self._close()
        if self._report is None and fact.kind == "panic" and self._log.unfinished:
            dump = self._log.unfinished[-1]
            if dump.ending in ("no-killable", "panic"):
                dump.ending = "panic"
                return
        report = self._current(fact.line.stamp)
        report.dump.ending = (
            "panic"
            if fact.kind == "panic"
            else "skipped"
            if fact.kind == "skipped"
            else "no-killable"
        )
        report.dump.evidence.append(fact.quote())
        report.chosen, report.reaped = None, []
        self._close()

    def finish(self) -> None:
        """End the host's log."""
        self._close()
        self._earlyoom.claim(self._kernels_kills)

    def _close(self) -> None:
        """End the report that is being read."""
        report, self._report = self._report, None
        if report is None or report.allocation_failure:
            return
        dump = report.dump
        dump.rows = task_table.rows(report.raw_rows, report.columns)
        dump.table_has_holes |= len(dump.rows) < len({pid for pid, _ in report.raw_rows})
        kills = report.killed or ([report.chosen] if report.chosen else report.reaped)
        if not kills:
            # The boot's map of CPUs, such as `[1] 01 03 05 07`, has the shape of a row too.
            has_tasks = any(row.pid == row.tgid > 0 for row in dump.rows)
            if dump.ending or dump.trigger_name or has_tasks or dump.slab_bytes or dump.counters:
                self._log.unfinished.append(dump)
            return
        for kill in kills:
            _complete(kill, report, first=kill is kills[0])
            self._dead.add((kill.pid, kill.name))
        self._log.kills.extend(kills)
        self._kernels_kills.extend(kills)


def _complete(kill: LoggedKill, report: _Report, first: bool) -> None:
    """Add to a kill what the rest of its report says."""
    dump, chosen = report.dump, report.chosen
    if dump.scope != "unknown" and kill.scope in ("unknown", "global"):
        kill.scope = dump.scope
    if kill.scope == "unknown" and chosen:
        kill.scope = chosen.scope
    kill.limited_cgroup = dump.limited_cgroup
    if not first:
        if report.group:
            kill.cgroup, kill.picked_as, kill.dump = report.group, "group-member", dump
        elif kill.picked_as == "same-memory":
            kill.cgroup, kill.dump = dump.victim_cgroup, dump
        return
    kill.cgroup = dump.victim_cgroup or report.group
    if report.kinds - {"chosen", "killed"}:
        kill.dump = dump
    if chosen and chosen is not kill:
        kill.evidence = chosen.evidence + kill.evidence
        kill.picked_as = kill.picked_as or chosen.picked_as
        if chosen.pid == kill.pid:
            kill.uid = chosen.uid if kill.uid is None else kill.uid
            kill.name = kill.name or chosen.name
        elif "chosen" in report.kinds:
            kill.picked_as, kill.chosen_name = "child", chosen.name
