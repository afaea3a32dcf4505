"""What do sysstat's samples show? They are minutes apart, so they show a leak and miss a spike."""

from typing import NamedTuple

import numpy as np

from hostforensics.analysis.measures import leaks, look_back
from hostforensics.analysis.measures.buckets import RECLAIMABLE
from hostforensics.analysis.measures.changes import Array, integer
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.domain import growth, shortage
from hostforensics.inputs import sar_samples
from hostforensics.parsers.log import dates
from hostforensics.records.history import SarSample
from hostforensics.records.oom import Stamp
from hostforensics.records.report.memory import Growth
from hostforensics.records.statements import HostMemory

# The name under which growth is given where no bucket shows whose it is.
IN_USE = "in_use"
# A sample speaks of what came within so many intervals, or a minute. A starved host skips some.
_NEAR_INTERVALS, _NEAR_SECONDS = 3, 60
# A fall by this share of the range is a process that ended, and a climb begins after it.
_FALL_SHARE = 0.4
_USUAL_INTERVAL_SECONDS = 600


class Rise(NamedTuple):
    """Steady growth of the memory in use, up to a sample. `bucket` has most of it."""

    bucket: str
    bytes_per_second: float
    seconds: float
    first: int
    last: int

    @property
    def gained_bytes(self) -> int:
        """How far it rose."""
        return int(self.bytes_per_second * self.seconds)


class History:
    """sysstat's samples, as a recording.

    `t` is by the clock of the input, and `measures` has a poll for each sample.
    """

    def __init__(self, measures: Measures, booted: float | None) -> None:
        self.measures, ledger = measures, measures.ledger
        self.samples = samples = measures.recording.all(SarSample)
        self.t: Array = np.array([each.t for each in samples])
        starts = np.array([each.is_first_of_boot for each in samples])
        if booted is not None:
            starts[1:] |= (self.t[:-1] < booted) & (booted <= self.t[1:])
        self.boots = starts.cumsum()
        steps = np.diff(self.t)[np.diff(self.boots) == 0]
        self.interval_seconds = float(np.median(steps)) if len(steps) else None
        every, info = range(len(samples)), measures.recording.meminfo
        self.total: Array = info["MemTotal"].to_numpy(float)
        self.used: Array = self.total - ledger.available.reindex(every).to_numpy(float)
        swap = info.reindex(columns=["SwapTotal", "SwapFree"]).fillna(0).to_numpy()
        self._swapped: Array = swap[:, 0] - swap[:, 1]

    @property
    def reach_seconds(self) -> float:
        """How long after a sample it still says something."""
        interval = self.interval_seconds or _USUAL_INTERVAL_SECONDS
        return max(_NEAR_INTERVALS * interval, _NEAR_SECONDS)

    @property
    def fullest(self) -> int:
        """The sample with the largest share of RAM in use."""
        return int(np.nan_to_num(self.used / self.total).argmax())

    def before(self, t: float) -> "LastSample | None":
        """Return the last sample before a time, unless that is too long before."""
        place = int(np.searchsorted(self.t, t, side="right")) - 1
        if place < 0 or t - self.t[place] > self.reach_seconds:
            return None
        return LastSample(self, place, t - float(self.t[place]), self.rise(place))

    def view(self, place: int) -> HostMemory:
        """Return the host at a sample."""
        info, total = self.samples[place].meminfo, int(self.total[place])
        found = HostMemory("sar", total, integer(total - self.used[place]))
        found.is_available_estimated = "MemAvailable" not in info
        # What processes cannot have held may be slab that the kernel gives back.
        room = total - info.get("Committed_AS", total)
        if found.is_available_estimated and room > shortage.ROOMY_SHARE * total:
            is_roomy = (found.available_bytes or 0) > shortage.ROOMY_SHARE * total
            found.available_bytes = found.available_bytes if is_roomy else None
        found.swap_total_bytes = info.get("SwapTotal")
        found.swap_used_bytes = int(self._swapped[place])
        return found

    def rise(self, last: int) -> Rise | None:
        """Return the steady growth that leads up to a sample. What went to swap counts too."""
        first = int(np.searchsorted(self.boots, self.boots[last]))
        values = (self.used + self._swapped)[first : last + 1]
        if np.isnan(values).any() or self.view(last).available_bytes is None:
            return None
        falls = np.flatnonzero(np.diff(values) < -_FALL_SHARE * np.ptp(values))
        start = int(falls[-1]) + 1 if len(falls) else 0
        t, values = self.t[first + start : last + 1], values[start:]
        if (climb := leaks.climb(t, values)) is None:
            return None
        first += start + climb.first
        found = Rise(IN_USE, climb.bytes_per_second, climb.seconds, first, last)
        if not growth.is_notable(found.gained_bytes, self.used[first], self.total[last]):
            return None
        for name, series in self.measures.ledger.series.items():
            gain = series[last] - series[first]
            gain += (self._swapped[last] - self._swapped[first]) * (name == "anon")
            if name not in RECLAIMABLE and 2 * gain > found.gained_bytes:
                return found._replace(bucket=name)
        return found

    def seconds_until_full(self, rise: Rise) -> float:
        """Return how long the RAM and the swap that were left would last."""
        view = self.view(rise.last)
        swap = (view.swap_total_bytes or 0) - (view.swap_used_bytes or 0)
        return ((view.available_bytes or 0) + swap) / rise.bytes_per_second


