"""How much of the story does the input hold?"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hostforensics.analysis.measures import pressure
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import inferred
from hostforensics.inputs.recording import Recording
from hostforensics.records.base import Missing
from hostforensics.records.report.timeline import Gap
from hostforensics.records.session import Damage, End, Host, JobEnd, JobStart
from hostforensics.util.units import MIB

# The recorder's key for a kernel log that it could not read. It is part of the bundle's format.
_KERNEL_LOG = "kernel log"
# A shortage can come and go in a gap this long. Shorter ones are a busy host's delays.
_BLIND_SECONDS = 10
# This much stalling or swapping, beyond the host's own reclaim, comes from some cgroup's limit.
_STALL_SECONDS, _SWAPPED_BYTES = 1, 16 * MIB

BlindSpot = Literal[
    "host", "available", "remainder", "gap", "end", "kills", "kill-elsewhere", "cgroups",
    "outer-limits", "stall", "only-gpus", "samples",
]  # fmt: skip


def longest_gap(recording: Recording) -> float | None:
    """Return the longest time between two polls."""
    if len(recording.polls) < 2 or not recording.timed:
        return None
    steps = np.diff(recording.t)[recording.polls["skipped"].to_numpy()[1:] == 0]
    return round(float(steps.max()), 3) if len(steps) else None


def gaps(recording: Recording) -> list[Gap]:
    """Return the stretches in which polls were due and there are none."""
    if not (recording.is_recorded and recording.host):
        return []
    t, skipped = recording.t, recording.polls["skipped"].to_numpy()[1:]
    late = (np.diff(t) > _late(recording.host)) & (skipped == 0)
    lost = lost_after(recording)
    return [Gap(float(t[i]), float(t[i + 1])) for i in np.flatnonzero(late | lost)]


def _late(host: Host) -> float:
    return max(2 * host.interval_seconds, host.interval_seconds + 0.5)


def lost_after(recording: Recording) -> NDArray[np.bool_]:
    """Return, for each poll but the last, whether polls are lost between it and the next."""
    polls = recording.polls
    return np.diff(polls["n"].to_numpy()) - polls["skipped"].to_numpy()[1:] > 1


def lost_polls(recording: Recording) -> int:
    """Return how many polls were taken and are not there."""
    numbers = recording.polls["n"].to_numpy()
    lost = numbers[-1] + 1 - len(numbers) - recording.polls["skipped"].sum() if len(numbers) else 0
    return max(int(lost), 0)


def is_damaged(recording: Recording) -> bool:
    """Say whether any records are lost. Those at the end leave no hole in the polls' numbers."""
    return bool(lost_polls(recording) or recording.last(Damage))


def has_kernel_log(recording: Recording) -> bool:
    """Say whether the recorder could read the kernel's log."""
    return all(each.what != _KERNEL_LOG for each in recording.all(Missing))


def _shows_some_limit(measures: Measures) -> bool:
    host = pressure.of_host(measures)
    is_stalled = host and (host.stall.stalled_seconds or 0) >= _STALL_SECONDS
    swapped, reclaimed = (
        pressure.host_bytes(measures, each) or 0 for each in ("pswpout|zswpout", pressure.RECLAIM)
    )
    return (
        bool(host and is_stalled and not host.reclaimed_bytes)
        or swapped - reclaimed >= _SWAPPED_BYTES
    )


@cached
def blind_spots(measures: Measures) -> list[BlindSpot]:
    """Return the places in which a shortage could hide from this input."""
    recording, ledger = measures.recording, measures.ledger
    if ledger.tightest is None:
        return ["only-gpus" if recording.kind == "vgpu" else "host"]
    found: dict[BlindSpot, object] = {
        "samples": recording.kind == "sar",
        "available": ledger.available.isna()[ledger.tightest],
        "remainder": ledger.at(ledger.tightest)["unaccounted"] is None,
    }
    if recording.is_recorded and recording.host:
        start, end, close = recording.last(JobStart), recording.last(JobEnd), recording.last(End)
        long, last = max(_BLIND_SECONDS, 3 * recording.host.interval_seconds), recording.t[-1]
        holes = [
            gap.end_seconds - max(gap.start_seconds, start.t if start else 0)
            for gap in gaps(recording)
        ]
        # A stretch needs a recent poll at each of its ends.
        ends = (asked.start_seconds, asked.end_seconds) if (asked := recording.stretch) else ()
        ages = [t - recording.t[recording.poll_at(t)] for t in ends]
        is_stale = max(ages, default=0) > _late(recording.host)
        is_elsewhere = (
            inferred.is_out_of_view(measures, *each[:2]) for each in inferred.rises(measures)
        )
        found |= {
            "gap": is_damaged(recording) or max(holes, default=0) > long or is_stale,
            "end": (close.t > last + long if close else not recording.is_live)
            or (end and end.t > last + 1),
            "kills": "oom_kill" not in recording.vmstat and not has_kernel_log(recording),
            "kill-elsewhere": not start and any(is_elsewhere),
            "stall": not measures.sees_all_limits and _shows_some_limit(measures),
            "cgroups": any(each.what == "cgroups" for each in recording.all(Missing)),
            "outer-limits": recording.host.view == "container",
        }
    return [name for name, is_there in found.items() if is_there]
