"""Which of the limits that refuse did the job meet, by the recording's own figures?"""

from collections.abc import Collection
from typing import NamedTuple

from hostforensics.analysis.measures import job_ending, job_output, refusing_limits
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.refusing_limits import RAN_OUT, Approach
from hostforensics.analysis.pools import Limit, Pool, Share
from hostforensics.analysis.signs import Claim
from hostforensics.parsers import cgroup_path
from hostforensics.records import signals
from hostforensics.records.refusals import LimitKind, LimitUse
from hostforensics.records.report.verdict import Certainty
from hostforensics.records.session import JobEnd
from hostforensics.records.workload import Workload
from hostforensics.util.units import GIB

# The share of each limit from which the next request may be refused.
AT_LIMIT_SHARES: dict[LimitKind, float] = {
    # Allocators ask for tens of megabytes at a time.
    "address-space": 0.9,
    "data": 0.9,
    # The kernel keeps up to 3% for root and for other processes.
    "commit": 0.97,
    # Its last pages go between two samples.
    "tmpfs": 0.95,
    # These are asked for one at a time, and the recorder notes a rise of half a percent.
    "user-tasks": 0.99,
    "cgroup-tasks": 0.99,
    "mappings": 0.99,
}
# From this share, a quarter more work or a host with a few more CPUs would reach the limit.
NEAR_SHARE = 0.8
# The last request is in no record. It is taken to be no larger than this many steps before it.
LAST_STEPS = 1.5
# A tmpfs that was full from the start is no news, so it has to have grown by this share.
GROWN_SHARE = 0.1
# A refused program says so, or fails, within this time.
SOON_SECONDS = 2.0
# After the signal that a limit is known to cause, this share of it makes it the likely reason.
SUSPECT_SHARE = 0.5
# A runtime that reserves its heap as it starts crashes under a smaller limit on address space.
RESERVED_AT_START_BYTES = 2 * GIB
# A sample can be dated this long after the line that tells of the same moment.
_LAG_SECONDS = 0.5
_CRASHES = (signals.SIGABRT, signals.SIGSEGV, signals.SIGTRAP)
_SIGNALS: dict[LimitKind, tuple[int, ...]] = {
    "address-space": _CRASHES,
    "data": _CRASHES,
    "tmpfs": (signals.SIGBUS,),
}
_POOLS: dict[LimitKind, Limit] = {**RAN_OUT, "data": "data", "user-tasks": "user-tasks"}


class LimitHit(NamedTuple):
    """A limit that refused the job. `signal` is the one that this explains, if any."""

    approach: Approach
    certainty: Certainty
    signal: int | None = None

    @property
    def claim(self) -> Claim:
        """The verdict that it stands for."""
        return Claim(RAN_OUT[self.approach.use.limit], self.certainty)


def pool(measures: Measures, use: LimitUse, workload: Workload | None = None) -> Pool:
    """Return a limit as a pool. The job's cgroup shows which platform sets the size of /dev/shm."""
    found = Pool(_POOLS[use.limit], use.mount or use.cgroup or use.name, use.allowed, use.used)
    if use.name and use.used and not found.is_counted:
        found.shares = [Share.of_process(use.name, None, use.used, "measured")]
    home = next((each.cgroup for each in reversed(measures.processes.of_job)), None)
    if cgroup_path.EMPTY_DIR.search(use.mount or ""):
        found.platform = "emptyDir"
    elif workload and workload.qos and cgroup_path.is_dev_shm(use.mount):
        found.platform = "kubernetes"
    else:
        found.platform = cgroup_path.platform(home if use.mount == "/dev/shm" else use.cgroup)
    return found


def around(measures: Measures, t: float) -> list[Approach]:
    """Return the approach to each limit just before a moment."""
    return refusing_limits.between(measures, t - SOON_SECONDS, t + _LAG_SECONDS)


def has_grown(approach: Approach) -> bool:
    """Say whether a tmpfs grew enough during the recording to count against the job."""
    return approach.grown >= GROWN_SHARE * approach.use.allowed


def is_reached(approach: Approach) -> bool:
    """Say whether a limit refused something, was all but used up, or was about to be."""
    use = approach.use
    if use.limit == "tmpfs" and not has_grown(approach):
        return False
    is_about_to_be = approach.step and (use.used or 0) + LAST_STEPS * approach.step >= use.allowed
    return bool(approach.refusals or approach.share >= AT_LIMIT_SHARES[use.limit] or is_about_to_be)


def reached(approaches: list[Approach], limits: Collection[LimitKind] = RAN_OUT) -> Approach | None:
    """Return the one among some limits that was most clearly reached."""
    found = [each for each in approaches if each.use.limit in limits and is_reached(each)]
    return max(found, key=lambda each: (each.refusals > 0, each.share), default=None)


def failed_by_itself(measures: Measures) -> JobEnd | None:
    """Return the end of a command that failed, and that nobody killed or told to stop."""
    end, command = measures.recording.last(JobEnd), job_ending.command(measures)
    if not (end and command and end.exit_status) or command.killed_by in ("oom", "stop-below"):
        return None
    was_sent = end.exit_status - signals.STATUS_BASE in (signals.SIGKILL, signals.SIGTERM)
    return (
        None
        if was_sent or job_ending.timed_out(measures) or job_ending.told_to_stop(measures)
        else end
    )


@cached
def at_failure(measures: Measures) -> LimitHit | None:
    """Return the limit that the command failed at, whatever it printed."""
    if (end := failed_by_itself(measures)) is None:
        return None
    approaches, number = around(measures, end.t), end.exit_status - signals.STATUS_BASE
    if found := reached(approaches):
        is_its_signal = number in _SIGNALS.get(found.use.limit, ())
        is_proven = is_its_signal and found.use.limit == "tmpfs"
        return LimitHit(
            found, "measured" if is_proven else "likely", number if is_its_signal else None
        )
    reserves = job_output.ran_runtime(measures)
    for each in sorted(approaches, key=lambda each: -each.share):
        if number in _SIGNALS.get(each.use.limit, ()):
            is_suspect = each.share >= SUSPECT_SHARE
            if each.use.limit == "tmpfs":
                is_suspect &= has_grown(each)
            elif each.use.limit == "address-space" and reserves:
                is_suspect |= each.use.allowed < RESERVED_AT_START_BYTES
            if is_suspect:
                return LimitHit(each, "likely", number)
    return None
