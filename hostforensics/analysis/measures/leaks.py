"""Do some processes leak, or have they levelled off? Steady growth alone may be a job's work."""

from typing import Literal, NamedTuple

import numpy as np

from hostforensics.analysis.measures.changes import Array
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.domain import growth, process_kinds
from hostforensics.domain.growth import Climb
from hostforensics.util.units import MIB

# A start-up or one large request is over sooner, and fewer polls show no shape.
CLIMB_SECONDS, _CLIMB_POLLS = 6, 5
_CLIMB_BYTES = 16 * MIB
# What changes by less than this share of its size is steady.
_STEADY_SHARE = 0.1
# A climb is taken to lie between these shares of its gain. Before it the process may have been
# idle, and at the limit reclaim holds it up.
_FOOT, _TOP = 0.03, 0.95
# A process has levelled off once it has stayed for this long, and for this share of its rise.
_LEVEL_SECONDS, _LEVEL_SHARE = 0.9, 0.25
_MOST_LOOKED_AT = 8

# What sets a leak apart from work. It is `lasting`; its `namesakes` stayed steady; forks that
# `replaced` the killed ones climbed too; it rose `beneath` another's repeated peaks; or most of it
# went to `swap`; or, before the recording, sysstat `sampled` a climb of its size.
Proof = Literal["lasting", "namesakes", "replaced", "beneath", "swap", "sampled"]


class Leak(NamedTuple):
    """The rate is that of all the processes that leak. `pid` is there if only one does."""

    proof: Proof
    bytes_per_second: int | None = None
    seconds: float | None = None
    pid: int | None = None


def sizes(measures: Measures, processes: list[Known]) -> Array:
    """Return the anonymous memory and the swap of some processes at each poll, as a plain sum."""
    ids, summed = [each.id for each in processes], measures.processes.summed
    return summed(ids, "anon_bytes") + summed(ids, "swap_bytes")


def last_peak(values: Array, least: float) -> int | None:
    """Return when a series last had a size from which it then came down, by half or more."""
    lowest_later = np.minimum.accumulate(values[::-1])[::-1]
    peaks = np.flatnonzero((values >= least) & (2 * lowest_later < values))
    return int(peaks[-1]) if len(peaks) else None


def of(measures: Measures, family: list[Known], poll: int, passed: int | None) -> Leak | None:
    """Return the leak among the processes of one name, at a poll.

    `passed` is the last poll at which a large program beside them was as large as now, and lived.
    """
    alive = _largest(measures, [each for each in family if each.first_poll <= poll < each.end_poll])
    if alive and (leak := _in_pool(measures, family, alive)):
        return leak
    if any(process_kinds.is_compiler(each.name) for each in family[:1]):
        return None
    climbs = {each: own for each in alive if (own := climb(*_life(measures, each, poll)))}
    if not climbs:
        return None
    seconds = max(each.seconds for each in climbs.values())
    steady, t = sum(_is_steady(measures, each, poll) for each in alive), measures.recording.t
    # A server's idle forks, and a program's own helpers, say nothing about the one that is busy.
    pids, parents = {each.pid for each in family}, {each.ppid for each in family}
    is_apart = all(each.pid not in parents and each.ppid not in pids for each in climbs)
    proofs: dict[Proof, bool] = {
        "namesakes": len(climbs) == 1 and is_apart and steady >= max(len(alive) - 2, 2),
        "beneath": passed is not None and t[poll] - t[passed] <= seconds,
        "lasting": seconds >= growth.LASTING_SECONDS,
    }
    if (proof := next((name for name, holds in proofs.items() if holds), None)) is None:
        return None
    rate = int(sum(each.bytes_per_second for each in climbs.values()))
    return Leak(proof, rate, seconds, next(iter(climbs)).pid if len(climbs) == 1 else None)


