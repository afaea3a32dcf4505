"""A process, a cgroup or a bucket grew steadily. Only five minutes of that make a likely leak.

A plateau, a sawtooth, one step and a warming cache are not growth of this kind.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import growth_rates, job_ending, leaks, sar_history
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.largest_processes import Known
from hostforensics.analysis.pools import Pool, Share
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording import (
    remedies,
)
from hostforensics.analysis.wording.terms import bucket_name, capitalised, cgroup_name, pace
from hostforensics.domain.growth import LASTING_SECONDS
from hostforensics.records.report.memory import Growth
from hostforensics.util.units import duration, size

_FEWEST_POLLS = 4
# From this time, the host is no longer called healthy.
_NEWS_SECONDS = 30
_LEAK_POLLS = 8
_LIMITS = {
    "host": "the host's RAM runs out",
    "cgroup": "its cgroup reaches its limit",
    "heap": "its heap reaches its cap",
    "address-space": "it reaches its ulimit",
    "shm": "its tmpfs is full",
}


class SteadyGrowth(Diagnosis):
    """`seconds` is None for pasted snapshots without dates."""

    ids = ("growth", "likely-leak")
    rank = Rank.GROWTH
    needs = ("meminfo",)
    most = 3

    growth: Growth
    seconds: float | None
    polls: int
    # It is the growth of a job that then succeeded.
    is_done: bool = False
    is_sampled: bool = False

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording, last = measures.recording, growth_rates.until(measures)
        if recording.kind == "sar" and any(
            (sample := sar_history.before(measures, case.logged.stamp)) and sample.rise
            for case in gather.cases(measures)
        ):
            return  # The finding on that kill has the climb, and the process.
        has_kill = any(case.poll is not None for case in gather.cases(measures))
        is_told = has_kill or _has_failed(measures)
        for each in _causes(growth_rates.table(measures)) if last + 1 >= _FEWEST_POLLS else []:
            process = measures.processes.find(each.pid, last, slack=0)
            seconds = each.seconds or 0
            found = cls(each, seconds, last + 1, severity="info")
            if each.bytes_per_second is None:
                found.seconds = None
            elif seconds >= LASTING_SECONDS and (
                last + 1 >= _LEAK_POLLS or not recording.is_recorded
            ):
                found.name, found.severity = "likely-leak", "warning"
                found.sign = _sign(measures, process, last) if process else None
            elif seconds < growth_rates.TREND_SECONDS or is_told:
                continue  # The finding on the kill, or on the failure, says what ran out.
            found.is_sampled = recording.kind == "sar"
            found.is_news = seconds >= _NEWS_SECONDS and found.seconds is not None
            found.is_done = bool(process and process.in_job) and job_ending.did_its_work(measures)
            if measures.processes.of_job:
                is_other_cgroup = each.kind == "cgroup" and not job_ending.includes(
                    measures, each.name
                )
                found.is_next_door = is_other_cgroup or bool(process and not process.in_job)
            yield found

    def subject(self) -> Subject | None:
        kind, name = self.growth.kind, self.growth.name
        return None if kind == "process" else Subject(name if kind == "cgroup" else None)

    def words(self) -> Words:
        growth, rate = self.growth, self.growth.bytes_per_second or 0
        subject = {
            "process": f"{growth.name} (pid {growth.pid})",
            "cgroup": f"The memory of {cgroup_name(growth.name, growth.workload)}",
        }.get(growth.kind) or capitalised(bucket_name(growth.name))
        evidence = [
            "Its floor rose all through that time: it is no step, plateau or sawtooth, and no"
            " cache."
        ]
        if self.seconds is None:
            title = f"{subject} grew by {size(growth.grew_bytes)} across {self.polls} snapshots."
            return Words(
                title, evidence, "Put the output of `date` before each snapshot to get a rate."
            )
        title = (
            f"{subject} grew steadily by {size(growth.grew_bytes)} in {duration(self.seconds)}, at"
            f" {pace(rate)}."
        )
        if growth.seconds_until_full and growth.nearest_limit:
            limit, left = _LIMITS[growth.nearest_limit], duration(growth.seconds_until_full)
            title += f" At that rate, {limit} in {left}."
        if self.id == "growth":
            advice = (
                f"So short a time proves no leak. Record for longer: `{remedies.RECORD} --duration"
                " 30m`."
            )
        elif self.is_done:
            advice = (
                "It was still growing when it ended, so no limit is given: a longer run would pass"
                " it. If it gathers data by design, and every run ends there, size it from its"
                " peak."
            )
        elif self.sign:
            advice = "A job that gathers data by design looks the same."
        elif self.is_sampled:
            advice = (
                "This is likely a leak, unless a job gathers data by design. sysstat has no"
                f" processes, so record the host to name it: `{remedies.RECORD} --duration 30m`."
            )
        elif growth.kind == "bucket" and growth.name != "anon":
            advice = "This is likely a leak. See the ledger for what holds that bucket."
        else:
            advice = (
                "This is likely a leak, unless it is a job that gathers data by design. Restart it"
                " before then, and profile its allocations."
            )
        return Words(title, evidence, advice)


def _has_failed(measures: Measures) -> bool:
    """Say whether the job ended badly, and not because somebody had seen enough of it."""
    end = job_ending.end_of(measures)
    was_stopped = job_ending.told_to_stop(measures) or job_ending.timed_out(measures)
    return bool(end and end.exit_status and not was_stopped)


def _sign(measures: Measures, process: Known, poll: int) -> Sign | None:
    """Return the sign of a leak that no limit is near yet. A job that did its work has none."""
    leak = leaks.of(measures, [process], poll, None)
    if leak is None or (process.in_job and job_ending.did_its_work(measures)):
        return None
    sizes = leaks.sizes(measures, [process])
    share = Share.of_process(process.name, process.cgroup, int(sizes[poll]), "likely", process.pid)
    share.holder.in_job = process.in_job
    share.steady_bytes, share.leak = int(sizes[process.first_poll]), leak
    limited = measures.cgroups.limiting(process.cgroup or "/")
    pool = Pool("cgroup" if limited else "host", limited[0] if limited else None, shares=[share])
    return Sign(Event.GREW, None, pool)


def _causes(table: list[Growth]) -> list[Growth]:
    """One cause shows in a process, its cgroup and a bucket. A wider one must be mostly others."""
    steady = [each for each in table if each.shape == "steady"]
    chosen = [
        each
        for each in steady
        if each.kind == "process" or (each.kind == "bucket" and each.name != "anon")
    ]
    for kind in ("cgroup", "bucket"):
        for each in steady:
            if (
                each.kind == kind
                and each not in chosen
                and each.grew_bytes > 2 * sum(c.grew_bytes for c in chosen)
            ):
                chosen.append(each)
    return sorted(chosen, key=lambda each: -each.grew_bytes)
