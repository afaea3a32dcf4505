"""How much memory did each test take, and which one was running at the end?"""

import bisect
import collections

from hostforensics.analysis.measures import job_peak
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.gpu import devices
from hostforensics.analysis.measures.gpu.devices import History
from hostforensics.analysis.measures.kills import gather
from hostforensics.records.measured_tests import TestRun
from hostforensics.records.report.job import Test
from hostforensics.records.report.timeline import Span
from hostforensics.records.session import JobStart

_MOST_SPANS = 1500
_SERIOUSNESS = ("skipped", "unknown", "passed", "failed", "running", "killed")


def runs(measures: Measures) -> list[TestRun]:
    """Return each run of a test once. Of a long one's several records, the last holds."""
    return list({each.id: each for each in measures.recording.all(TestRun)}.values())


@cached
def table(measures: Measures) -> list[Test]:
    """Return the tests, those that grew the most first. One that ran twice counts once."""
    times, on_gpus = _job_on_gpus(measures, devices.histories(measures))
    victims = {case.logged.pid: case.victim_bytes for case in gather.cases(measures) if case.in_job}
    start, peak = measures.recording.last(JobStart), job_peak.of(measures)
    job_bytes = peak.bytes if start and not (start.is_attached or peak.at_least) else None
    found: dict[tuple[str | None, str], Test] = {}
    for run in runs(measures):
        test = Test(
            run.name,
            run.peak_bytes,
            None,
            run.outcome,
            run.runner,
            run.suite,
            run.t,
            run.seconds,
            run.start_bytes,
            unmeasured=run.unmeasured,
        )
        test.peak_is_lower_bound = run.outcome in ("killed", "running")
        if run.peak_bytes is not None and run.start_bytes is not None:
            test.peak_bytes = (
                max(run.peak_bytes, victims.get(run.pid) or 0)
                if test.peak_is_lower_bound
                else run.peak_bytes
            )
            test.growth_bytes = test.peak_bytes - run.start_bytes
            if job_bytes and test.peak_bytes > job_bytes:
                # Release 0.1.0 counted a page for each of the test's processes that mapped it.
                test.peak_bytes, test.start_bytes = job_bytes, min(run.start_bytes, job_bytes)
                test.growth_bytes = job_bytes - test.start_bytes
            test.left_bytes = (
                None
                if run.end_bytes is None or run.runner == "nextest"
                else run.end_bytes - run.start_bytes
            )
            first = bisect.bisect_left(times, run.t)
            stop = bisect.bisect_right(times, run.t + (run.seconds or 0))
            test.gpu_peak_bytes = max(on_gpus[first:stop], default=None) or None
        if other := found.get((run.suite, run.name)):
            outcome = max(test.outcome, other.outcome, key=_SERIOUSNESS.index)
            test = max(other, test, key=_rank)
            test.outcome = outcome
        found[run.suite, run.name] = test
    return sorted(found.values(), key=_rank, reverse=True)


def _rank(test: Test) -> tuple[bool, int]:
    return test.growth_bytes is not None, test.growth_bytes or 0


def _job_on_gpus(measures: Measures, gpus: list[History]) -> tuple[list[float], list[int]]:
    held: collections.Counter[int] = collections.Counter()
    pids = {each.pid for each in measures.recording.all(TestRun)}
    for history in gpus if pids else []:
        for poll, device in history.samples:
            users = (
                (user, devices.process_of(measures, user, poll)) for user in device.processes or []
            )
            held[poll] += sum(
                user.bytes or 0
                for user, process in users
                if process and (process.in_job or process.pid in pids)
            )
    polls = sorted(held)
    return [float(measures.recording.t[poll]) for poll in polls], [held[poll] for poll in polls]


def spans(tests: list[Test]) -> list[Span]:
    """Return the tests for the timeline. Of very many, the cut-off, largest and longest stay."""
    timed = [each for each in tests if each.duration_seconds and each.start_seconds is not None]
    longest = sorted(timed, key=lambda each: -(each.duration_seconds or 0))
    chosen = {
        id(each): each
        for each in (
            *(t for t in timed if t.peak_is_lower_bound),
            *timed[: _MOST_SPANS // 2],
            *longest[: _MOST_SPANS // 2],
        )
    }
    found = [
        Span(
            each.name,
            start,
            round(start + (each.duration_seconds or 0), 4),
            each.outcome,
            each.peak_bytes,
        )
        for each in chosen.values()
        for start in [each.start_seconds or 0]
    ]
    return sorted(found, key=lambda span: span.start_seconds)
