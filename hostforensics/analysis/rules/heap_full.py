"""A JVM or a Node process ended while its heap was at its cap, and no message of its own says why.

It is never more than likely. The process's own output, with `--read-output` or as a log, proves it.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures, heap_room, job_limit, limits_met, ram_pools
from hostforensics.analysis.measures import job_ending, job_steps, process_parts
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.analysis.measures.process_parts import Split
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import Claim, Event, Sign
from hostforensics.domain import heaps
from hostforensics.records import signals
from hostforensics.records.refusals import OutputRead
from hostforensics.util.units import duration, size

_SENT = tuple(signals.STATUS_BASE + each for each in (signals.SIGKILL, *signals.STOP_ORDERS))


class HeapFull(Diagnosis):
    """`seen_bytes` is the heap at its last reading, `seconds` before the end."""

    ids = ("heap-full",)
    rank = Rank.REFUSAL
    needs = ("recording",)
    most = 3

    process: Known
    cap_bytes: int
    is_default_cap: bool
    seen_bytes: int
    seconds: float

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording, has_job = measures.recording, bool(measures.processes.of_job)
        for split in process_parts.splits(measures):
            process, heap, cap = split.process, split.heap, process_parts.heap_cap(measures, split)
            if not (heap and cap and process.end_poll < len(recording.t)):
                continue
            if not (_was_full(measures, split, cap) and _may_have_died_of_it(measures, process)):
                continue
            t, (seen_t, seen) = float(recording.t[process.end_poll]), split.heap_use[-1]
            pool = Pool("heap", process.name, cap, cap, heap.runtime)
            pool.shares = [heap_room.share_of(measures, process, cap)]
            limited = measures.cgroups.limiting(process.cgroup or "/")
            if not measures.ledger.total.empty:
                path = limited[0] if limited else None
                pool.outer = ram_pools.at_poll(measures, process.end_poll - 1, path, False)
            sign = Sign(Event.REFUSED, Claim("heap", "likely"), pool, t)
            found = cls(process, cap, not heap.limit_bytes, min(seen, cap), t - seen_t, sign=sign)
            found.is_next_door = has_job and not process.in_job
            yield found

    def words(self) -> Words:
        which = "its default cap of about" if self.is_default_cap else "its cap of"
        cap = f"{which} {size(self.cap_bytes)}"
        return Words(
            f"{self.process.name} (pid {self.process.pid}) likely died of a full heap, at {cap}.",
            [
                f"Its heap was last read at {size(self.seen_bytes)}, at most"
                f" {duration(max(self.seconds, 0.1))} before it ended.",
                "No OOM kill hit it. Its own output would confirm the cause.",
            ],
        )


def _was_full(measures: Measures, split: Split, cap: int) -> bool:
    """What the process gained after its last reading counts too."""
    processes, last, key = measures.processes, split.readings[-1], split.process.id
    peak = job_steps.peaks_between_polls(measures).get(key) or 0
    since = measures.recording.poll_at(last.t)
    polled = processes.summed([key], "rss_bytes")[since:].max()
    # A peak from before the last reading says nothing of the end.
    gained = max(polled, peak * (last is split.largest)) - last.total_bytes
    return heaps.has_reached(last.inside, cap, gained=max(int(gained), 0))


def _may_have_died_of_it(measures: Measures, process: Known) -> bool:
    if any(case.process == process for case in gather.cases(measures)):
        return False
    if any(failures.stands(measures, each) for each in failures.judged(measures)):
        return False  # A message says what ran out.
    if not process.in_job:
        return True
    read, attached = measures.recording.last(OutputRead), job_ending.attached_end(measures)
    if (read and read.bytes) or job_limit.of(measures):
        return False
    end = job_ending.end_of(measures)
    t = measures.recording.t[process.end_poll]
    if end is None or (end.exit_status != 0 and end.t - t > job_ending.WITH_THE_JOB_SECONDS):
        return True
    if attached:
        return attached.exit_status not in (0, *_SENT)
    return limits_met.failed_by_itself(measures) is not None
