"""The report's `previous_boot` and `samples`."""

import numpy as np

from hostforensics.analysis.measures import look_back, sar_history, timeline
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.wording.kill_sentences import victim_name
from hostforensics.records.report.history import Reboot, Samples
from hostforensics.records.report.kills import Kill
from hostforensics.records.report.timeline import Gap, Mark

_ENDINGS = {
    "orderly": "shutdown", "oom-panic": "panic for memory", "panic": "kernel panic",
    "abrupt": "abrupt end", "unknown": "last log line",
}  # fmt: skip


def previous_boot(measures: Measures) -> Reboot | None:
    """Return how the previous boot ended."""
    if (boot := look_back.previous_boot(measures)) is None:
        return None
    time = measures.recording.time
    return Reboot(
        boot.ending, time(boot.last), time(boot.next) if boot.next else None, boot.sources
    )


def samples(measures: Measures, kills: list[Kill], explains_verdict: bool) -> Samples | None:
    """Return sysstat's samples as a timeline, with the kills and the reboots among them."""
    if (history := sar_history.of(measures)) is None:
        return None
    times = (sar_history.time_of(measures, each.logged.stamp) for each in gather.cases(measures))
    marks = [
        Mark(t, "kill", f"{victim_name(kill)} killed")
        for t, kill in zip(times, kills, strict=True)
        if t is not None and t <= history.t[-1] + history.reach_seconds
    ]
    if (boot := sar_history.ended_boot(measures)) and history.before(boot.last) is not None:
        marks.append(Mark(boot.last, "stop", _ENDINGS[boot.ending]))
    for mark in marks:
        mark.seconds = round(mark.seconds - float(history.t[0]), 3)
    line, t = timeline.of(history.measures, marks, None), history.measures.recording.t
    is_hole = (np.diff(t) > history.reach_seconds) | (np.diff(history.boots) > 0)
    line.gaps = [Gap(float(t[each]), float(t[each + 1])) for each in np.flatnonzero(is_hole)]
    totals = history.total[np.searchsorted(t, line.seconds)].astype(int).tolist()
    is_utc = history.samples[0].clock == "utc"
    return Samples(history.interval_seconds, totals, line, is_utc, explains_verdict)
