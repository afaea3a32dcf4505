"""What grew, how fast, and when does memory run out at that rate?

Only a floor that rises in every part of a long recording is called a likely leak. Caches are
never looked at.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from hostforensics.analysis import remedies
from hostforensics.analysis.changes import Array, integer
from hostforensics.analysis.context import Context
from hostforensics.analysis.words import BUCKETS, RECLAIMABLE
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.report import Finding, Growth
from hostforensics.units import MIB, duration, size

_PARTS = 8
_FEWEST_POLLS = 4
_LEAK_SECONDS, _LEAK_POLLS = 300, 8
_TREND_SECONDS = 5
_CANDIDATES = 8

Shape = Literal["steady", "step", "plateau", "sawtooth"]


def shape_of(t: Array, values: Array) -> Shape:
    """Return how a series that ended higher than it began got there."""
    gain = values[-1] - values[0]
    falls = np.maximum.accumulate(values) - values
    if falls.max() > 0.4 * gain:
        return "sawtooth"
    edges = np.linspace(t[0], t[-1], min(_PARTS, len(t) - 1) + 1)
    # The lowest value still to come, which a spike does not lift.
    floor = np.minimum.accumulate(values[::-1])[::-1]
    rises = np.diff(np.interp(edges, t, floor))
    mean = rises.mean()
    if np.diff(floor).max() > 0.6 * gain or mean <= 0:
        return "step"
    if rises[-max(len(rises) // 4, 1) :].mean() < 0.4 * mean:
        return "plateau"
    return "steady" if (rises > 0.2 * mean).mean() >= 0.75 else "step"


class _Candidate(NamedTuple):
    kind: Literal["bucket", "process", "cgroup"]
    name: str
    values: Array
    pid: int | None = None
    cgroup: str | None = None


def table(context: Context, last_poll: int) -> list[Growth]:
    """Return what grew up to a poll, the most first."""
    recording, ledger = context.recording, context.ledger
    if last_poll < 1 or ledger.total.empty:
        return []
    near = ledger.near(last_poll)
    least = max(16 * MIB, ledger.total[near] / 1000)
    found = []
    for candidate in _candidates(context, last_poll):
        values = candidate.values[: last_poll + 1]
        known = ~np.isnan(values)
        t, values = recording.t[: last_poll + 1][known], values[known]
        if (
            len(values) < 2
            or t[-1] <= t[0]
            or (gain := values[-1] - values[0]) < max(least, 0.05 * values[0])
        ):
            continue
        shape = shape_of(t, values) if len(values) >= _FEWEST_POLLS - 1 else "step"
        growth = Growth(candidate.kind, candidate.name, shape, int(gain), candidate.pid)
        if (
            shape == "steady"
            and recording.timed
            and (rate := np.polyfit(t - t[0], values, 1)[0]) >= 1
        ):
            growth.bytes_per_second = int(rate)
            room = _room(context, candidate.cgroup, near)
            growth.seconds_until_full = None if room is None else int(room / rate)
        found.append(growth)
    return sorted(found, key=lambda growth: -growth.grew_bytes)


def _candidates(context: Context, last_poll: int) -> Iterator[_Candidate]:
    count = len(context.recording.polls)
    for name, column in context.ledger.buckets.items():
        if name not in RECLAIMABLE:
            yield _Candidate(
                "bucket", str(name), column.astype(float).reindex(range(count)).to_numpy()
            )
    usage = context.recording.usage
    now = context.processes.usage_at(last_poll)
    start = usage.drop_duplicates("id").set_index("id")["anon_bytes"].reindex(now.index)
    for key in (
        (now["anon_bytes"] + now["swap_bytes"].fillna(0) - start).nlargest(_CANDIDATES).index
    ):
        process = context.processes.by_id[key]
        values = context.processes.summed([key], "anon_bytes") + context.processes.summed(
            [key], "swap_bytes"
        )
        values[: process.first_poll] = np.nan
        yield _Candidate("process", process.name, values, process.pid, process.cgroup)
    for path in context.cgroups.owners(2 * _CANDIDATES):
        yield _Candidate("cgroup", path, context.cgroups.series(path, "held_bytes"), cgroup=path)


def _room(context: Context, cgroup: str | None, poll: int) -> int | None:
    """Return what is left of the host, or of the limit over a cgroup if that is less."""
    rooms = [integer(context.ledger.available[poll])]
    if cgroup and (limit := context.cgroups.limiting(cgroup)):
        held = integer(context.cgroups.series(limit[0], "held_bytes")[poll])
        rooms.append(None if held is None else max(limit[1] - held, 0))
    return min((room for room in rooms if room is not None), default=None)


def findings(context: Context, table: list[Growth], last_poll: int) -> list[Finding]:
    """Return a finding for steady growth. One cause shows at three levels, and is named once."""
    steady = [each for each in table if each.shape == "steady"]
    if last_poll + 1 < _FEWEST_POLLS:
        return []
    chosen = [
        each
        for each in steady
        if each.kind == "process" or (each.kind == "bucket" and each.name != "anon")
    ]
    for kind in ("cgroup", "bucket"):
        for each in steady:
            if (
                each.kind == kind
                and each not in chosen
                and each.grew_bytes > 2 * sum(c.grew_bytes for c in chosen)
            ):
                chosen.append(each)
    chosen.sort(key=lambda each: -each.grew_bytes)
    return [finding for each in chosen[:3] if (finding := _finding(context, each, last_poll))]


def _finding(context: Context, growth: Growth, last_poll: int) -> Finding | None:
    recording = context.recording
    subject = {
        "process": f"{growth.name} (pid {growth.pid})",
        "cgroup": f"The memory of {owner(growth.name)}",
    }.get(growth.kind) or f"The bucket '{BUCKETS[growth.name].label}'"
    evidence = [
        "Its floor rose all through that time: it is no step, plateau or sawtooth, and no cache."
    ]
    rate = growth.bytes_per_second
    if rate is None:
        title = f"{subject} grew by {size(growth.grew_bytes)} across {last_poll + 1} snapshots."
        return Finding(
            "growth",
            "info",
            title,
            evidence,
            "Put the output of `date` before each snapshot to get a rate.",
        )
    process = context.processes.find(growth.pid, last_poll, slack=0)
    seconds = recording.t[last_poll] - recording.t[process.first_poll if process else 0]
    if seconds < _TREND_SECONDS:
        return None
    pace = (
        f"{size(rate)}/s"
        if rate >= MIB
        else f"{size(rate * 60)}/min"
        if rate >= MIB / 60
        else f"{size(rate * 3600)}/h"
    )
    title = (
        f"{subject} grew steadily by {size(growth.grew_bytes)} in {duration(seconds)}, at {pace}."
    )
    if growth.seconds_until_full:
        title += (
            f" At that rate, memory or its limit runs out in {duration(growth.seconds_until_full)}."
        )
    if seconds < _LEAK_SECONDS or (recording.is_recorded and last_poll + 1 < _LEAK_POLLS):
        advice = (
            f"So short a time proves nothing. Record for longer: `{remedies.RECORD} --duration"
            " 30m`."
        )
        return Finding("growth", "info", title, evidence, advice)
    advice = (
        "This is likely a leak, unless it is a job that gathers data by design. Restart it before"
        " then, and profile its allocations."
    )
    if growth.kind == "bucket" and growth.name != "anon":
        advice = "This is likely a leak. See the ledger for what holds that bucket."
    return Finding("likely-leak", "warning", title, evidence, advice)
