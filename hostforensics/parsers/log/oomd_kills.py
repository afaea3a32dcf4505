"""systemd-oomd's kills on one host. Under a rule, only the service manager names the victim."""

import re

from hostforensics.parsers.message import Fact
from hostforensics.records.oom import Log, LogEvent, LoggedKill, Stamp

# The manager notices a kill at once, but a starved journal may date its line late.
_SAME_KILL_SECONDS = 120


class Oomd:
    """Takes the facts about systemd-oomd in time order, and adds its kills to a Log."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._rule: Fact | None = None

    def add(self, fact: Fact) -> None:
        """Take the next fact."""
        if fact.kind == "oomd":
            self._own_line(fact)
        elif fact.kind == "oomd-unit":
            self._managers_line(fact)
        else:
            self._rule = fact
            event = LogEvent(fact.line.stamp, fact.kind, fact.declared_fields(), fact.quote())
            self._log.events.append(event)

    def _own_line(self, fact: Fact) -> None:
        stamp, quote = fact.line.stamp, fact.quote()
        watched = re.match(r"memory pressure for (/.*?) being", fact.fields["why"])
        self._log.kills.append(
            LoggedKill(
                stamp,
                "systemd-oomd",
                "cgroup",
                cgroup=fact.fields["path"],
                limited_cgroup=watched[1] if watched else None,
                reason=quote.partition(" due to ")[2],
                evidence=[quote],
            )
        )

    def _managers_line(self, fact: Fact) -> None:
        stamp, unit = fact.line.stamp, fact.fields["unit"]
        kill = LoggedKill(stamp, "systemd-oomd", "cgroup", cgroup=unit, evidence=[fact.quote()])
        if self._rule and _is_near(stamp, self._rule.line.stamp):
            kill.limited_cgroup, kill.reason = self._rule.fields["path"], "one of its rules"
            kill.evidence.insert(0, self._rule.quote())
        self._log.kills.append(kill)


def without_echoes(kills: list[LoggedKill]) -> list[LoggedKill]:
    """Return the kills, less those that the manager names and oomd's own line names too."""
    in_paths: dict[str, list[Stamp]] = {}
    for kill in kills:
        if kill.killer == "systemd-oomd" and "/" in (kill.cgroup or ""):
            for unit in (kill.cgroup or "").split("/"):
                in_paths.setdefault(unit, []).append(kill.stamp)
    return [
        kill
        for kill in kills
        if kill.killer != "systemd-oomd"
        or not any(_is_near(kill.stamp, each) for each in in_paths.get(kill.cgroup or "", ()))
    ]


def _is_near(one: Stamp, other: Stamp) -> bool:
    is_one_host = len({one.host, other.host} - {None}) < 2
    return is_one_host and abs(one.seconds_after(other) or 0) <= _SAME_KILL_SECONDS
