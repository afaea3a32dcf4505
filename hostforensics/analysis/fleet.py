"""Many recordings in one overview. Each is summed up and let go, so memory does not grow."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from hostforensics.analysis import nodes_of_job
from hostforensics.analysis.wording import kill_sentences, node_sentences
from hostforensics.analysis.wording.terms import at_most, lines_at_most, listing
from hostforensics.records.report import SCHEMA_VERSION, Report
from hostforensics.records.report.fleet import HostSummary, Recurring
from hostforensics.records.report.kills import Kill
from hostforensics.records.report.memory import Memory
from hostforensics.records.report.source import Source, unix_seconds
from hostforensics.records.report.verdict import Cure, Finding, FixStep, NotMeasured, Verdict
from hostforensics.util.units import plural, size

_MOST_KILLS, _MOST_RECURRING, _MOST_VICTIMS = 1000, 25, 3
# An earlier kill is dated by the kernel's clock, which drifts.
_SAME_KILL_SECONDS = 120
# Without a pid, only the time tells two kills of one name apart.
_SAME_UNNAMED_KILL_SECONDS = 2
_RANKS = {"critical": 2, "warning": 1, "info": 0}


class _Rank(NamedTuple):
    """How bad a recording is. Of two that are alike, the later is told."""

    severity: int
    fullness: float
    started: str


def _fullness(memory: Memory | None) -> float:
    if memory is None or memory.available_bytes is None:
        return 0
    return 1 - memory.available_bytes / memory.total_bytes


def _left(host: HostSummary) -> float:
    """Return the least share of its RAM that a host had available, or all of it if unknown."""
    left, total = host.least_available_bytes, host.total_bytes
    return left / total if left is not None and total else 1


def _worst(host: HostSummary, is_trouble: bool) -> str:
    left = host.least_available_bytes
    facts = [plural(host.kill_count, "OOM kill")] if host.kill_count else []
    facts += [] if left is None else [f"{size(left)} available at the least"]
    start = f" The {'worst' if is_trouble else 'fullest'} is {host.label}"
    if facts:
        return f"{start}, with {listing(facts)}."
    return f"{start}." if is_trouble else ""


def host_name(source: Source, otherwise: str) -> str:
    """Return the label. Without one, all that tells hosts apart is the boot id."""
    return source.label or (f"boot {source.boot_id[:8]}" if source.boot_id else otherwise)


class Seen:
    """Remembers kills, so that one in two overlapping recordings counts once."""

    def __init__(self) -> None:
        self._kills: dict[tuple[object, ...], list[tuple[str | None, str | None, float]]] = (
            collections.defaultdict(list)
        )

    def new_kills(self, host: str, report: Report) -> list[Kill]:
        """Return the kills of a report that no earlier one had."""
        found, rebooted = [], report.previous_boot and report.previous_boot.next_booted
        for kill in report.kills:
            # The id of the previous boot is not known, so its kill may be that of any other.
            is_older = rebooted and kill.time and kill.time < rebooted
            boot = None if is_older else report.source.boot_id or ""
            victim = kill.victim
            key = host, victim.pid, victim.name or victim.cgroup
            moment = unix_seconds(kill.time) if kill.time else 0
            near = _SAME_KILL_SECONDS if victim.pid else _SAME_UNNAMED_KILL_SECONDS
            if not any(
                (logged and logged == kill.logged_time) or abs(moment - then) <= near
                for other, logged, then in self._kills[key]
                if other == boot or None in (other, boot)
            ):
                found.append((key, boot, kill, moment))
        for key, boot, kill, moment in found:
            self._kills[key].append((boot, kill.logged_time, moment))
        return [kill for _, _, kill, _ in found]


class Fleet:
    """Takes reports one at a time."""

    def __init__(self) -> None:
        self._hosts: dict[str, tuple[_Rank, HostSummary]] = {}
        self._recurring: dict[tuple[str, str], Recurring] = {}
        self._incidents_of: dict[tuple[str, str], set[int]] = collections.defaultdict(set)
        self._kills: list[Kill] = []
        self._cures: dict[str, tuple[list[Cure], list[FixStep]]] = {}
        self._seen, self._unreadable = Seen(), list[str]()
        self._nodes: list[nodes_of_job.Node | None] = []
        self._polls = self._incidents = 0

    def add_unreadable(self, message: str) -> None:
        """Note an input that could not be read."""
        self._unreadable.append(message)

    def add(self, name: str, report: Report) -> None:
        """Sum up one recording."""
        label, memory = host_name(report.source, name), report.memory
        gravest = max(report.findings, key=lambda each: _RANKS[each.severity], default=None)
        rank = _Rank(
            _RANKS[gravest.severity] if gravest else 0,
            _fullness(memory),
            report.source.started or "",
        )
        worst, host = self._hosts.get(label) or (
            rank,
            HostSummary(label, report.headline, None, None, 0),
        )
        if rank >= worst:
            host.headline, host.worst_recording = report.headline, name
            if gravest and rank.severity:
                host.severity, host.advice = gravest.severity, gravest.advice
                host.snippet, is_lead = gravest.snippet, gravest.id == report.verdict.finding
                fix = report.fix if is_lead else [FixStep(gravest.advice, gravest.snippet)]
                first = [replace(each, text=f"On {label}: {each.text}") for each in fix[:1]]
                self._cures[label] = report.cures, [*first, *fix[1:]]
        self._hosts[label] = max(rank, worst), host
        host.recording_count += 1
        # One recording of anything else shows that they are not the nodes of one job.
        if all(self._nodes[-1:]):
            self._nodes.append(nodes_of_job.node(label, report))
        self._polls += report.poll_count
        if memory:
            host.total_bytes = max(host.total_bytes or 0, memory.total_bytes)
            host.least_available_bytes = min(
                (
                    each
                    for each in (host.least_available_bytes, memory.available_bytes)
                    if each is not None
                ),
                default=None,
            )
        incidents: dict[int, int] = {}
        for kill in self._seen.new_kills(label, report):
            host.kill_count += 1
            is_first = kill.incident not in incidents
            self._incidents += is_first
            host.incident_count += is_first
            host.host_incident_count += is_first and kill.scope == "global"
            victim = kill_sentences.victim_name(kill)
            host.victims = list(dict.fromkeys([*host.victims, victim]))[:_MOST_VICTIMS]
            incident = incidents.setdefault(kill.incident, self._incidents)
            own = replace(
                kill, host=label, incident=incident, tasks=None, evidence=[], seconds=None
            )
            self._note(label, own, is_first)
            self._kills.append(own)
        self._kills = sorted(self._kills, key=lambda kill: kill.time or "")[-_MOST_KILLS:]

    def _note(self, host: str, kill: Kill, is_first: bool) -> None:
        """A victim counts for each kill, and a holder once for each incident."""
        names = [("victim", kill_sentences.victim_name(kill))]
        if kill.holder and is_first:
            names.append(("holder", kill.holder.name or kill.holder.kind))
        for role, name in names:
            each = self._recurring.setdefault(
                (role, name), Recurring(role, name, 0, [], kill.time, kill.time)
            )
            self._incidents_of[role, name].add(kill.incident)
            each.count, each.hosts = each.count + 1, sorted({*each.hosts, host})
            times = sorted(filter(None, (each.first, each.last, kill.time)))
            each.first, each.last = (times[0], times[-1]) if times else (None, None)

    def report(self) -> Report:
        """Return the overview, the worst hosts first."""
        ranked = sorted(
            self._hosts.values(),
            key=lambda each: (
                -each[1].host_incident_count,
                -each[1].incident_count,
                -each[0].severity,
                _left(each[1]),
                each[1].label,
            ),
        )
        hosts = [host for _, host in ranked]
        recurring = sorted(
            (each for key, each in self._recurring.items() if len(self._incidents_of[key]) > 1),
            key=lambda each: -each.count,
        )[:_MOST_RECURRING]
        kills = sum(each.kill_count for each in hosts)
        hit = sum(bool(each.kill_count) for each in hosts)
        troubled = sum(rank.severity > 0 for rank, _ in ranked)
        headline = (
            f"{plural(sum(each.recording_count for each in hosts), 'recording')} of"
            f" {plural(len(hosts), 'host')}: "
        )
        headline += (
            f"{plural(kills, 'OOM kill')} on {plural(hit, 'host')}."
            if kills
            else f"no OOM kill, and {plural(troubled, 'host')} with a warning."
        )
        if len(hosts) > 1:
            headline += _worst(hosts[0], bool(kills or troubled))
        if top := next((each for each in recurring if each.role == "holder"), None):
            headline += f" {top.name} held the memory in {top.count} incidents."
        findings, verdict = list(self._findings(recurring)), Verdict("unknown", None, None)
        cures, fix = self._cures.get(hosts[0].label if hosts else "", ([], []))
        nodes = list(filter(None, self._nodes)) if all(self._nodes) else []
        if first := nodes_of_job.first_failure(nodes):
            findings.insert(0, told := node_sentences.finding(first))
            headline, cures = f"{told.title} {told.evidence[0]}", first.node.cures
            fix = [FixStep(told.advice, told.snippet)]
            verdict = replace(first.node.verdict, finding=told.id)
        if self._unreadable:
            headline += f" {plural(len(self._unreadable), 'input')} could not be read."
        return Report(
            schema_version=SCHEMA_VERSION,
            headline=headline,
            verdict=verdict,
            findings=findings,
            not_measured=[NotMeasured("an input", each) for each in self._unreadable],
            source=Source("fleet"),
            poll_count=self._polls,
            cures=cures,
            fix=fix,
            kills=self._kills,
            hosts=hosts,
            recurring=recurring,
        )

    def _findings(self, recurring: list[Recurring]) -> Iterator[Finding]:
        for role, noun, advice in (
            ("holder", "incident", "Cap it on every host that runs it."),
            ("victim", "kill", "See who held the memory: a victim is often a bystander."),
        ):
            for each in [each for each in recurring if each.role == role][:3]:
                title = (
                    f"{each.name} is a recurring {role}: {plural(each.count, noun)} on"
                    f" {plural(len(each.hosts), 'host')}."
                )
                evidence = [
                    f"On {listing(at_most(each.hosts, 10))}.",
                    *([f"First at {each.first}, last at {each.last}."] if each.first else []),
                ]
                yield Finding(f"recurring-{role}", "warning", title, evidence, advice)
        if self._unreadable:
            yield Finding(
                "unreadable-input",
                "warning",
                f"{plural(len(self._unreadable), 'input')} could not be read.",
                lines_at_most(self._unreadable, 20),
                "The overview leaves them out.",
            )
