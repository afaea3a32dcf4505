"""The verdict on each test and each other figure."""

import collections
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hostforensics.compare import sentences
from hostforensics.records.comparison import Change, Comparison, Run, TestChange, Verdict
from hostforensics.records.report import SCHEMA_VERSION, Test
from hostforensics.units import MIB

_ORDER: tuple[Verdict, ...] = ("regressed", "improved", "new", "missing", "unmeasured", "same")
# More of these is no regression.
_SPARE_BUCKETS = ("free", "page_cache", "slab_reclaimable", "swap_cache")
_MOST_GROUPS = 10


class Tolerance(NamedTuple):
    """A change has to pass both. The absolute one covers the sampling error of up to 10 MiB."""

    relative: float = 0.2
    absolute_bytes: int = 12 * MIB

    def verdict(self, baselines: Sequence[int], new: int) -> Verdict:
        """Judge a figure. With several baselines it has to pass their spread as well."""
        middle = statistics.median(baselines)
        margin = max(
            self.absolute_bytes, self.relative * abs(middle), max(baselines) - min(baselines)
        )
        return (
            "same" if abs(new - middle) <= margin else "regressed" if new > middle else "improved"
        )


def compare(baselines: list[Run], new: Run, tolerance: Tolerance) -> Comparison:
    """Return the comparison.

    Tests decide it; without them the job's peak, or else the processes.
    """
    tests = _tests(baselines, new, tolerance)

    def changes(figures: Callable[[Run], dict[str, int | None]]) -> list[Change]:
        old, now = list(map(figures, baselines)), figures(new)
        names = dict.fromkeys(name for each in (now, *old) for name in each)
        return [
            _change(name, [each[name] for each in old if name in each], now, tolerance)
            for name in names
        ]

    job = next(
        iter(
            changes(lambda run: {"the job's peak": run.command.peak_bytes} if run.command else {})
        ),
        None,
    )
    if (
        job
        and new.command
        and new.command.killed_by in ("oom", "signal")
        and job.verdict in ("same", "improved")
    ):
        job.verdict = "unmeasured"
    buckets = changes(
        lambda run: {
            name: count
            for name, count in (run.memory.buckets if run.memory else {}).items()
            if name not in _SPARE_BUCKETS
        }
    )
    groups = changes(
        lambda run: {each.name or "": each.peak_rss_bytes for each in run.processes_by_name}
    )
    groups.sort(key=lambda each: -max(each.peak_bytes or 0, each.baseline_bytes or 0))
    has_tests = any(each.verdict in ("regressed", "improved", "same") for each in tests)
    deciding: list[Change] = [*tests] if has_tests else [job] if job else groups[:_MOST_GROUPS]
    return Comparison(
        SCHEMA_VERSION,
        sentences.headline(baselines, new, tests, deciding),
        any(each.verdict == "regressed" for each in deciding),
        sentences.warnings(baselines, new, tests),
        len(baselines),
        *tolerance,
        tests,
        job,
        [each for each in buckets if each.peak_bytes or each.baseline_bytes],
        groups[:_MOST_GROUPS],
    )


def _median(values: Sequence[int | None]) -> int | None:
    known = [each for each in values if each is not None]
    return int(statistics.median(known)) if known else None


def _change(
    name: str, old: list[int | None], now: dict[str, int | None], tolerance: Tolerance
) -> Change:
    known, value = [each for each in old if each is not None], now.get(name)
    verdict: Verdict = "new" if not old else "missing" if name not in now else "unmeasured"
    return Change(
        name,
        _median(old),
        value,
        tolerance.verdict(known, value) if known and value is not None else verdict,
    )


def _tests(baselines: list[Run], new: Run, tolerance: Tolerance) -> list[TestChange]:
    # The suite is known only where the process was seen, so it is used only to tell twins apart.
    twins = {
        name
        for run in (*baselines, new)
        for name, count in collections.Counter(each.name for each in run.tests).items()
        if count > 1
    }

    def key(test: Test) -> str:
        return f"{test.suite} {test.name}" if test.name in twins and test.suite else test.name

    old = collections.defaultdict(list)
    for test in (test for run in baselines for test in run.tests):
        old[key(test)].append(test)
    now = {key(test): test for test in reversed(new.tests)}
    found = [_test(name, old.get(name, []), now.get(name), tolerance) for name in {**now, **old}]
    return sorted(
        found,
        key=lambda each: (
            _ORDER.index(each.verdict),
            -abs((each.growth_bytes or 0) - (each.baseline_growth_bytes or 0)),
        ),
    )


def _test(name: str, old: list[Test], test: Test | None, tolerance: Tolerance) -> TestChange:
    whole = [each for each in old if not each.peak_is_lower_bound and each.outcome != "skipped"]
    growths = [each.growth_bytes for each in whole if each.growth_bytes is not None]
    change = TestChange(
        name, _median([each.peak_bytes for each in whole]), None, "missing", _median(growths)
    )
    if test is None:
        return change
    change.peak_bytes, change.growth_bytes, change.peak_is_lower_bound = (
        test.peak_bytes,
        test.growth_bytes,
        test.peak_is_lower_bound,
    )
    change.verdict = "unmeasured" if old else "new"
    if growths and test.growth_bytes is not None and test.outcome != "skipped":
        change.verdict = tolerance.verdict(growths, test.growth_bytes)
        # With the same peak, it merely no longer reuses a heap that an earlier test left, or now
        # does.
        moved = abs(test.growth_bytes - (change.baseline_growth_bytes or 0))
        if (
            change.baseline_bytes is not None
            and abs((test.peak_bytes or 0) - change.baseline_bytes) < moved / 4
        ):
            change.verdict = "same"
        if test.peak_is_lower_bound and change.verdict != "regressed":
            change.verdict = "unmeasured"
    return change
