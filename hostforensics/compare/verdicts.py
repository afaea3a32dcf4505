"""The verdict on each test and each other figure."""

import collections
import statistics
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from hostforensics.analysis.measures.buckets import RECLAIMABLE
from hostforensics.compare import comparison_sentences, host_sentences, hosts, matching, obstacles
from hostforensics.compare.tolerance import Tolerance
from hostforensics.records.comparison import Change, Comparison, Run, TestChange, Verdict
from hostforensics.records.report import SCHEMA_VERSION
from hostforensics.records.report.job import Test
from hostforensics.util.units import GIB

_ORDER: tuple[Verdict, ...] = ("regressed", "improved", "new", "missing", "unmeasured", "same")
_MOST_GROUPS = 10
# A test that was too quick to measure took under this time, or the time that its runner states. It
# can have grown by no more than a process can fault in meanwhile.
_QUICK_SECONDS, _FASTEST_BYTES_PER_SECOND = 0.01, 4 * GIB


def compare(baselines: list[Run], new: Run, tolerance: Tolerance) -> Comparison:
    """Return the comparison.

    The tests and the job's peak decide it; without either, the processes.
    """
    tests = _tests(baselines, new, tolerance)

    def changes(figures: Callable[[Run], Mapping[str, int | None]]) -> list[Change]:
        old, now = list(map(figures, baselines)), figures(new)
        names = dict.fromkeys(name for each in (now, *old) for name in each)
        return [
            _change(name, [each[name] for each in old if name in each], now, tolerance)
            for name in names
        ]

    job = _job(baselines, new, tolerance)
    buckets = changes(
        lambda run: {
            name: count
            for name, count in (run.memory.buckets if run.memory else {}).items()
            if name not in RECLAIMABLE
        }
    )
    groups = changes(hosts.groups)
    has_names = not obstacles.have_other_pseudonyms(baselines, new)
    for group in groups:
        lacking = {"new": baselines, "missing": [new]}.get(group.verdict, [])
        if lacking and not (has_names and all(map(hosts.lists_every_program, lacking))):
            group.verdict = "unmeasured"
    groups.sort(key=lambda each: -max(each.peak_bytes or 0, each.baseline_bytes or 0))
    has_tests = any(map(obstacles.was_compared, tests))
    deciding: list[Change] = [*(tests if has_tests else []), *([job] if job else [])]
    if has_names and not deciding:
        deciding = groups[:_MOST_GROUPS]
    regressed = any(each.verdict == "regressed" for each in deciding)
    obstacle = None if regressed else obstacles.find(baselines, new, tests, job, deciding)
    facts, held = hosts.facts(baselines, new), None
    has_two_jobs = job and job.verdict not in ("new", "missing")
    if not (has_two_jobs or tests) and new.memory and any(run.memory for run in baselines):
        held = hosts.holdings(baselines, new, tolerance.absolute_bytes, has_names)
        headline = host_sentences.headline(facts, held, deciding, tolerance.absolute_bytes)
        warnings = host_sentences.warnings([*baselines, new], facts, held)
    else:
        why = obstacle and comparison_sentences.obstacle(obstacle, baselines, new, job)
        headline = comparison_sentences.headline(new, tests, deciding, why)
        warnings = comparison_sentences.warnings(baselines, new, tests, job, obstacle)
    return Comparison(
        SCHEMA_VERSION,
        headline,
        regressed,
        warnings,
        len(baselines),
        *tolerance,
        tests,
        job,
        [each for each in buckets if each.peak_bytes or each.baseline_bytes],
        groups[:_MOST_GROUPS],
        obstacle,
        facts,
        held,
    )


def exit_status(found: Comparison) -> int:
    """Return 1 for a regression, 2 for runs that cannot be compared, and 0 for a pass."""
    return 1 if found.regressed else 2 if found.obstacle else 0


