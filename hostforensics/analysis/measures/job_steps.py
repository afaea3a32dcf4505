"""What ran at the job's peak, which steps were largest, and how does it depend on its workers?"""

import collections
import itertools
from typing import NamedTuple

from msgspec.structs import replace

from hostforensics.analysis.measures import job_peak
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather, kernel_figures
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.records.session import JobStart
from hostforensics.records.watched_job import WORKER_SHARE, JobPeak, JobStep, Running

# Workers are worth a table if they held this share of the peak.
_NOTABLE_SHARE = 0.3
# A worker that was killed may have been on its way to all that it had asked for. Runtimes ask for
# far more than they use, so that is believed only up to this many times its size.
_MOST_UNTOUCHED = 4
# A parent stops its other workers within this time of losing one.
_SAME_MOMENT_SECONDS = 0.2
# A worker with this share of a size has reached it.
FULL_SIZE = 0.9


class Parallel(NamedTuple):
    """So many `workers` ran at once. `needs` has what the largest ones took, largest first."""

    name: str
    workers: int
    are_threads: bool
    needs: list[int]
    # What the job held beside its workers.
    base_bytes: int
    peak: JobPeak | None
    # One was seen to finish or level off, or had asked for its memory; and no more were starting.
    is_size_known: bool = True
    is_count_known: bool = False
    # The most that one was seen to hold, where `needs` has what it had asked for.
    seen_bytes: int | None = None

    def peak_with(self, workers: int) -> int:
        """Return the job's peak if its largest steps all reach theirs together.

        One that ran unlisted was no larger than the last listed. One more may be like the largest.
        """
        unlisted = max(min(workers, self.workers) - len(self.needs), 0)
        added = max(workers - max(self.workers, len(self.needs)), 0)
        listed = sum(self.needs[:workers])
        return self.base_bytes + listed + unlisted * self.needs[-1] + added * self.needs[0]


@cached
def largest(measures: Measures) -> list[JobStep]:
    """Return the job's steps, largest first. Without the close watch, the polls give them."""
    recording, processes = measures.recording, measures.processes
    steps = list({each.id: each for each in recording.all(JobStep)}.values())
    if not steps:
        peaks, times = processes.peaks["peak_bytes"], recording.t
        for each in processes.of_job:
            start, end = (
                float(times[min(n, len(times) - 1)]) for n in (each.first_poll, each.end_poll)
            )
            if peak := int(peaks.get(each.id, 0)):
                steps.append(
                    JobStep(start, each.id, each.pid, each.name, peak, round(end - start, 3))
                )
    died = {case.logged.pid: case.victim_bytes for case in gather.cases(measures) if case.in_job}
    for place, step in enumerate(steps):
        rss = kernel_figures.peak_with(step.peak_bytes, died.get(step.pid))
        size = kernel_figures.peak_with(step.size_bytes or rss, died.get(step.pid))
        # What a victim took after the last sample was its own, and not inherited.
        unseen = max(size - (step.size_bytes or step.peak_bytes), 0)
        own = step.own_bytes + unseen if step.own_bytes else 0
        steps[place] = replace(step, peak_bytes=rss, size_bytes=size, own_bytes=own)
    return sorted(steps, key=lambda each: -(each.size_bytes or 0))


def peaks_between_polls(measures: Measures) -> dict[int, int]:
    """Return the peaks that the watcher saw, and the kernel's figures for victims, by id."""
    found: dict[int, int] = {}
    for step in largest(measures):
        process = measures.processes.find(step.pid, measures.recording.poll_at(step.t))
        if process and process.in_job:
            found.setdefault(process.id, step.peak_bytes)
    victims = (case for case in gather.cases(measures) if case.victim_bytes)
    return found | {case.process.id: case.victim_bytes or 0 for case in victims if case.process}


