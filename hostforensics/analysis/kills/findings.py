"""A finding for each incident, for a victim that keeps dying, and for reports without a victim."""

import collections
from collections.abc import Iterator

from hostforensics.analysis.context import Context
from hostforensics.analysis.kills import advice, cause, gather, summary
from hostforensics.analysis.kills.case import Case
from hostforensics.analysis.kills.verdicts import Verdict
from hostforensics.analysis.words import largest_buckets, listing, where
from hostforensics.records.oom import Dump, LoggedKill
from hostforensics.records.report import Finding, Kill, Severity
from hostforensics.units import plural, size

_MOST_INCIDENTS = 10
_ENDINGS = {
    "panic": "The kernel ran out of memory and panicked, so there is no victim.",
    "no-killable": "Memory ran out, and the kernel found no process that it was allowed to kill.",
    "skipped": "The OOM killer started, but killed nobody.",
    None: "The text holds part of an OOM report, but not the line that names the victim.",
}
_MENTIONS = {
    "echo": (
        "oom-echo",
        "Another program mentions an OOM kill, but the kernel's own report is not here.",
        f"Get the kernel's log: {advice.WHOLE_REPORT}.",
    ),
    "eviction": (
        "eviction",
        (
            "The kubelet evicted a pod because its node was low on memory. That gives exit 137"
            " without any OOM kill."
        ),
        "Set the pod's memory request to what it uses, and see `kubectl describe node`.",
    ),
    "allocation-failure": (
        "allocation-failure",
        "A request for memory failed in the kernel. That is no OOM kill.",
        "If it recurs, raise vm.min_free_kbytes.",
    ),
}


def findings(context: Context, verdicts: list[Verdict]) -> list[Finding]:
    """Return the findings: the job's own incidents first, and then the latest."""
    incidents = collections.defaultdict(list)
    for verdict in verdicts:
        incidents[verdict.kill.incident].append(verdict)

    def rank(each: list[Verdict]) -> tuple[bool, bool, bool]:
        kills = [verdict.kill for verdict in each]
        return (
            not any(kill.victim.in_job for kill in kills),
            kills[0].earlier is not False,
            not any(k.holder for k in kills),
        )

    ranked = sorted(incidents.values(), key=rank)
    found = [_incident(context, each) for each in ranked[:_MOST_INCIDENTS]]
    kills = [verdict.kill for verdict in verdicts]
    if more := len(ranked[_MOST_INCIDENTS:]):
        evidence = [f"In all: {_victims(kills)}."]
        found.append(
            Finding(
                "more-incidents",
                "info",
                f"There are {more:,} more incidents.",
                evidence,
                "The JSON report lists every kill.",
            )
        )
    _note_missing(context, verdicts)
    return [*found, *_recurring(verdicts), *_unfinished(context), *_mentions(context, bool(kills))]


def _victims(kills: list[Kill]) -> str:
    names = collections.Counter(map(summary.victim_name, kills))
    items = [
        name if count == 1 else f"{name} ({count:,} times)" for name, count in names.most_common(5)
    ]
    return listing(items + (["others"] if len(names) > 5 else []))


def _incident(context: Context, verdicts: list[Verdict]) -> Finding:
    lead = min(verdicts, key=lambda each: (not each.kill.victim.in_job, each.kill.holder is None))
    kill, title = lead.kill, lead.kill.summary
    evidence = [f"When: {when}."] if (when := kill.time or kill.logged_time) else []
    if len(verdicts) > 1:
        title += f" {len(verdicts):,} processes died in this incident."
        evidence.append(f"Killed: {_victims([each.kill for each in verdicts])}.")
    if lead.case.inferred:
        evidence += kill.evidence
    if kill.victim.pid:
        evidence.append(f"The victim was pid {kill.victim.pid}{where(kill.victim.cgroup)}.")
    if kill.trigger and kill.cause != "manual":
        named = (kill.victim.name, kill.holder and kill.holder.name)
        how = "made" if kill.trigger.name in named else "only made"
        evidence.append(f"The trigger was {kill.trigger.name}: it {how} the request that failed.")
    if kill.buckets and (largest := largest_buckets(kill.buckets)):
        source = "At the last poll before it" if lead.case.from_poll else "At that moment"
        evidence.append(f"{source}, the most was in {listing(largest)}.")
    evidence += filter(None, [kill.why_request_failed, kill.why_this_victim, *lead.notes])
    if kill.tasks and not kill.tasks.complete:
        evidence.append(
            f"The task table is cut: its {plural(kill.tasks.count, 'row')} show"
            f" {size(kill.tasks.rss_bytes)} of RSS."
        )
    severity: Severity = "critical"
    name = "oom-kill"
    if kill.earlier:
        name, severity, title = "earlier-oom-kill", "info", f"Before the recording: {title}"
    elif kill.earlier is None and context.recording.is_recorded:
        name, severity, title = (
            "unjoined-oom-kill",
            "warning",
            f"In the other log, and not tied to this recording: {title}",
        )
    return Finding(name, severity, title, evidence, advice.for_kill(lead))