class LastSample(NamedTuple):
    """The sample that came `age_seconds` before a moment, and the growth that led up to it."""

    history: History
    place: int
    age_seconds: float
    rise: Rise | None


@cached
def of(measures: Measures) -> History | None:
    """Return the samples of a bundle or of a paste."""
    recording = measures.recording
    if not (samples := [e for e in recording.all(SarSample) if e.meminfo.get("MemTotal", 0) > 0]):
        return None
    if recording.kind == "sar":
        return History(measures, None)
    origin = recording.host.started_unix_seconds if recording.is_recorded and recording.host else 0
    return History(Measures(sar_samples.recording(samples, origin)), look_back.booted(measures))


@cached
def ended_boot(measures: Measures) -> look_back.EndedBoot | None:
    """Return the previous boot as its log shows it. sysstat may have seen it later, or alone."""
    boot, start = look_back.previous_boot(measures), look_back.booted(measures)
    history = of(measures)
    sampled = [t for t in history.t.tolist() if t < start] if history and start is not None else []
    if not sampled:
        return boot
    boot = boot or look_back.EndedBoot("unknown", sampled[-1], start, [])
    return boot._replace(last=max(boot.last, sampled[-1]))


def growth_of(history: History) -> list[Growth]:
    """Return the newest rise that lasts to the end of the samples, or of a boot."""
    final = len(history.samples) - 1
    for last in [final, *np.flatnonzero(np.diff(history.boots))[::-1].tolist()]:
        if rise := history.rise(last):
            each = Growth("bucket", rise.bucket, "steady", rise.gained_bytes, seconds=rise.seconds)
            each.bytes_per_second = int(rise.bytes_per_second)
            if last == final:
                each.seconds_until_full = int(history.seconds_until_full(rise))
                each.nearest_limit = "host"
            return [each]
    return []


def time_of(measures: Measures, stamp: Stamp) -> float | None:
    """Return a log line's time by the samples' clock, if the two can be compared."""
    history = of(measures)
    if history is None or measures.recording.is_recorded:
        return stamp.t
    clock, wall = history.samples[0].clock, stamp.wall
    if wall is None or clock == "undated" or (clock == "utc" and not stamp.has_zone):
        return None
    if clock == "local" and stamp.has_zone:
        # The log is taken to be in the zone in which sar printed its times.
        if not stamp.wall_text:
            return None
        wall += dates.offset_seconds(stamp.wall_text)
    return wall if stamp.has_year else dates.in_year_of(wall, history.samples[-1].t)


def before(measures: Measures, stamp: Stamp) -> LastSample | None:
    """Return the sample before a line of the log. In a recording, its own polls say more."""
    history, t = of(measures), time_of(measures, stamp)
    if history is None or t is None or (measures.recording.is_recorded and t >= 0):
        return None
    return history.before(t)
