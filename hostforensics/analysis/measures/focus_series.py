"""The memory that a verdict is about, over time: its holder, the rest of it, and its limit."""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from hostforensics.analysis.measures import buckets, cgroup_usage, timeline_lines
from hostforensics.analysis.measures.changes import Array, integer, integers
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather, kernel_figures
from hostforensics.analysis.measures.kills.case import Case
from hostforensics.domain import process_kinds
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.records.report import Focus, FocusSeries, Holder, Series


class Subject(NamedTuple):
    """A cgroup's memory, or with None the host's; who held it; and at which kill or poll."""

    cgroup: str | None
    holder: Holder | None = None
    case: Case | None = None
    poll: int | None = None


def of_kill(case: Case, holder: Holder | None) -> Subject:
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
    )


def is_recorded(measures: Measures, subject: Subject) -> bool:
    """Say whether the polls saw this memory, at the time of its kill if it has one."""
    if subject.case and subject.case.poll is None:
        return False
    if subject.cgroup is None:
        is_of_unnamed_cgroup = subject.case and subject.case.moment.is_of_cgroup
        return not is_of_unnamed_cgroup and not measures.ledger.total.empty
    return subject.cgroup in measures.cgroups.paths


def of(measures: Measures, subject: Subject, kills: list[Case], polls: Any) -> FocusSeries:
    """Return the series at these polls and kills. The buckets leave out what the holder has."""
    cgroup, holder, own, _ = subject
    ledger = _ledger(measures, cgroup, polls)
    # The verdict on a kill that has no report rests on the poll before it.
    at_kills = [
        case.moment.buckets
        if case is own and case.from_poll
        else kernel_figures.ledger(case, cgroup)
        for case in kills
    ]
    for name in {name for each in at_kills for name in each} - ledger.keys():
        ledger[name] = np.full(len(polls), np.nan)
    columns = {
        name: np.append(values, [each.get(name, np.nan) for each in at_kills])
        for name, values in ledger.items()
    }

    def series(name: str, values: Array) -> Series:
        found = integers(values)
        return Series(name, found[: len(polls)], at_kills=found[len(polls) :])

    found = FocusSeries(*_limits(measures, subject, kills, polls))
    if holder and "anon" in columns:
        found.holder = series(holder.kind, _take_out(measures, subject, kills, polls, columns))
    found.buckets = [
        series(name, columns[name])
        for name in buckets.ORDER
        if name in columns and np.nan_to_num(columns[name]).any()
    ]
    if own and (own.process or own.victim_bytes):
        rss = measures.processes.summed([own.process.id] if own.process else [])
        died = [own.victim_bytes if case is own else None for case in kills]
        found.victim = Series(own.logged.name or "", integers(rss[polls]), own.logged.pid)
        found.victim.at_kills = died
    return found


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
    # A cgroup that is not there holds nothing.
    return {
        name: np.array([ledgers.get(place, {}).get(name, 0) for place in places], dtype=float)
        for name in {name for each in ledgers.values() for name in each}
    }


def _take_out(
    measures: Measures, subject: Subject, kills: list[Case], polls: Any, columns: dict[str, Array]
) -> Array:
    """Take the holder out of the buckets, and return it."""
    cgroup, holder, own, poll = subject
    assert holder
    if holder.count:
        polled = timeline_lines.held(measures, _members(measures, holder, cgroup), cgroup)
        killed = [_held_at(case, holder, cgroup) for case in kills]
        held = np.minimum(np.append(polled[polls], killed), columns["anon"])
        of_kind = np.zeros(len(held))
    else:
        names = [name for name in buckets.of_holder(holder.kind, bool(cgroup)) if name in columns]
        of_kind = np.nansum([columns["anon"] * 0, *map(columns.pop, names)], axis=0)
        held = np.where(np.isnan(columns["anon"]), np.nan, of_kind)
    # At the moment that the verdict tells, the holder has the verdict's figure.
    held[np.append(polls == poll, [case is own for case in kills]).astype(bool)] = holder.bytes
    columns["anon"] = (columns["anon"] - (held - of_kind).clip(0)).clip(0)
    return np.asarray(held)


def _is_part(holder: Holder, name: str, cgroup: str | None) -> bool:
    if holder.kind == "cgroup":
        return cgroup == holder.cgroup
    name = "hostforensics" if name in process_kinds.OURS else name
    is_there = holder.cgroup is None or cgroup is None or is_within(cgroup, holder.cgroup)
    return name == holder.name and is_there


def _members(measures: Measures, holder: Holder, cgroup: str | None) -> list[int]:
    return [
        each.id
        for each in measures.processes.by_id.values()
        if _is_part(holder, each.name, each.cgroup)
        and (cgroup is None or is_within(each.cgroup or cgroup, cgroup))
    ]


def _held_at(case: Case, holder: Holder, cgroup: str | None) -> float:
    if not (kernel_figures.ledger(case, cgroup) and case.tally and case.tally.table.complete):
        return np.nan
    families = case.tally.families
    return sum(each.ram.best for each in families if _is_part(holder, each.name, each.cgroup))


def _limits(
    measures: Measures, subject: Subject, kills: list[Case], polls: Any
) -> tuple[Series, Series | None]:
    """Return the limit at which the kernel kills, and the one at which it throttles."""
    cgroup = subject.cgroup
    if cgroup is None:
        total = measures.ledger.total.reindex(polls).to_numpy(dtype=float)
        return Series("limit", integers(total), at_kills=[None] * len(kills)), None
    own, inherited, high = (
        measures.cgroups.series(cgroup, column)[polls]
        for column in ("limit_bytes", "inherited_limit", "high_bytes")
    )
    logged = [
        integer(case.moment.total_bytes) if case.logged.limited_cgroup == cgroup else None
        for case in kills
    ]
    limit = Series("limit", integers(np.fmin(own, inherited).astype(float)), at_kills=logged)
    throttle = replace(limit, name="high", bytes=integers(high), at_kills=[])
    return limit, None if np.isnan(high).all() else throttle
