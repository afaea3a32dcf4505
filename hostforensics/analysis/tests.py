"""How much memory did each test take, and which one was running at the end?"""

import bisect
import collections
import os

from hostforensics.analysis.context import Context
from hostforensics.analysis.gpu import devices
from hostforensics.analysis.gpu.devices import History
from hostforensics.analysis.words import listing
from hostforensics.records.report import Kill, Span, Test
from hostforensics.records.session import JobStart
from hostforensics.records.tests import TestRun
from hostforensics.units import plural, size

_MOST_SPANS = 1500
_SERIOUSNESS = ("skipped", "unknown", "passed", "failed", "running", "killed")
_FOR_NAMES = {
    "pytest": "Run pytest with -v, and without -q.",
    "cargo": "Run cargo test without -q, and with `-- --test-threads 1`.",
    "go": "Run go test with -json or -v, and with -count=1.",
}
_FOR_SERIAL = {
    "libtest": "Add `-- --test-threads 1`, or use cargo nextest.",
    "pytest": "Run pytest without -n.",
    "go": "Run go test with -parallel 1.",
}


def table(context: Context, kills: list[Kill], gpus: list[History]) -> list[Test]:
    """Return the tests, those that grew the most first. One that ran twice counts once."""
    runs = {each.id: each for each in context.recording.all(TestRun)}.values()
    _note_missing(context, list(runs))
    times, on_gpus = _job_on_gpus(context, gpus)
    victims = {kill.victim.pid: kill.victim.rss_bytes for kill in kills if kill.victim.in_job}
    found: dict[tuple[str | None, str], Test] = {}
    for run in runs:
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
            test.left_bytes = (
                None
                if run.end_bytes is None or run.runner == "nextest"
                else run.end_bytes - run.start_bytes
            )
            during = on_gpus[
                bisect.bisect_left(times, run.t) : bisect.bisect_right(
                    times, run.t + (run.seconds or 0)
                )
            ]
            test.gpu_peak_bytes = max(during, default=None) or None
        if other := found.get((run.suite, run.name)):
            outcome = max(test.outcome, other.outcome, key=_SERIOUSNESS.index)
            test = max(other, test, key=_rank)
            test.outcome = outcome
        found[run.suite, run.name] = test
    return sorted(found.values(), key=_rank, reverse=True)


def _rank(test: Test) -> tuple[bool, int]:
    return test.growth_bytes is not None, test.growth_bytes or 0


def _job_on_gpus(context: Context, gpus: list[History]) -> tuple[list[float], list[int]]:
    held: collections.Counter[int] = collections.Counter()
    pids = {each.pid for each in context.recording.all(TestRun)}
    for history in gpus if pids else []:
        for poll, device in history.samples:
            users = (
                (user, devices.process_of(context, user, poll)) for user in device.processes or []
            )
            held[poll] += sum(
                user.bytes or 0
                for user, process in users
                if process and (process.in_job or process.pid in pids)
            )
    return [float(context.recording.t[poll]) for poll in sorted(held)], [
        held[poll] for poll in sorted(held)
    ]


def _note_missing(context: Context, runs: list[TestRun]) -> None:
    recording = context.recording
    if recording.host and recording.host.follows_tests and not runs:
        start = recording.last(JobStart)
        words = {
            os.path.basename(word)
            for each in (start.command if start else [])
            for word in each.split()
        }
        words.update(each.name for each in context.processes.of_job)
        hints = [text for name, text in _FOR_NAMES.items() if name in words] or [
            *_FOR_NAMES.values(),
            "For any other runner, give --test-start and --test-end.",
        ]
        context.miss("memory per test", "the runner printed no test names", " ".join(hints))
    counts = collections.Counter((run.unmeasured, run.runner) for run in runs)
    for (why, runner), count in counts.items():
        what = f"the memory of {plural(count, f'{runner} test')}"
        if why == "overlapped":
            context.miss(what, "they overlapped in one process", _FOR_SERIAL.get(runner))
        elif why == "no-process":
            remedy = (
                "Run go test with -json or -p 1, and with -count=1."
                if runner == "go"
                else "Keep buffers out of the pipe; for a container, give --job-cgroup."
            )
            context.miss(what, "the output came late, or their process was not found", remedy)
        elif why == "too-short":
            context.miss(f"{what} of under 10 ms", "they were too short to measure")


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


def cut_off(tests: list[Test]) -> str | None:
    """Return a sentence on the tests that never finished."""
    running = [each for each in tests if each.peak_is_lower_bound]
    if len(running) > 1:
        return (
            "The tests"
            f" {listing([each.name for each in running[:4]] + ['others'] * (len(running) > 4))}"
            " were running."
        )
    if running:
        growth = running[0].growth_bytes
        return f"The test {running[0].name} was running" + (
            f", and had grown by at least {size(growth)}." if growth is not None else "."
        )
    return None
