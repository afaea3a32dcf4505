"""Stage 5: gather one host's recognised lines into reports and kills.

A report's lines come in a fixed order, so a line from an earlier place than the last one starts
the next report. That holds wherever a paste was cut, and keeps a table away from later kills,
whose own reports the kernel's rate limit suppressed.
"""

from hostforensics.parsers.log import dump as lines
from hostforensics.parsers.log import table, victims
from hostforensics.parsers.log.shapes import Fact
from hostforensics.records.oom import Dump, Log, LogEvent, LoggedKill, Stamp

# A slow serial console needs minutes for a whole report, but never this long between two lines.
_SILENCE_SECONDS = 60
_EVIDENCE_KINDS = {"sysrq", "invoked", "task-in", "counter", "zone", "swap", "summary"}
_MAX_EVIDENCE = 16
# Shapes so plain that they count only inside a report that is at their place already.
_WEAK_KINDS = {"thread", "cpuset", "stat", "slab", "allocation", "reserve"}
_REOPENING_KINDS = {"sysrq", "mem-info", "task-in", "head", "summary", "chosen"}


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
        self._earlyoom_state: dict[str, int] = {}
        self._earlyoom_kill: LoggedKill | None = None

    def add(self, fact: Fact) -> None:
        """Take the next fact."""
        stamp = fact.line.stamp
        if self._report and abs(stamp.seconds_after(self._report.last) or 0) > _SILENCE_SECONDS:
            self.close()
        if fact.kind in lines.PLACES:
            self._add_in_place(fact)
        elif fact.kind == "hole":
            if self._report and lines.STATE <= self._report.place <= lines.ROWS:
                self._report.dump.table_has_holes |= self._report.place >= lines.HEAD
        elif fact.kind == "reaped":
            kill = victims.from_kernel(fact)
            if (kill.pid, kill.name) not in self._dead:
                self._current(stamp).reaped.append(kill)
        elif fact.kind == "sharing":
            self._current(stamp).killed.append(victims.from_kernel(fact))
        elif fact.kind == "group":
            report = self._current(stamp)
            report.group, report.place = fact.fields["path"], lines.KILLED
            report.dump.evidence.append(fact.text)
        elif fact.kind in ("panic", "no-killable", "skipped"):
            self._end_without_kill(fact)
        elif fact.kind == "allocation-failure":
            # It prints Mem-Info too, which belongs to no kill.
            self.close()
            self._current(stamp).allocation_failure = True
            self._event(fact)
        elif fact.kind.startswith("earlyoom"):
            self._earlyoom(fact)
        elif fact.kind == "oomd":
            self._log.kills.append(victims.from_oomd(fact))
        else:
            self._event(fact)

    def _event(self, fact: Fact) -> None:
        self._log.events.append(LogEvent(fact.line.stamp, fact.kind, fact.fields, fact.text))

    def _current(self, stamp: Stamp) -> _Report:
        if self._report is None:
            self._report = _Report(stamp)
        return self._report

    def _add_in_place(self, fact: Fact) -> None:
        kind, place, old = fact.kind, lines.PLACES[fact.kind], self._report
        if kind in _WEAK_KINDS:
            if old is None or old.place != place or (kind == "stat" and old.dump.scope != "cgroup"):
                return
        elif kind == "killed" and not self._is_the_kernels(fact):
            return
        elif old and self._starts_next(old, kind, place):
            self.close()
        report = self._current(fact.line.stamp)
        report.place, report.last = place, fact.line.stamp
        report.kinds.add(kind)
        if kind in lines.FILLERS:
            lines.FILLERS[kind][1](report.dump, {**fact.fields, "text": fact.line.text})
        if kind in _EVIDENCE_KINDS and (
            len(report.dump.evidence) < _MAX_EVIDENCE or kind != "zone"
        ):
            report.dump.evidence.append(fact.text)
        if kind == "head":
            report.dump.table_has_head = True
            report.columns = table.header_columns(fact.fields["columns"])
        elif kind == "row":
            report.raw_rows.append((fact.fields["pid"], fact.fields["columns"]))
        elif kind == "summary":
            report.chosen = victims.from_summary(fact)
        elif kind == "chosen":
            report.chosen = victims.from_kernel(fact)
        elif kind == "killed":
            report.killed.append(victims.from_kernel(fact))

    def _is_the_kernels(self, killed: Fact) -> bool:
        """Any script may print "Killed process 12", so that alone is not enough."""
        stamp = killed.line.stamp
        return bool(
            "reason" in killed.fields
            or "total-vm" in killed.text
            or stamp.source == "kernel"
            or stamp.uptime is not None
            or (self._report and self._report.chosen)
        )

    @staticmethod
    def _starts_next(report: _Report, kind: str, place: int) -> bool:
        if report.allocation_failure:
            return place != lines.STATE
        if kind == "killed":
            return bool(report.killed) and report.group is None
        if kind == "invoked":
            return report.place > lines.OPENING
        if kind == "counter" and report.dump.pages:
            return True
        return place < report.place or (kind in _REOPENING_KINDS and kind in report.kinds)

    def _end_without_kill(self, fact: Fact) -> None:
        if self._report and (self._report.killed or self._report.allocation_failure):
            self.close()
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
        report.dump.evidence.append(fact.text)
        report.chosen, report.reaped = None, []
        self.close()

    def _earlyoom(self, fact: Fact) -> None:
        if fact.kind == "earlyoom-state":
            self._earlyoom_state = {
                f"host-{key}": int(fact.fields[key][:12]) << 20 for key in ("available", "total")
            }
        elif fact.kind == "earlyoom":
            self._earlyoom_kill = victims.from_earlyoom(fact)
            self._earlyoom_kill.sizes.update(self._earlyoom_state)
            self._log.kills.append(self._earlyoom_kill)
        elif self._log.kills and self._log.kills[-1] is self._earlyoom_kill:
            self._log.kills.pop()  # A dry run announces the signal, and then does not send it.

    def close(self) -> None:
        """End the report that is being read."""
        report, self._report = self._report, None
        if report is None or report.allocation_failure:
            return
        dump = report.dump
        dump.rows = table.rows(report.raw_rows, report.columns)
        dump.table_has_holes |= len(dump.rows) < len({pid for pid, _ in report.raw_rows})
        kills = report.killed or ([report.chosen] if report.chosen else report.reaped)
        if not kills:
            if dump.ending or dump.trigger_name or dump.rows or dump.slab_bytes or dump.counters:
                self._log.unfinished.append(dump)
            return
        for kill in kills:
            _complete(kill, report, first=kill is kills[0])
            self._dead.add((kill.pid, kill.name))
        self._log.kills.extend(kills)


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
