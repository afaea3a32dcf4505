"""Stage 6: put kills in time order, count each once, and number the shortages."""

import itertools

from hostforensics.parsers.log import oomd_kills
from hostforensics.records.oom import LoggedKill

# Kills that follow each other within this time come from one shortage.
_BURST_SECONDS = 30
# The same kill, in two logs that were pasted together, differs by no more than a starved syslog.
_ECHO_SECONDS = 120


def group(kills: list[LoggedKill]) -> list[LoggedKill]:
    """Return one entry per death, in time order, each with its incident's number."""
    kills = oomd_kills.without_echoes(kills)
    _put_in_order(kills)
    unique: list[LoggedKill] = []
    seen: dict[tuple[int | None, str | None], list[int]] = {}
    for kill in kills:
        places = seen.setdefault((kill.pid, kill.cgroup if kill.pid is None else kill.name), [])
        twin = next((at for at in _ends(places) if _is_same_death(unique[at], kill)), None)
        if twin is None:
            places.append(len(unique))
            unique.append(kill)
        elif _detail(kill) > _detail(unique[twin]) and kill.picked_as != "group-member":
            unique[twin] = kill
    number(unique)
    return unique


def number(kills: list[LoggedKill]) -> None:
    """Give the kills of one shortage one incident number. They are in time order."""
    latest: dict[tuple[str | None, str | None], LoggedKill] = {}
    on_host: dict[str | None, LoggedKill] = {}
    listed: dict[int, set[int]] = {}  # The pids in the table that opened each incident.
    for kill in kills:
        host = kill.stamp.host
        before = on_host.get(host)
        if kill.dump or kill.limited_cgroup:
            before = latest.get((host, kill.limited_cgroup))
        if before and _is_same_shortage(before, kill, listed[before.incident]):
            kill.incident = before.incident
        else:
            kill.incident = len(listed) + 1
            listed[kill.incident] = {row.pid for row in kill.dump.rows} if kill.dump else set()
        on_host[host] = latest[host, kill.limited_cgroup] = kill


def _ends(places: list[int]) -> list[int]:
    """Bound the comparisons for a pid and name that die thousands of times."""
    return places if len(places) <= 16 else places[:8] + places[-8:]


def _put_in_order(kills: list[LoggedKill]) -> None:
    stamps = [kill.stamp for kill in kills]
    if all(stamp.t is not None for stamp in stamps):
        kills.sort(key=lambda kill: kill.stamp.t or 0)
    elif all(stamp.wall is not None and stamp.has_year for stamp in stamps):
        kills.sort(key=lambda kill: kill.stamp.wall or 0)
    elif all(
        stamp.wall is not None and not (stamp.has_year or stamp.unknown_month) for stamp in stamps
    ):
        # Without years, January comes after December if that is the shorter way round.
        year = 366 * 86400
        days = sorted(stamp.wall or 0 for stamp in stamps)
        gaps = [(later - earlier, later) for earlier, later in itertools.pairwise(days)]
        widest, restart = max(gaps, default=(0, 0))
        turn = restart if widest > year / 2 else 0
        kills.sort(key=lambda kill: ((kill.stamp.wall or 0) < turn, kill.stamp.wall))


def _detail(kill: LoggedKill) -> tuple[bool, int, int]:
    return kill.confirmed, len(kill.dump.rows) + 1 if kill.dump else 0, len(kill.sizes)


def _is_same_death(one: LoggedKill, other: LoggedKill) -> bool:
    hosts = {one.stamp.host, other.stamp.host} - {None}
    if one.killer != other.killer or len(hosts) > 1:
        return False
    apart = other.stamp.seconds_after(one.stamp)
    if apart is not None:
        # systemd-oomd names no pid, and may kill a restarted unit again soon.
        return abs(apart) <= (_ECHO_SECONDS if one.pid else 2)
    sizes = {one.sizes.get("total-vm"), other.sizes.get("total-vm")} - {None}
    return len(sizes) <= 1


def _is_same_shortage(before: LoggedKill, kill: LoggedKill, listed: set[int]) -> bool:
    scopes = {before.scope, kill.scope} - {"unknown"}
    # A kill without a report says "Out of memory" for a cpuset or a memory policy too.
    if len(scopes) > 1 and (kill.dump or "cgroup" in scopes):
        return False
    apart = kill.stamp.seconds_after(before.stamp)
    if apart is not None:
        return -1 <= apart <= _BURST_SECONDS
    # Lines with no time may be days apart, unless one table lists both victims.
    return kill.pid in listed or (kill.dump is not None and kill.dump is before.dump)
