"""Was work held up by a limit that killed nobody, and whose limit was it?"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from hostforensics.analysis.evidence import ram_pools
from hostforensics.analysis.facts import Strain, StrainKind
from hostforensics.analysis.measures import job_ending, pressure
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import last_poll
from hostforensics.analysis.measures.pressure import AtLimit, HostStall, Stall
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import Claim
from hostforensics.domain import shortage
from hostforensics.records.report.verdict import Certainty
from hostforensics.util.units import MIB

# One burst of reclaim is over sooner. Work has to lose as long, or this share of a short recording.
_LEAST_SECONDS, _LEAST_SHARE = 3, 0.05
# A stall shorter than this is not worth a note.
_LEAST_BRIEF_SECONDS = 0.1
# Any program faults a few of its own pages back in.
_LEAST_REFAULT_BYTES = 16 * MIB
# Reclaiming cache that is read once takes under this share of the time. A throttle takes more.
_THROTTLED_SHARE = 0.5
# Idle pages drift into swap anyway, and stall nobody. This share of a limit is the limit's doing.
_SWAPPED_SHARE = 0.1


@cached
def strains(measures: Measures) -> list[Strain]:
    """Return the strain at each cgroup's limit, on the host, or else at a limit out of view."""
    if not measures.recording.is_recorded or len(measures.recording.polls) < 2:
        return []
    host = pressure.of_host(measures)
    found = [
        strain for each in pressure.at_limits(measures) for strain in _at(measures, each, host)
    ]
    if host and (on_host := _on_host(measures, host, bool(found) or _is_a_cgroups(measures, host))):
        return [*found, on_host]
    return found or list(_out_of_view(measures, host)) or list(_swapped_out(measures))


@cached
def brief_stalls(measures: Measures) -> list[tuple[str | None, Stall]]:
    """Return the stalls that were too short for a strain, although pages came back in them.

    Each comes with the cgroup that was at its limit, or with None for the host.
    """
    if not measures.recording.is_recorded or len(measures.recording.polls) < 2 or strains(measures):
        return []
    host = pressure.of_host(measures)
    stalls: list[tuple[str | None, Stall]] = [
        (each.path, each.stall) for each in pressure.at_limits(measures) if each.hits
    ]
    if host and 2 * (host.reclaimed_bytes or 0) > host.stall.returned_bytes:
        stalls.append((None, host.stall))
    return [
        (path, stall)
        for path, stall in stalls
        if (stall.stalled_seconds or 0) >= _LEAST_BRIEF_SECONDS
        and stall.returned_bytes >= _LEAST_REFAULT_BYTES
    ]


def _is_a_cgroups(measures: Measures, host: HostStall) -> bool:
    """Say whether a cgroup at its limit had most of the pages that came back on the host."""
    counts = (each.stall.refaulted_bytes or 0 for each in pressure.at_limits(measures))
    return 2 * max(counts, default=0) > (host.stall.refaulted_bytes or 0) > 0


def _is_stalled(measures: Measures, stall: Stall) -> bool:
    least = min(_LEAST_SECONDS, _LEAST_SHARE * measures.recording.seconds)
    return stall.seconds >= _LEAST_SECONDS and bool((stall.stalled_seconds or 0) >= least)


def _churn(measures: Measures, stall: Stall, size_bytes: int) -> StrainKind | None:
    """Say how pages came back. Without PSI, as many as the whole memory holds prove a stall."""
    cache, swap = stall.refaulted_bytes, stall.swapped_in_bytes
    least = size_bytes if stall.stalled_seconds is None else _LEAST_REFAULT_BYTES
    if stall.stalled_seconds is not None and not _is_stalled(measures, stall):
        return None
    if cache is None and swap is None:
        return "thrashing" if _is_stalled(measures, stall) else None
    if stall.returned_bytes < least:
        return None
    return "swapping" if (swap or 0) > (cache or 0) else "thrashing"


def _certainty(stall: Stall) -> Certainty:
    counted = stall.refaulted_bytes is not None or stall.swapped_in_bytes is not None
    return "measured" if counted and stall.stalled_seconds is not None else "likely"


def _at(measures: Measures, full: AtLimit, host: HostStall | None) -> Iterator[Strain]:
    # A stall that is only the host's, on a host that was reclaiming, may be anybody's.
    is_borrowed = full.stall.is_hosts and full.stall.refaulted_bytes is None
    if full.hits == 0 or (is_borrowed and host and _on_host(measures, host, True)):
        return
    stall = full.stall
    # A cgroup that is at its limit even without its cache has no room to reclaim.
    is_held = (full.held_bytes or 0) >= shortage.AT_LIMIT_SHARE * full.limit_bytes
    kind, certainty = _churn(measures, stall, full.limit_bytes), _certainty(stall)
    is_drift = full.swapped_out_bytes < _SWAPPED_SHARE * full.limit_bytes
    swapped = 0 if is_drift and not _is_stalled(measures, stall) else full.swapped_out_bytes
    if full.is_high and is_held and (_is_stalled(measures, stall) or stall.stalled_seconds is None):
        kind = "throttled"
    elif not kind and is_held and swapped:
        kind, certainty = "swapping", "measured"
    if kind:
        poll = last_poll.before_free(measures, full.fullest_poll, full.path)
        pool = dataclasses.replace(
            ram_pools.at_poll(measures, poll, full.path),
            kind="high" if full.is_high else "cgroup",
            size=full.limit_bytes,
            used=full.limit_bytes + swapped,
        )
        yield Strain(
            kind,
            Claim("cgroup", certainty if full.hits else "likely"),
            pool,
            stall,
            job_ending.includes(measures, full.path),
            swapped,
            last_poll.room(measures, stall.last_poll, None),
            poll,
        )


