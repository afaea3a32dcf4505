"""Did the job stay within `--fail-above`? The exit status and the report both ask here."""

from typing import Literal, NamedTuple

from hostforensics.records.watched_job import JobPeak
from hostforensics.util.units import size

Gap = Literal[
    "unrecorded",
    "unfinished",
    "launched",
    "client",
    "container",
    "job-cgroup",
    "unwatched",
    "bound",
]

_NAME_THE_CGROUP = "Name the container's cgroup with `--job-cgroup GLOB`, such as '*docker-*'."
# Why the job was not measured, and the way out.
_GAPS: dict[Gap, tuple[str, str]] = {
    "unrecorded": ("it could not be recorded", "Mend what the warning above names."),
    "unfinished": (
        "the recording ended before the command did",
        "Record it to its end: give no `--duration` or `--count`, and do not `finish` it.",
    ),
    "launched": (
        "the command ended when {launched} had only just begun, and left it running",
        "Run that in the foreground, or end the script with `wait`.",
    ),
    "client": ("{client} only asks a daemon to run the work", _NAME_THE_CGROUP),
    "container": ("it stayed small, while a container came and went with it", _NAME_THE_CGROUP),
    "job-cgroup": (
        "no process was in a cgroup that `--job-cgroup` names",
        "Compare the glob with /proc/PID/cgroup of one of the job's processes.",
    ),
    "unwatched": (
        "not all of its processes could be watched to the end",
        "Run it again with the /proc of its own pid namespace, as root if it changes its user.",
    ),
    "bound": (
        "it was seen at {peak}, but may have held up to {most} in swap or between two samples",
        "Run it again on a host that is less busy and has more room, or raise the budget to that.",
    ),
}


class Seen(NamedTuple):
    """What a recording shows of its job. `peak` is the watcher's last word."""

    peak: JobPeak | None = None
    is_recorded: bool = True
    # The command's end was recorded. With `--pid`, the budget is for the recorded stretch.
    is_whole: bool = False
    client: str | None = None
    has_container: bool = False
    has_unmatched_glob: bool = False


class Outcome(NamedTuple):
    """A job that is `unchecked` has a `gap`."""

    answer: Literal["within", "over", "unchecked"]
    gap: Gap | None = None


def check(budget_bytes: int, seen: Seen) -> Outcome:
    """A job is within its budget only if the most that it can have held is."""
    peak = seen.peak or JobPeak(0, 0)
    if peak.peak_bytes > budget_bytes:
        return Outcome("over")
    gaps: dict[Gap, object] = {
        "unrecorded": not seen.is_recorded,
        "unfinished": not seen.is_whole,
        "launched": peak.left_running,
        "client": seen.client,
        "container": seen.has_container,
        "job-cgroup": seen.has_unmatched_glob,
        "unwatched": not peak.is_final or peak.most_bytes is None,
        "bound": (peak.most_bytes or 0) > budget_bytes,
    }
    gap = next((name for name, is_there in gaps.items() if is_there), None)
    return Outcome("unchecked" if gap else "within", gap)


def explain(gap: Gap, seen: Seen) -> tuple[str, str]:
    """Return why a job could not be held to its budget, and a sentence on the way out."""
    peak, (why, way_out) = seen.peak or JobPeak(0, 0), _GAPS[gap]
    figures = {"peak": size(peak.peak_bytes), "most": size(peak.most_bytes)}
    return why.format(client=seen.client, launched=peak.left_running, **figures), way_out
