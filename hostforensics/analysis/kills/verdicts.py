"""From cases to the report's kills."""

import functools
from typing import NamedTuple

from msgspec.structs import replace

from hostforensics.analysis import memory as host_memory
from hostforensics.analysis import remedies
from hostforensics.analysis.cgroups import innermost
from hostforensics.analysis.context import Context
from hostforensics.analysis.kills import cause, explain, gather, summary
from hostforensics.analysis.kills.case import Case
from hostforensics.analysis.kills.cause import Judgement
from hostforensics.inputs.recording import logged_time, time_of
from hostforensics.records.report import Holder, Kill, Memory, Trigger, Victim

# The kernel prints ten reports in five seconds, and then only the kills.
_RATE_LIMIT_SECONDS = 5


class Verdict(NamedTuple):
    """A kill, with what its finding needs beyond the report's fields."""

    kill: Kill
    case: Case
    notes: list[str]
    # The host at the poll before, where that can name a holder that no row shows.
    memory: Memory | None


def verdicts(context: Context) -> list[Verdict]:
    """Return the verdict on every kill, in time order."""
    memory_at = functools.cache(functools.partial(host_memory.at, context))
    found = []
    reported: dict[int, tuple[Case, Judgement]] = {}
    for case in gather.cases(context):
        judgement = cause.judge(case)
        if case.dump:
            reported[case.logged.incident] = case, judgement
        elif (before := reported.get(case.logged.incident)) and _follows(case, before[0]):
            holder = before[1].holder and replace(before[1].holder, certainty="likely")
            judgement = Judgement(
                before[1].cause, holder, ["Its cause is that of the report just before it."]
            )
        memory, holder = None, judgement.holder
        if holder and holder.count is None:
            if case.poll is not None and not context.ledger.total.empty:
                memory = memory_at(case.poll)
            _name_holder(context, case, holder, memory)
        elif holder and case.poll is not None and context.processes.of_job:
            job = context.processes.of_job
            holder.in_job = any(
                each.pid == holder.pid
                if holder.pid
                else each.name == holder.name and holder.cgroup in (None, each.cgroup)
                for each in job
            ) or (holder.pid == case.logged.pid and case.in_job)
        found.append(Verdict(_kill(case, judgement), case, judgement.notes, memory))
    return found


def _follows(case: Case, reported: Case) -> bool:
    apart = case.logged.stamp.seconds_after(reported.logged.stamp)
    return case.logged.killer == "kernel" and (apart is None or apart <= _RATE_LIMIT_SECONDS)


def _name_holder(context: Context, case: Case, holder: Holder, memory: Memory | None) -> None:
    """Say which part of a kind of memory it was, where one part is most of it."""
    parts: list[tuple[int, str | None, str | None]] = []
    dump, in_cgroup = case.logged.dump, case.logged.scope == "cgroup"
    if holder.kind == "slab" and not in_cgroup:
        parts += [(count, name, None) for name, count in (dump.slab_bytes.items() if dump else [])]
        parts += [(each.bytes, each.name, None) for each in (memory.slab_caches if memory else [])]
    elif holder.kind in ("unaccounted", "slab"):
        hidden = memory.unaccounted_holders if memory else []
        parts += [
            (each.bytes, each.name, each.cgroup)
            for each in hidden
            if not in_cgroup or each.cgroup == holder.cgroup
        ]
        if dump and not in_cgroup:
            parts.append((sum(zone.bytes.get("zspages", 0) for zone in dump.zones), "zram", None))
            parts.append(
                (sum(node.get("Balloon", 0) for node in dump.node_bytes.values()), "balloon", None)
            )
    elif holder.kind == "shmem" and case.poll is not None:
        state = context.cgroups.at(case.poll)
        charged = next(iter(innermost(list(state.index[2 * state["shmem"] > holder.bytes]))), None)
        holder.cgroup = holder.cgroup or charged
        if (top := remedies.largest_shmem(memory)) and top.bytes < 1.5 * holder.bytes:
            parts.append((top.bytes, top.name, None))
    count, name, cgroup = max(parts, key=lambda part: part[0], default=(0, None, None))
    if 2 * count > holder.bytes:
        holder.name, holder.cgroup = name, holder.cgroup or cgroup


def _kill(case: Case, judgement: Judgement) -> Kill:
    logged, dump, process = case.logged, case.logged.dump, case.process
    row = next((row for row in dump.rows if row.pid == logged.pid), None) if dump else None

    def first(*values: int | None) -> int | None:
        return next((value for value in values if value is not None), None)

    victim = Victim(
        logged.pid,
        logged.name,
        logged.sizes.get("anon-rss"),
        logged.cgroup or (process.cgroup if process else None),
        first(logged.oom_score_adj, row and row.oom_score_adj, process and process.oom_score_adj),
        case.victim_bytes,
        first(logged.uid, row and row.uid, process and process.uid),
        case.in_job,
    )
    trigger = None
    if dump and dump.trigger_name:
        trigger = Trigger(dump.trigger_name, dump.trigger_cpuset, dump.trigger_pid, dump.order)
    kill = Kill(
        time=time_of(logged.stamp),
        host=logged.stamp.host,
        incident=logged.incident,
        killer=logged.killer,
        scope=logged.scope,
        limited_cgroup=logged.limited_cgroup,
        page_size=case.page_size,
        cause=judgement.cause,
        victim=victim,
        trigger=trigger,
        holder=judgement.holder,
        tasks=case.tally.tasks if case.tally and not case.from_poll else None,
        certainty="likely" if case.inferred or not logged.confirmed else "measured",
        logged_time=logged_time(logged.stamp),
        seconds=case.t,
        earlier=None if case.t is None else case.t < 0,
        page_size_assumed=case.page_size_assumed,
        total_bytes=case.moment.total_bytes,
        buckets=dict(case.moment.buckets) or None,
        why_request_failed=explain.request(case),
        why_this_victim=explain.choice(case),
        evidence=[*(case.dump.evidence if case.dump else []), *logged.evidence],
    )
    kill.summary = summary.sentence(kill)
    return kill
