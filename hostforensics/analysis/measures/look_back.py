"""The time before a plain `collect`: how the last boot ended, and what counts as recent."""

import math
from typing import NamedTuple

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.records.history import BootLog, LookedBack, PreviousBoot
from hostforensics.records.oom import Stamp
from hostforensics.records.report.history import Ending

# People come the morning after, or on Monday. The time for which the host was down does not count.
RECENT_SECONDS = 3 * 86400
# A boot's start is worked out from an uptime, which leaves out the clock's steps.
_START_SLACK_SECONDS = 60


class EndedBoot(NamedTuple):
    """The previous boot, and how it ended.

    Times are the recording's. `last` is its last log line, and `next` the next boot.
    """

    ending: Ending
    last: float
    next: float | None
    sources: list[BootLog]
    # The kernel's words for a panic that was not for memory.
    panic: str | None = None


class Recent(NamedTuple):
    """Something from before the recording that may lead the report."""

    age_seconds: float
    is_of_previous_boot: bool


def booted(measures: Measures) -> float | None:
    """Return when the running boot began, if the recorder looked back."""
    looked = measures.recording.last(LookedBack)
    return looked.booted_seconds if looked else None


def is_recent(measures: Measures, t: float | None) -> bool:
    """Say whether something from before the recording may lead the report."""
    recording = measures.recording
    if t is None or t >= 0 or recording.last(LookedBack) is None:
        return False
    start, previous, age = booted(measures), recording.last(PreviousBoot), -t
    if previous and t <= max(previous.t, start or -math.inf):
        if t < (previous.started_seconds or -math.inf) - _START_SLACK_SECONDS:
            return False  # The host has been through a whole boot since.
        age = max(previous.t - t, 0) - (start or 0)
    return age <= RECENT_SECONDS


def recent(measures: Measures, stamp: Stamp) -> Recent | None:
    """Return how old a log line is, if it is recent. One without a date may be of any age."""
    if stamp.wall is None or stamp.t is None or not is_recent(measures, stamp.t):
        return None
    return Recent(-stamp.t, stamp.t < (booted(measures) or -math.inf))


@cached
def previous_boot(measures: Measures) -> EndedBoot | None:
    """Return how the boot before this one ended, if any log has it."""
    if (boot := measures.recording.last(PreviousBoot)) is None:
        return None

    def is_of_it(t: float | None) -> bool:
        start = (boot.started_seconds or -math.inf) - _START_SLACK_SECONDS
        return t is not None and start <= t <= boot.t

    log, panic = measures.recording.log, None
    panics = [e for e in log.events if e.kind == "other-panic" and is_of_it(e.stamp.t)]
    ending: Ending = "unknown" if boot.has_shutdown is None else "abrupt"
    if any(each.ending == "panic" and is_of_it(each.stamp.t) for each in log.unfinished):
        ending = "oom-panic"
    elif panics:
        ending, panic = "panic", panics[-1].text.strip(" :")
    elif boot.has_shutdown:
        ending = "orderly"
    return EndedBoot(ending, boot.t, booted(measures), boot.sources, panic)
