"""The memory that a verdict is about, over time: its holder, the rest of it, and its limit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hostforensics.analysis.measures import buckets, cgroup_usage, timeline_lines
from hostforensics.analysis.measures.changes import Array, integers
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather, kernel_figures
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.domain import process_kinds
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.records.report.kills import Holder
from hostforensics.records.report.timeline import Focus, FocusSeries, Series


class Subject(NamedTuple):
    """A cgroup's memory, or with None the host's; who held it; and at which kill or poll."""

    cgroup: str | None
    holder: Holder | None = None
    case: KillCase | None = None
    poll: int | None = None
    # The uuid of a GPU, if it is that one's memory instead.
    device: str | None = None


def of_kill(case: KillCase, holder: Holder | None) -> Subject:
    """Return the memory that ran out at a kill."""
    is_of_cgroup = case.moment.is_of_cgroup or case.logged.scope == "cgroup"
    return Subject(case.logged.limited_cgroup if is_of_cgroup else None, holder, case)


def shown(measures: Measures, subject: Subject) -> Focus:
    """Return a subject as the report shows it."""
    cases, own = gather.cases(measures), subject.case
    number = next((number for number, case in enumerate(cases) if case is own), None)
    seconds = None if subject.poll is None else float(measures.recording.t[subject.poll])
    return Focus(
        subject.cgroup,
        subject.holder,
        number,
        own.t if own else seconds,
        measures.workloads.of(subject.cgroup),
        subject.device,
    )


def is_recorded(measures: Measures, subject: Subject) -> bool:
    """Say whether the polls saw this memory or its victim, at the time of any kill."""
    case = subject.case
    if subject.device or (case and case.poll is None):
        return False
    if subject.cgroup is None:
        is_of_unnamed_cgroup = case and case.moment.is_of_cgroup
        return not is_of_unnamed_cgroup and not measures.ledger.total.empty
    return bool(_polled_as(measures, subject) or (case and case.process))


def _polled_as(measures: Measures, subject: Subject) -> str | None:
    """Return a cgroup's path in the polls. The log has the host's path for a container's root."""
    cgroups, case = measures.cgroups, subject.case
    if subject.cgroup in cgroups.paths:
        return subject.cgroup
    is_inside = subject.cgroup and case and case.process and "/" in cgroups.paths
    limit = case.moment.total_bytes if case and is_inside else None
    return "/" if limit and limit == cgroups.limit_at("/", None) else None


def of(measures: Measures, subject: Subject, kills: list[KillCase], polls: Any) -> FocusSeries:
    """Return the series at these polls and kills. The buckets leave out what the holder has."""
    cgroup, holder, own, *_ = subject
    path, unknown = _polled_as(measures, subject), np.full(len(polls), np.nan)
    is_polled = bool(path or not cgroup)
    ledger = _ledger(measures, path, polls) if is_polled else {}
    # The verdict on a kill that has no report rests on the poll before it.
    at_kills = [
        case.moment.buckets
        if case is own and case.from_poll
        else kernel_figures.ledger(case, cgroup)
        for case in kills
    ]
    columns = {
        name: np.append(ledger.get(name, unknown), [each.get(name, np.nan) for each in at_kills])
        for name in buckets.ORDER
    }

    def series(name: str, values: Array) -> Series:
        found = integers(values)
        return Series(name, found[: len(polls)], at_kills=found[len(polls) :])

    limit, high = _limits(measures, path, polls) if is_polled else (unknown, unknown)
    logged = [
        case.moment.total_bytes if cgroup and case.logged.limited_cgroup == cgroup else None
        for case in kills
    ]
    found = FocusSeries(
        Series("limit", integers(limit), at_kills=logged),
        None if np.isnan(high).all() else Series("high", integers(high)),
        is_polled,
    )
    if holder:
        found.holder = series(holder.kind, _take_out(measures, subject, kills, polls, columns))
    found.buckets = [series(*each) for each in columns.items() if np.nan_to_num(each[1]).any()]
    if own and (own.process or own.victim_bytes):
        rss = _seen(measures, [own.process.id] if own.process else [], measures.processes.summed)
        died = [own.victim_bytes if case is own else None for case in kills]
        name, pid = own.logged.name or "", own.logged.pid
        found.victim = Series(name, integers(rss[polls]), pid, at_kills=died)
    return found