def levelled_size(measures: Measures, processes: list[Known], poll: int) -> float:
    """Return the most that any of some processes had grown to, and then stayed at, by a poll."""
    found = 0.0
    for each in _largest(measures, [each for each in processes if each.first_poll < poll]):
        t, values = _life(measures, each, poll)
        first, last = _rise(values)
        if t[-1] - t[last] >= max(_LEVEL_SECONDS, _LEVEL_SHARE * (t[last] - t[first])):
            found = max(found, values.max())
    return found


def _rise(values: Array) -> tuple[int, int]:
    """Return where a series began to rise to its top, and where it got there."""
    top, gain = int(values.argmax()), values.max() - values[0]
    if gain <= _FOOT * values[0]:
        return 0, 0
    first = np.flatnonzero(values[:top] <= values[0] + _FOOT * gain)[-1]
    return int(first), int(np.flatnonzero(values >= values[0] + _TOP * gain)[0])


def _largest(measures: Measures, processes: list[Known]) -> list[Known]:
    peaks = measures.processes.peaks["peak_bytes"].reindex([each.id for each in processes])
    return [measures.processes.by_id[key] for key in peaks.nlargest(_MOST_LOOKED_AT).index]


@cached
def _life(measures: Measures, process: Known, poll: int) -> tuple[Array, Array]:
    """Return the times and the sizes of a process, up to a poll."""
    span = slice(process.first_poll, min(poll + 1, process.end_poll))
    return measures.recording.t[span], sizes(measures, [process])[span]


def _is_steady(measures: Measures, process: Known, poll: int) -> bool:
    t, values = _life(measures, process, poll)
    later = values[len(values) // 2 :]
    return bool(t[-1] - t[0] >= CLIMB_SECONDS and np.ptp(later) <= _STEADY_SHARE * later.max())


def climb(t: Array, values: Array) -> Climb | None:
    """Return the steady growth of a series, if that went on up to its end."""
    if values.max() - values[0] < _CLIMB_BYTES:
        return None
    first, last = _rise(values)
    seconds, span = float(t[last] - t[first]), slice(first, last + 1)
    is_long = seconds >= CLIMB_SECONDS and last - first >= _CLIMB_POLLS
    has_levelled_off = t[-1] - t[last] > seconds
    is_steady = is_long and growth.shape_of(t[span].tolist(), values[span].tolist()) == "steady"
    whole = Climb(first, seconds, values[last] - values[first]) if is_steady else None
    if whole and not has_levelled_off and seconds >= growth.LASTING_SECONDS:
        return whole
    # A large start-up hides the shape of what follows, which then has to last.
    final = growth.final_climb(t.tolist(), values.tolist())
    if final and final.seconds >= growth.LASTING_SECONDS and final.gained_bytes >= _CLIMB_BYTES:
        return final
    return None if has_levelled_off else whole


def _in_pool(measures: Measures, family: list[Known], alive: list[Known]) -> Leak | None:
    """A pool leaks if its workers climb together, and go on once their parent has replaced one.

    Requests come to the workers unevenly, so it is their sum that is steady.
    """
    pids, name, t = {each.pid for each in family}, family[0].name, measures.recording.t
    workers = [each for each in alive if each.ppid in pids]
    kills = {e.poll for e in gather.cases(measures) if e.logged.name == name and e.poll is not None}
    parents = {each.ppid for each in workers}
    forks = [each for each in family if each.ppid in parents]
    if not any(each.first_poll > min(kills, default=len(t)) for each in forks):
        return None
    kill = min(kills)
    total = sizes(measures, forks)[: kill + 1]
    summed = climb(t[int(total.argmin()) : kill + 1], total[int(total.argmin()) :])
    lives = {each: _life(measures, each, len(t) - 1)[1] for each in _largest(measures, forks)}
    later = sum(np.diff(v[max(kill - e.first_poll, 0) :]).clip(0).sum() for e, v in lives.items())
    # Workers that each take their memory at once, one after another, climb together too.
    gradual = sum(2 * np.diff(each).max(initial=0) < np.ptp(each) for each in lives.values())
    if summed is None or later < _CLIMB_BYTES or gradual < min(2, len(workers)):
        return None
    return Leak("replaced", int(summed.bytes_per_second), summed.seconds)
