"""What do the recorder's own lines in a saved log show? They are a few rounded figures, no more."""

from typing import NamedTuple

from msgspec.structs import replace

from hostforensics.analysis.culprit import HOLDER_SHARE
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.signs import UNKNOWN, Claim
from hostforensics.domain import shortage
from hostforensics.records.memory_warnings import Headroom, HeldMemory, MemoryWarning
from hostforensics.records.report.limits import Failure

# A threshold can be set so high that it stops a job on a host with this share of its RAM left.
_NO_SHORTAGE_SHARE = 0.5
# A kill's line has the time of the kill, and may follow the warning of a slightly later poll.
_OUT_OF_ORDER_SECONDS = 2


class LoggedShortage(NamedTuple):
    """A shortage that the recorder's warnings show in a saved log.

    `line` is the warning to quote, `claim` is None if the shortage passed, and `holder` is None if
    nobody stands out.
    """

    line: MemoryWarning
    claim: Claim | None
    holder: HeldMemory | None


def claim_of_stop(room: Headroom) -> Claim:
    """Return what ran out when `--stop-below` acted. The host would have; nobody saw it happen."""
    if room.left_share >= _NO_SHORTAGE_SHARE:
        return Claim("nothing", "likely")
    return Claim("host", "measured" if room.left_share < shortage.ROOMY_SHARE else "likely")


@cached
def of(measures: Measures) -> LoggedShortage | None:
    """Return the worst that any recorder in the log told, and of equals the last."""
    runs: list[list[MemoryWarning]] = []
    for line in program_statements.shown(measures, MemoryWarning):
        # A log may have several jobs, and each one's recorder counts from its own start.
        if not runs or line.seconds < runs[-1][-1].seconds - _OUT_OF_ORDER_SECONDS:
            runs.append([])
        runs[-1].append(line)
    told = filter(None, map(_of_run, reversed(runs)))
    return max(told, key=_gravity, default=None)


def _gravity(warned: LoggedShortage) -> tuple[bool, bool, bool]:
    is_short = warned.claim is not None and warned.claim.ran_out != "nothing"
    return is_short and _is_death(warned.line), is_short, warned.claim is not None


def _of_run(lines: list[MemoryWarning]) -> LoggedShortage | None:
    """Return the last shortage that stands, or else the last word on one that did not."""
    unresolved: list[MemoryWarning] = []
    for line in lines:
        if line.event == "succeeded":
            unresolved = []
        elif line.event == "recovered":
            unresolved = [
                each
                for each in unresolved
                if _is_death(each) or each.room.cgroup != line.room.cgroup
            ]
        elif line.event == "told-to-stop" and not _was_short(line, unresolved):
            unresolved = list(filter(_is_death, unresolved))
        else:
            unresolved.append(line)
    if unresolved:
        # Once the holder is dead, later lines show the room that it left behind.
        line = max(reversed(unresolved), key=lambda each: (_is_death(each), _is_tight(each)))
        same = (each for each in reversed(unresolved) if each.room.cgroup == line.room.cgroup)
        if not line.largest and (whole := next((each for each in same if each.largest), None)):
            return LoggedShortage(line, _claim(line), _holder(whole))
        return LoggedShortage(line, _claim(line), _holder(line))
    if lines and lines[-1].event == "told-to-stop":
        return LoggedShortage(lines[-1], Claim("nothing", "likely"), None)
    passed = next((each for each in reversed(lines) if each.largest), None)
    return LoggedShortage(passed, None, _holder(passed)) if passed else None


def ran_out(measures: Measures) -> Claim | None:
    """Return the limit that the lines show at its end, if they do."""
    claim = warned.claim if (warned := of(measures)) else None
    return claim if claim and claim.ran_out in ("host", "cgroup") else None


def failure_rows(measures: Measures) -> list[Failure]:
    """Return the shortage as a row of a report's `failures`, under the holder's name."""
    if not ((warned := of(measures)) and (claim := ran_out(measures))):
        return []
    name, room = warned.holder.name if warned.holder else None, warned.line.room
    if (claim.ran_out == "host") != (room.cgroup is None):
        return [Failure("hostforensics", name, claim.ran_out, None, None, None)]
    used = max(room.limit_bytes - room.available_bytes, 0)
    return [Failure("hostforensics", name, claim.ran_out, None, used, room.limit_bytes)]


def _is_death(line: MemoryWarning) -> bool:
    return line.event in ("kill", "stop-below")


def _is_tight(line: MemoryWarning) -> bool:
    return line.room.is_below(shortage.ROOMY_SHARE)


def _was_short(stop: MemoryWarning, earlier: list[MemoryWarning]) -> bool:
    """Any time-out prints that line, so a host that is only well filled shows no shortage."""
    room = stop.room
    is_strained = room.is_swap_thrashing or room.stalled_percent > 0
    was_warned = any(each.room.cgroup == room.cgroup for each in earlier)
    return room.is_below(shortage.WATCHDOG_SHARE) or (
        _is_tight(stop) and (is_strained or was_warned)
    )


def _claim(line: MemoryWarning) -> Claim:
    if line.event == "stop-below":
        return claim_of_stop(line.room)
    if line.killed_at:
        return Claim(line.killed_at, "measured")
    if not _is_tight(line):
        return UNKNOWN
    return Claim("host" if line.room.cgroup is None else "cgroup", "likely")


def _holder(line: MemoryWarning) -> HeldMemory | None:
    """Return the largest holder, unless a rival could have overtaken it before a kill."""
    if line.killed_at and (line.killed_at == "host") != (line.room.cgroup is None):
        return None  # The figures are those of another limit.
    held, unseen = list(line.largest), line.room.available_bytes * (line.event == "kill")
    if line.victim is not None:
        known = next((each for each in held if each.name == line.victim), None)
        # One that is not listed had at most as much as the last one that is.
        before = known.bytes if known else held[-1].bytes * (len(held) > 2) if held else 0
        if line.victim_bytes > before:
            held = [each for each in held if each is not known]
            held.append(replace(known or HeldMemory(0, line.victim), bytes=line.victim_bytes))
            unseen = max(unseen - (line.victim_bytes - before), 0)
    top, *others = sorted(held, key=lambda each: -each.bytes) or [HeldMemory(0)]
    rival = max((each.bytes for each in others), default=0) + unseen
    is_large = top.bytes >= max(HOLDER_SHARE * line.room.limit_bytes, 1)
    return top if is_large and top.bytes >= rival else None