def _seen(measures: Measures, ids: list[int], measure: Callable[[list[int]], Array]) -> Array:
    """Processes that no poll saw held nothing at the polls, unless some were out of view."""
    values = measure(ids)
    return values if ids or measures.sees_host else np.full(len(values), np.nan)


def _ledger(measures: Measures, cgroup: str | None, polls: Any) -> dict[str, Array]:
    if cgroup is None:
        return {name: each[polls] for name, each in measures.ledger.series.items()}
    rows = measures.cgroups.rows_of(cgroup)
    places = (np.searchsorted(rows["poll"].to_numpy(), polls, side="right") - 1).tolist()
    wanted = sorted(set(places) - {-1})
    ledgers = {
        place: cgroup_usage.row_ledger(row) or {"unaccounted": int(row["usage_bytes"])}
        for place, row in zip(wanted, rows.iloc[wanted].to_dict("records"), strict=True)
        if row["alive"]
    }
    # A cgroup that was removed holds nothing. Before a poll has found it, that is not known.
    return {
        name: np.array([ledgers.get(at, {}).get(name, np.nan if at < 0 else 0) for at in places])
        for name in {name for each in ledgers.values() for name in each}
    }


def _take_out(
    measures: Measures,
    subject: Subject,
    kills: list[KillCase],
    polls: Any,
    columns: dict[str, Array],
) -> Array:
    """Take the holder out of the buckets, and return it."""
    cgroup, holder, own, poll, _ = subject
    assert holder
    if holder.count:
        path = _polled_as(measures, subject)
        members = _members(measures, holder, path)
        polled = _seen(measures, members, lambda ids: timeline_lines.held(measures, ids, path))
        held = np.append(polled[polls], [_held_at(case, holder, cgroup) for case in kills])
        held, of_kind = np.where(held > columns["anon"], columns["anon"], held), 0
    elif holder.kind == "cgroup":
        polled = measures.cgroups.series(holder.cgroup or "", "anon")[polls]
        held, of_kind = np.append(polled, np.full(len(kills), np.nan)), 0
    else:
        parts = [columns.pop(name) for name in buckets.of_holder(holder.kind, bool(cgroup))]
        of_kind = np.nansum(parts, axis=0)
        held = np.where(np.isnan(parts).all(axis=0), np.nan, of_kind)
    # At the moment that the verdict tells, the holder has the verdict's figure.
    held[np.append(polls == poll, [case is own for case in kills]).astype(bool)] = holder.bytes
    columns["anon"] = (columns["anon"] - np.nan_to_num(held - of_kind).clip(0)).clip(0)
    # Without the holder's share at a kill, that of the other processes is not known either.
    columns["anon"][len(polls) :][np.isnan(held[len(polls) :]) & bool(holder.count)] = np.nan
    return np.asarray(held)


def _is_part(holder: Holder, name: str, cgroup: str | None) -> bool:
    if holder.kind == "cgroup":
        return cgroup == holder.cgroup
    name = process_kinds.RECORDER if name in process_kinds.OURS else name
    is_there = holder.cgroup is None or cgroup is None or is_within(cgroup, holder.cgroup)
    return name == holder.name and is_there


def _members(measures: Measures, holder: Holder, path: str | None) -> list[int]:
    """Return the holder's processes. Polls may have seen them under a container's own paths."""
    known = measures.processes.by_id.values()
    inside = [each for each in known if not path or is_within(each.cgroup or path, path)]
    found = [each.id for each in inside if _is_part(holder, each.name, each.cgroup)]
    is_elsewhere = measures.sees_host and not holder.pid
    return found if found or is_elsewhere else [e.id for e in inside if e.name == holder.name]


def _held_at(case: KillCase, holder: Holder, cgroup: str | None) -> float:
    if not (kernel_figures.ledger(case, cgroup) and case.tally and case.tally.table.complete):
        return np.nan
    families = case.tally.families
    return sum(each.ram.best for each in families if _is_part(holder, each.name, each.cgroup))


def _limits(measures: Measures, cgroup: str | None, polls: Any) -> tuple[Array, Array]:
    """Return the limit at which the kernel kills, and the one at which it throttles."""
    if cgroup is None:
        total = np.asarray(measures.ledger.total.reindex(polls), dtype=float)
        return total, np.full(len(polls), np.nan)
    own, inherited, high = (
        measures.cgroups.series(cgroup, column)[polls]
        for column in ("limit_bytes", "inherited_limit", "high_bytes")
    )
    return np.fmin(own, inherited), high
