"""earlyoom's kills on one host, from lines that announce a signal before they say how it went."""

import re

from hostforensics.parsers.message import Fact
from hostforensics.records.oom import Log, LogEvent, LoggedKill, Stamp

# The kernel serves SysRq from a work queue, and a starved syslog dates either line late.
_SYSRQ_SECONDS = 30


class Earlyoom:
    """Takes earlyoom's facts in time order, and adds its kills to a Log."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._ram_bytes: int | None = None
        self._state: tuple[int, int] | None = None
        self._announced: LoggedKill | None = None
        self._sent_sigkill = False
        self._requests: list[tuple[Stamp, dict[str, int]]] = []

    def add(self, fact: Fact) -> None:
        """Take the next fact."""
        fields = fact.fields
        if fact.kind == "earlyoom-start":
            self._ram_bytes = int(fields["total"]) << 20
        elif fact.kind == "earlyoom-state":
            self._state = int(fields["available"]) << 20, int(fields["total"]) << 20
        elif fact.kind == "earlyoom":
            self._announce(fact)
        elif fact.kind == "earlyoom-sysrq":
            self._requests.append((fact.line.stamp, self._host_sizes(total_is_ram=False)))
        elif fact.line.stamp.source not in (None, "earlyoom"):
            return  # The remaining lines are so plain that any program may print them.
        elif fact.kind == "earlyoom-escalation":
            self._sent_sigkill = True
        # A process that outlasts earlyoom's wait after SIGKILL dies all the same.
        elif not (fields.get("error") == "Timer expired" and self._sent_sigkill):
            self._withdraw(fact)

    def claim(self, kills: list[LoggedKill]) -> None:
        """Mark the kernel's kills that earlyoom asked for through SysRq."""
        for kill in kills:
            if not (kill.dump and kill.dump.manual):
                continue
            for stamp, sizes in self._requests:
                if abs(kill.dump.stamp.seconds_after(stamp) or 0) <= _SYSRQ_SECONDS:
                    kill.dump.asked_by = "earlyoom"
                    kill.sizes.update(sizes)

    def _host_sizes(self, total_is_ram: bool) -> dict[str, int]:
        sizes = {"host-total": self._ram_bytes} if self._ram_bytes else {}
        if self._state:
            available, total = self._state
            sizes |= {"host-available": available}
            sizes |= {"host-total" if total_is_ram else "user-total": total}
        return sizes

    def _announce(self, fact: Fact) -> None:
        rest = fact.fields["rest"].partition("cmdline")[0]
        rss = re.search(r"VmRSS (\d{1,9}) MiB", rest)
        adjustment = re.search(r"oom_score_adj (-?\d{1,4})", rest)
        # Version 1.8 renamed `badness`, and made its total MemAvailable plus AnonPages.
        sizes = self._host_sizes(total_is_ram="badness" in rest)
        self._announced = LoggedKill(
            fact.line.stamp,
            "earlyoom",
            "global",
            int(fact.fields["pid"]),
            fact.fields["name"],
            int(fact.fields["uid"]) if "uid" in fact.fields else None,
            sizes=sizes | ({"rss": int(rss[1]) << 20} if rss else {}),
            oom_score_adj=int(adjustment[1]) if adjustment else None,
            evidence=[fact.quote()],
        )
        self._sent_sigkill = fact.fields.get("signal") == "KILL"
        self._log.kills.append(self._announced)

    def _withdraw(self, fact: Fact) -> None:
        """Take back the last kill: it was a dry run, or the signal failed."""
        kill, self._announced = self._announced, None
        kills = self._log.kills
        place = next((at for at in reversed(range(len(kills))) if kills[at] is kill), None)
        if kill is None or place is None:
            return
        del kills[place]
        self._log.events.append(LogEvent(fact.line.stamp, fact.kind, fact.fields, fact.quote()))
