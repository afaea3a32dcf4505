"""A comparison's headline, and the reasons to distrust it."""

import collections
import re
from collections.abc import Callable

from hostforensics.analysis.wording import kill_sentences
from hostforensics.analysis.wording.terms import lines_at_most
from hostforensics.records.comparison import Change, Run, TestChange
from hostforensics.records.report.kills import Kill
from hostforensics.util.units import MIB, plural, size

_THREADS = re.compile(
    r"(?<!\S)(?:--test-threads|--jobs|--numprocesses|-parallel|-cpu|-[jnp]"
    r"|RUST_TEST_THREADS|GOMAXPROCS|OMP_NUM_THREADS)[ =]?(\d+|auto|num-cpus)\b"
)
_NOTABLE_BYTES = 64 * MIB


def headline(
    baselines: list[Run], new: Run, tests: list[TestChange], deciding: list[Change]
) -> str:
    """Return the answer in a sentence or two."""
    kill = next((each for each in new.kills if each.victim.in_job), None)
    cut_off = [each for each in tests if each.peak_is_lower_bound]
    if cut_off:
        more = sum(each.verdict == "regressed" for each in tests if each is not cut_off[0])
        return _killed(cut_off, kill) + (
            f" {plural(more, 'other test')} regressed." if more else ""
        )
    lead = f"{kill.summary} " if kill else ""
    of_tests = [each for each in deciding if isinstance(each, TestChange)]
    worse = [each for each in of_tests if each.verdict == "regressed"]
    others = [each for each in deciding if not isinstance(each, TestChange)]
    other = next((each for each in others if each.verdict == "regressed"), None)
    if worse:
        before = worse[0].baseline_growth_bytes
        against = (
            f"against {size(before)}" if before is not None else "and was too quick to measure"
        )
        return (
            f"{lead}{plural(len(worse), 'test')} regressed: {worse[0].name} grew by"
            f" {size(worse[0].growth_bytes)}, {against} in the baseline."
        )
    if other:
        cause = (
            " No single test grew more than before, so look at what is loaded before the tests, and"
            " at what each leaves behind."
        )
        return f"{lead}Memory regressed: {_went(other)}.{cause if of_tests else ''}"
    if of_tests:
        counts = collections.Counter(each.verdict for each in of_tests).most_common()
        tally = ", ".join(f"{count:,} {verdict}" for verdict, count in counts)
        return f"{lead}No test regressed: {tally}."
    if any(each.verdict in ("same", "improved") for each in others):
        return f"{lead}No regression: {_went(others[0])}."
    if others and others[0].baseline_bytes and others[0].peak_bytes:
        return f"{lead}No regression can be shown: {_went(others[0])}."
    return f"{lead}Nothing could be compared: no figure was measured in both runs."


def _went(change: Change) -> str:
    before, now = (
        "at least " if is_bound else ""
        for is_bound in (change.baseline_is_lower_bound, change.peak_is_lower_bound)
    )
    return (
        f"{change.name} went from {before}{size(change.baseline_bytes)} to"
        f" {now}{size(change.peak_bytes)}"
    )


def _killed(cut_off: list[TestChange], kill: Kill | None) -> str:
    test = cut_off[0]
    growth, baseline = test.growth_bytes, test.baseline_growth_bytes
    if growth is None or baseline is None:
        lack = "was not measured" if growth is None else "has no baseline"
        return f"The test {test.name} was running when the job ended, but it {lack}." + (
            f" {kill.summary}" if kill else ""
        )
    if test.verdict == "regressed":
        return (
            f"The test {test.name} itself grew: it had taken at least {size(growth)} when it was"
            f" killed, {size(growth - baseline)} more than its baseline of {size(baseline)}."
        )
    within = (
        f"The test {test.name} was within its baseline when it was killed (it had grown by"
        f" {size(growth)}, against {size(baseline)})"
    )
    if kill is None:
        return f"{within}; no OOM kill was recorded."
    if kill.holder is None:
        return f"{within}; who held the memory is not known."
    if kill.holder.in_job is False:
        return (
            f"{within}, and a neighbour took the memory: {kill_sentences.held(kill, kill.holder)}."
        )
    inherited = (test.peak_bytes or 0) - growth - ((test.baseline_bytes or 0) - baseline)
    if inherited > _NOTABLE_BYTES:
        return f"{within}, but earlier tests had left {size(inherited)} more behind."
    held = kill_sentences.held(kill, kill.holder)
    return f"{within}; it died {kill_sentences.shortage(kill)}, and {held}."


def _threads(run: Run) -> str | None:
    if not (run.command and run.command.arguments):
        return None
    return " ".join(_THREADS.findall(" ".join(run.command.arguments))) or "the default"


def _overlap(run: Run) -> str | None:
    overlapped = sum(each.unmeasured == "overlapped" for each in run.tests)
    return ("several at a time" if overlapped else "one at a time") if run.tests else None


_TRAITS: dict[str, Callable[[Run], object]] = {
    "the thread count": _threads,
    "how tests share a process": _overlap,
    "the number of CPUs": lambda run: run.source and run.source.cpus,
    "the page size": lambda run: run.source and run.source.page_size,
    "the test runner": lambda run: ", ".join(sorted({each.runner or "?" for each in run.tests})),
}


def warnings(
    baselines: list[Run], new: Run, tests: list[TestChange], job: Change | None
) -> list[str]:
    """Return the ways in which the runs are not comparable."""
    found = []
    for name, trait in _TRAITS.items():
        old, now = [each for each in map(trait, baselines) if each], trait(new)
        if now and (other := next((each for each in old if each != now), None)):
            found.append(
                f"The runs may not be comparable: {name} was {other} in a baseline, and is {now}"
                " now."
            )
    if any(run.command and run.command.killed_by not in ("none", None) for run in baselines):
        found.append("A baseline was itself killed, so its peak is only a lower bound.")
    elif job and job.baseline_is_lower_bound and job.verdict == "unmeasured":
        found.append("A baseline may have missed a higher peak. Record it again, or give several.")
    if (
        job
        and job.verdict == "regressed"
        and new.sizing
        and not all(run.sizing for run in baselines)
    ):
        found.append(
            "A baseline is from a release that could miss a short peak. If this job has such,"
            " record the baseline again."
        )
    if bool(new.tests) != any(run.tests for run in baselines):
        found.append("Only one side has tests. Record both with --tests.")
    unseen = [
        each
        for each in tests
        if each.verdict == "unmeasured"
        and each.baseline_growth_bytes is None
        and (each.growth_bytes or 0) > _NOTABLE_BYTES
    ]
    grown = (
        f"{each.name} grew by {size(each.growth_bytes)}, and was not measured in the baseline."
        for each in unseen
    )
    return found + lines_at_most(grown, 5)