def _job(baselines: list[Run], new: Run, tolerance: Tolerance) -> Change | None:
    """A difference counts only if it stands whatever either side may have missed."""
    # The low peak of a run that crashed would widen the spread, and so excuse a regression.
    baselines = list(filter(obstacles.ran_to_its_end, baselines)) or baselines
    if obstacles.count_differently([*baselines, new]):
        baselines, new = list(map(_counted_as_rss, baselines)), _counted_as_rss(new)
    name, old = "the job's peak", [run.command.peak_bytes for run in baselines if run.command]
    if not (old or new.command):
        return None
    now = {name: new.command.peak_bytes} if new.command else {}
    job = _change(name, old, now, tolerance)
    bounds = [each for each in map(_bounds, baselines) if each]
    job.baseline_is_lower_bound = any(least != most for least, most in bounds)
    if not (found := _bounds(new)):
        return job
    least, most = found
    job.peak_is_lower_bound = least != most
    if job.verdict == "regressed" and job.baseline_is_lower_bound:
        # A baseline with no upper bound says nothing against the others, unless it is higher.
        highest = [most for _, most in bounds if most is not None]
        highest += [
            each for each, most in bounds if most is None and highest and each > max(highest)
        ]
        if not highest or tolerance.verdict(highest, least) != "regressed":
            job.verdict = "unmeasured"
    elif job.verdict in ("same", "improved"):
        at_worst = tolerance.verdict([each for each, _ in bounds], most) if most else "regressed"
        job.verdict = "unmeasured" if at_worst == "regressed" else at_worst
    return job


def _counted_as_rss(run: Run) -> Run:
    """Return a run whose peak has its mapped files and not its kernel memory."""
    command, sizing = run.command, run.sizing
    if not (command and command.peak_bytes and sizing and sizing.kernel_bytes is not None):
        return run
    more = (sizing.mapped_bytes or 0) - sizing.kernel_bytes
    return replace(
        run,
        command=replace(command, peak_bytes=command.peak_bytes + more),
        sizing=replace(sizing, most_bytes=sizing.most_bytes and sizing.most_bytes + more),
    )


def _bounds(run: Run) -> tuple[int, int | None] | None:
    """Return the least and the most that a job's peak can have been."""
    peak = run.command.peak_bytes if run.command else None
    if peak is None:
        return None
    if not obstacles.ran_to_its_end(run):
        return peak, None
    return peak, run.sizing.most_bytes if run.sizing and run.sizing.at_least else peak


def _median(values: Sequence[int | None]) -> int | None:
    known = [each for each in values if each is not None]
    return int(statistics.median(known)) if known else None


def _change(
    name: str, old: list[int | None], now: Mapping[str, int | None], tolerance: Tolerance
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
    earlier = [matching.renamed(run.tests, new.tests, tolerance) for run in baselines]
    # The suite is known only where the process was seen, so it is used only to tell twins apart.
    twins = {
        name
        for tests in (*earlier, new.tests)
        for name, count in collections.Counter(each.name for each in tests).items()
        if count > 1
    }

    def key(test: Test) -> str:
        return f"{test.suite} {test.name}" if test.name in twins and test.suite else test.name

    old = collections.defaultdict(list)
    for test in (test for tests in earlier for test in tests):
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
    change = TestChange(name, _median([each.peak_bytes for each in whole]), None, "missing")
    change.baseline_growth_bytes = _median(growths)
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
        # A test that reuses the heap of an earlier one seems to grow less. If its growth has moved
        # but its peak has not, only that reuse has changed.
        moved = abs(test.growth_bytes - (change.baseline_growth_bytes or 0))
        if (
            change.baseline_bytes is not None
            and abs((test.peak_bytes or 0) - change.baseline_bytes) < moved / 4
        ):
            change.verdict = "same"
        if test.peak_is_lower_bound and change.verdict != "regressed":
            change.verdict = "unmeasured"
    elif whole and test.growth_bytes and all(each.unmeasured == "too-short" for each in whole):
        longest = max(max(each.duration_seconds or 0 for each in whole), _QUICK_SECONDS)
        if (
            tolerance.verdict([int(longest * _FASTEST_BYTES_PER_SECOND)], test.growth_bytes)
            == "regressed"
        ):
            change.verdict = "regressed"
    return change