def _on_host(measures: Measures, host: HostStall, has_other_cause: bool) -> Strain | None:
    if measures.ledger.total.empty:
        return None
    total, stall = int(measures.ledger.total.max()), host.stall
    if not (kind := _churn(measures, stall, total)):
        return None
    is_short = (
        host.least_available_bytes is not None
        and host.least_available_bytes < shortage.ROOMY_SHARE * total
    )
    if host.reclaimed_bytes is None:
        is_hosts = is_short
    else:
        # A page that comes back was reclaimed first: for the host's need, or for a cgroup's limit.
        returned = stall.returned_bytes
        is_hosts = 2 * host.reclaimed_bytes > returned and (is_short or not has_other_cause)
    if not is_hosts:
        return None
    certainty = "likely" if host.reclaimed_bytes is None or not is_short else _certainty(stall)
    claim = Claim("host", certainty)
    available = host.least_available_bytes
    poll = last_poll.before_free(measures, host.tightest_poll, None)
    return Strain(
        kind, claim, ram_pools.at_poll(measures, poll, None), stall, True, 0, available, poll
    )


def _out_of_view(measures: Measures, host: HostStall | None) -> Iterator[Strain]:
    """Only a limit can stall work on a host that had no need to reclaim."""
    if measures.sees_all_limits or not host or measures.ledger.total.empty:
        return
    total, stall = int(measures.ledger.total.max()), host.stall
    is_roomy = (host.least_available_bytes or 0) >= shortage.ROOMY_SHARE * total
    is_ours: bool | None = None
    if "/" in measures.cgroups.paths:
        own = pressure.of_cgroup(measures, "/")
        # A cgroup of v1 has no PSI, so only its own refaults can make the host's stall its own.
        has_psi = measures.cgroups.rows_of("/")["stalled_microseconds"].notna().any()
        if has_psi:
            is_ours = _is_stalled(measures, own)
        elif _churn(measures, own, total):
            is_ours = True
        stall = own if is_ours else stall
    kind = _churn(measures, stall, total)
    if (
        not kind
        and _is_stalled(measures, stall)
        and (stall.stalled_seconds or 0) > _THROTTLED_SHARE * stall.seconds
    ):
        kind = "stalled"
    if kind and is_roomy:
        claim, available = Claim("cgroup", "likely"), host.least_available_bytes
        yield Strain(kind, claim, Pool("cgroup"), stall, is_ours, 0, available)


def _swapped_out(measures: Measures) -> Iterator[Strain]:
    """Only a limit sends much of our own cgroup to swap while the host has no need to reclaim."""
    ledger, reclaimed = measures.ledger, pressure.host_bytes(measures, pressure.RECLAIM) or 0
    if (
        measures.sees_all_limits
        or not ledger.available.min() >= shortage.ROOMY_SHARE * ledger.total.max()
    ):
        return
    for path in filter(None, measures.processes.recorder_cgroups):
        swap, used = (
            np.nan_to_num(measures.cgroups.series(path, each))
            for each in ("swap_bytes", "usage_bytes")
        )
        if (rise := swap.max() - swap[0]) >= max(
            _SWAPPED_SHARE * used.max(), _LEAST_REFAULT_BYTES, reclaimed
        ):
            claim, available = Claim("cgroup", "likely"), int(ledger.available.min())
            yield Strain("swapping", claim, Pool("cgroup"), None, True, int(rise), available)
            return


def at_job_end(measures: Measures, by_stranger: bool) -> Strain | None:
    """Return the limit that was holding the job up, or was all but reached, when it ended.

    A limit that was only near counts if the signal came from a stranger, who may be a watchdog.
    """
    recording, end = measures.recording, job_ending.end_of(measures)
    if end is None or measures.ledger.total.empty:
        return None
    since = recording.poll_at(end.t - job_ending.WITH_THE_JOB_SECONDS)
    for each in strains(measures):
        if each.is_of_job and each.stall and each.stall.last_poll >= since:
            return each
    homes = {each.cgroup for each in measures.processes.of_job if each.cgroup}
    limits = {limit[0] for each in homes if (limit := measures.cgroups.limiting(each))}
    for path in (None, *sorted(limits)) if by_stranger else ():
        poll = last_poll.before_free(measures, recording.poll_at(end.t), path)
        left, whole = last_poll.room(measures, poll, path), last_poll.ledger(measures, poll, path)
        if left is not None and left < shortage.WATCHDOG_SHARE * (whole.total_bytes or 0):
            claim = Claim("cgroup" if path else "host", "likely")
            pool = ram_pools.at_poll(measures, poll, path)
            return Strain("full", claim, pool, None, True, 0, left, poll)
    return None