def _note_missing(context: Context, verdicts: list[Verdict]) -> None:
    explained = {
        each.kill.incident for each in verdicts if each.kill.tasks and each.kill.tasks.complete
    }
    remedy = f"Run: {advice.WHOLE_REPORT}. The sysctl vm.oom_dump_tasks must be 1."
    for kill, case, _, _ in verdicts:
        if kill.killer == "kernel" and kill.incident not in explained and not case.inferred:
            why = "the task table is cut" if kill.tasks else "the log has no task table for it"
            context.miss("what else held memory at a kill", why, remedy)
        if kill.tasks and not kill.buckets:
            context.miss(
                "the ledger at a kill",
                "the report has neither Mem-Info nor the cgroup's statistics",
                remedy,
            )
        if kill.page_size_assumed:
            context.miss(
                "the page size",
                "nothing in the report shows it, so 4 KiB is assumed",
                "Check: getconf PAGESIZE",
            )
        if kill.time and not case.logged.stamp.has_zone:
            context.miss("the log's time zone", "its dates have none, and are read as UTC")


def _recurring(verdicts: list[Verdict]) -> Iterator[Finding]:
    days: dict[tuple[str | None, str], dict[int, Kill]] = collections.defaultdict(dict)
    for kill, case, _, _ in verdicts:
        stamp = case.logged.stamp
        seconds = stamp.uptime if stamp.wall is None else stamp.wall
        if seconds is not None and (kill.victim.name or kill.victim.cgroup):
            days[kill.host, summary.victim_name(kill)].setdefault(int(seconds // 86400), kill)
    # One incident can span midnight.
    repeated = [
        (name, list(each.values()))
        for (_, name), each in days.items()
        if len({k.incident for k in each.values()}) > 1
    ]
    for name, kills in sorted(repeated, key=lambda each: -len(each[1]))[:3]:
        times = [kill.time or kill.logged_time or "" for kill in kills]
        title = f"{name} is a recurring victim: it was killed on {len(kills)} different days."
        text = (
            "A restart does not mend this. Look for a leak or a scheduled job, and fix the cause"
            " that the incidents share."
        )
        severity: Severity = "info" if all(kill.earlier for kill in kills) else "warning"
        yield Finding(
            "recurring-victim",
            severity,
            title,
            [f"First at {times[0]}, last at {times[-1]}."],
            text,
        )


def _unfinished(context: Context) -> Iterator[Finding]:
    recording = context.recording
    dumps = recording.log.unfinished + (
        recording.other_log.unfinished if recording.other_log else []
    )
    for dump in sorted(dumps, key=lambda each: each.ending in (None, "skipped"))[:3]:
        earlier = (dump.stamp.t or 0) < 0
        severity: Severity = (
            "info"
            if earlier or dump.ending == "skipped"
            else "critical"
            if dump.ending
            else "warning"
        )
        text = f"Get the rest: {advice.WHOLE_REPORT}."
        if dump.ending:
            text = (
                "Check vm.panic_on_oom, and whether every large process has oom_score_adj -1000."
                " Then cap the holder."
            )
        title = ("Before the recording: " if earlier else "") + _ENDINGS[dump.ending]
        yield Finding("oom-without-victim", severity, title, _what_it_shows(context, dump), text)


def _what_it_shows(context: Context, dump: Dump) -> list[str]:
    case = Case(
        LoggedKill(dump.stamp, "kernel", dump.scope, limited_cgroup=dump.limited_cgroup, dump=dump)
    )
    gather.add_evidence(context, [case])
    evidence = [f"The trigger was {dump.trigger_name}."] if dump.trigger_name else []
    if holder := cause.judge(case).holder:
        evidence.append(
            f"The largest holder was {summary.describe(holder).rstrip(',')}, with"
            f" {size(holder.bytes)}."
        )
    if largest := largest_buckets(dict(case.moment.buckets)):
        evidence.append(f"The most was in {listing(largest)}.")
    if slabs := collections.Counter(dump.slab_bytes).most_common(3):
        evidence.append(
            "The largest unreclaimable slab caches listed are"
            f" {listing([f'{name} {size(count)}' for name, count in slabs])}."
        )
    if dump.rows:
        evidence.append(f"Its task table has {plural(len(dump.rows), 'row')}.")
    return evidence or dump.evidence[-3:] or ["Only the start of the report is here."]


def _mentions(context: Context, has_kills: bool) -> Iterator[Finding]:
    for kind, (name, title, text) in _MENTIONS.items():
        events = [
            each
            for each in context.recording.log.events
            if each.kind == kind and (each.stamp.t or 0) >= 0
        ]
        if events and not (kind == "echo" and has_kills):
            severity: Severity = "info" if kind == "allocation-failure" else "warning"
            yield Finding(
                name,
                severity,
                title,
                [f"{plural(len(events), 'line')} like: {events[-1].text[:200]}"],
                text,
            )
