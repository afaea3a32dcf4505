"""The kernel's own figures at a kill, for charts and tables. No poll sees the last growth."""

import collections

from msgspec.structs import replace

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather, last_poll
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.largest_processes import MARK_SLACK
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.records.report.memory import Cgroup
from hostforensics.records.report.processes import Process, ProcessGroup


def is_reported(case: KillCase) -> bool:
    """Say whether the kernel gave a ledger of the memory that ran out at this kill."""
    return bool(case.moment.buckets) and not case.from_poll


def poll_before(measures: Measures, case: KillCase) -> int:
    """Return the last poll that saw the victim whole. A starved poll can end after the kill."""
    poll = case.poll or 0
    if not (poll and case.process and is_reported(case)):
        return poll
    earlier, later = (
        last_poll.sizes(measures, each).get(case.process.id, (0,))[0] for each in (poll - 1, poll)
    )
    return poll - 1 if 2 * later < earlier else poll


def ledger(case: KillCase, cgroup: str | None) -> dict[str, int]:
    """Return the kernel's ledger of a cgroup, or with None of the host, if it gave that one."""
    limited = case.logged.limited_cgroup if case.moment.is_of_cgroup else None
    is_same = limited == cgroup and case.moment.is_of_cgroup == (cgroup is not None)
    return case.moment.buckets if is_same and is_reported(case) else {}


def summed_rss(measures: Measures, case: KillCase, name: str) -> int | None:
    """Return the summed RSS of a name at a kill, if the kernel listed all who have that name."""
    kill = case.logged
    namesakes = _alive(measures, case.poll or 0).get(name, [])
    limited = kill.limited_cgroup if kill.scope == "cgroup" else None
    is_in_view = limited is None or all(is_within(home or "", limited) for home in namesakes)
    if case.listed and case.listed.complete and is_in_view:
        rows = [row for row in case.listed.rows if row.name == name]
        sizes = [(row.pid == kill.pid and case.victim_bytes) or row.rss_bytes for row in rows]
        return sum(sizes) if rows else None
    return case.victim_bytes if name == kill.name and len(namesakes) == 1 else None


@cached
def _alive(measures: Measures, poll: int) -> dict[str, list[str | None]]:
    """Return the cgroup of each process of a poll, by name."""
    found: dict[str, list[str | None]] = {}
    for each in measures.processes.alive_at(poll):
        found.setdefault(each.name, []).append(each.cgroup)
    return found


def peak_with(peak_bytes: int, at_death: int | None) -> int:
    """Return a peak that includes a victim's last growth. A victim keeps the log's one figure."""
    return at_death if at_death and peak_bytes < MARK_SLACK * at_death else peak_bytes


def with_kills(measures: Measures, cgroups: list[Cgroup]) -> list[Cgroup]:
    """Add the logged kills that a cgroup's counter lacks, since no poll saw its last moments."""
    homes = collections.Counter(
        case.logged.cgroup
        for case in gather.cases(measures)
        if case.poll is not None and case.logged.killer == "kernel" and case.logged.confirmed
    )
    for each in cgroups if homes else ():
        logged = sum(count for home, count in homes.items() if home and is_within(home, each.path))
        each.oom_kills = max(each.oom_kills or 0, logged) if logged else each.oom_kills
    return cgroups


def groups(measures: Measures, singles: list[Process], column: str) -> list[ProcessGroup]:
    """Return the largest groups by `name` or by `cgroup`, none smaller than a process in it."""
    victims: dict[str | None, int] = {}
    for case in gather.cases(measures):
        if case.process and case.victim_bytes:
            key = getattr(case.process, column)
            victims[key] = max(victims.get(key, 0), case.victim_bytes)
    # The singles come largest first.
    largest = {getattr(each, column): each.peak_rss_bytes for each in reversed(singles)}
    found = []
    for each in measures.processes.groups(column):
        peak = peak_with(each.peak_rss_bytes, victims.get(each.name))
        found.append(replace(each, peak_rss_bytes=max(peak, largest.get(each.name, 0))))
    return sorted(found, key=lambda each: -each.peak_rss_bytes)