def at_peak(measures: Measures) -> tuple[float | None, list[Running]]:
    """Return when the job peaked, and what ran then."""
    if watched := measures.recording.last(JobPeak):
        return watched.peak_t, watched.running
    processes, peak = measures.processes, job_peak.of(measures).bytes
    if not (peak and (ids := [each.id for each in processes.of_job])):
        return None, []
    poll = int(processes.summed(ids, "rss_bytes").argmax())
    sizes = processes.usage_at(poll)["rss_bytes"].reindex(ids).dropna()
    if 2 * sizes.sum() < peak:
        return None, []  # The peak fell between polls.
    found = [
        Running(str(name), len(group), int(peak * group.sum() / sizes.sum()))
        for name, group in sizes.groupby(processes.table["name"])
    ]
    return float(measures.recording.t[poll]), sorted(found, key=lambda each: -each.bytes)


@cached
def parallel(measures: Measures) -> Parallel | None:
    """Return the job's workers, if several processes or threads shared its work."""
    watched, peak = measures.recording.last(JobPeak), job_peak.of(measures).bytes
    if not (watched and peak and measures.recording.last(JobStart)):
        return None
    by_name = collections.defaultdict(list)
    for step in largest(measures):
        if not step.is_parent:
            by_name[step.name].append(step)
    kills = [case for case in gather.cases(measures) if case.in_job]
    for group in watched.running:
        steps = by_name[group.name]
        most = max((each.own_bytes for each in steps), default=0)
        steps = [each for each in steps if each.own_bytes >= WORKER_SHARE * most]
        if not most or group.worker_bytes < _NOTABLE_SHARE * peak:
            continue
        base = max(watched.peak_bytes - group.worker_bytes, 0)
        if (count := max(group.workers, _most_at_once(steps))) > 1:
            needs, is_known = _needs(measures, steps, kills)
            return Parallel(group.name, count, False, needs, base, watched, is_known)
        step = steps[0]
        # Threads are often started as the work arrives, so fewer may have run than were asked for.
        if step.threads_asked is not None and step.threads > 1:
            count = min(step.threads_asked or step.threads, step.threads)
            (need, *_), is_known = _needs(measures, [step], kills)
            if count > 1:
                # More may have been asked for than had started when it was killed.
                asked = max(count, step.threads_asked * bool(kills))
                return Parallel(
                    group.name, asked, True, [need // count], base, watched, is_known,
                    bool(step.threads_asked), step.own_bytes // count,
                )  # fmt: skip
    return None


def _most_at_once(steps: list[JobStep]) -> int:
    edges = [edge for each in steps for edge in ((each.t, 1), (each.t + each.seconds, -1))]
    return max(itertools.accumulate(change for _, change in sorted(edges)), default=0)


def _needs(
    measures: Measures, steps: list[JobStep], kills: list[KillCase]
) -> tuple[list[int], bool]:
    """Return what the workers need, and whether more shows that than their size at a kill.

    One that was cut short needed as much as the largest that was not, if not more.
    """
    killed = {case.logged.pid for case in kills}
    victims = [each for each in steps if each.pid in killed]
    # On a busy host, a victim can come and go between two samples.
    deaths = [each.t + each.seconds for each in victims] or [
        case.t for case in kills if case.t is not None
    ]
    seen = max(each.own_bytes for each in steps)
    # Workers that went at the same moment, or with the job, were stopped and not done.
    done = [
        each.own_bytes
        for each in steps
        if each.has_ended
        and each.pid not in killed
        and all(abs(each.t + each.seconds - death) > _SAME_MOMENT_SECONDS for death in deaths)
    ]
    if not deaths:
        return sorted((each.own_bytes for each in steps), reverse=True), True
    if max(done, default=0) >= FULL_SIZE * seen:
        return [seen], True
    asked = max(asked_for(measures, each) for each in victims or steps)
    return [max(seen, asked)], FULL_SIZE * asked > seen


def asked_for(measures: Measures, step: JobStep) -> int:
    """Return the memory that a step had asked for, less what it had inherited as a fork."""
    watched = measures.recording.last(JobPeak)
    files = watched.file_bytes if watched else 0
    inherited = max((step.size_bytes or 0) - step.own_bytes - files, 0)
    return min(step.reserved_bytes - inherited, _MOST_UNTOUCHED * step.own_bytes)
