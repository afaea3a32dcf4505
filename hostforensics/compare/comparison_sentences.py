"""A comparison's headline, and the reasons to distrust it."""

import collections
import re
from collections.abc import Callable

from hostforensics.analysis.wording import kill_sentences
from hostforensics.analysis.wording.terms import lines_at_most
from hostforensics.compare import obstacles
from hostforensics.privacy.harmless import MASK
from hostforensics.privacy.pseudonyms import SALT_VARIABLE
from hostforensics.records.comparison import Change, Obstacle, Run, TestChange
from hostforensics.records.report.kills import Kill
from hostforensics.util.units import MIB, plural, size

_THREADS = re.compile(
    r"(?<!\S)(?:--test-threads|--jobs|--numprocesses|-parallel|-cpu|-[jnp]"
    r"|RUST_TEST_THREADS|GOMAXPROCS|OMP_NUM_THREADS)[ =]?(\d+|auto|num-cpus)\b"
)
_NOTABLE_BYTES = 64 * MIB
_SEE = "`hostforensics report` on that run says"
PSEUDONYMS = (
    "their pseudonyms cannot be matched. Record both with --private and the same secret in"
    f" {SALT_VARIABLE}, or both without --private"
)
_OBSTACLES: dict[Obstacle, str] = {
    "new-run-unfinished": "the new run {new}. Record a run that gets to its end.",
    "baseline-unfinished": "the baseline {baseline}. Record it again.",
    "no-tests": (
        "the baseline has tests, and the new run has none. It needs --tests, and a runner that"
        " prints each test's name, such as `pytest -v`."
    ),
    "other-pseudonyms": f"{PSEUDONYMS}.",
    "other-tests": "they have no test in common. Record a baseline of this suite.",
    "tests-unmeasured": f"none of the new run's tests was measured. {_SEE} why.",
    "baseline-unmeasured": (
        "the baseline's peak is not known well enough{went}. Record it again, or give several."
    ),
    "job-unmeasured": (
        "the new run's peak is not known well enough{went}. Record it again. If its work runs in a"
        " container, name that with --job-cgroup."
    ),
    "nothing-in-common": (
        "no figure was measured in both. Record both in the same way, such as with"
        " `collect -- COMMAND`."
    ),
}


def obstacle(kind: Obstacle, baselines: list[Run], new: Run, job: Change | None) -> str:
    """Return why the runs cannot be compared, and the way out."""
    went = f" ({_went(job)})" if job and job.baseline_bytes and job.peak_bytes else ""
    why = _OBSTACLES[kind].format(
        new=_ending(new, baselines), baseline=_ending(baselines[0], [new]), went=went
    )
    return f"The runs cannot be compared: {why}"


def _ending(run: Run, others: list[Run]) -> str:
    command, expected = run.command, max(len(each.tests) for each in others)
    ending = "was not recorded to its end"
    if command and command.killed_by not in ("none", None):
        ending = (
            f"was killed (status {command.exit_status})" if command.exit_status else "was ended"
        )
    elif command and command.exit_status:
        ending = f"failed with status {command.exit_status}"
    if len(run.tests) >= expected:
        return ending
    count = f"after {len(run.tests):,} of {plural(expected, 'test')}"
    return f"{ending} {count if run.tests else 'before any test'}"


def headline(new: Run, tests: list[TestChange], deciding: list[Change], why: str | None) -> str:
    """Return the answer in a sentence or two. `why` says why the runs cannot be compared."""
    kill = next((each for each in new.kills if each.victim.in_job), None)
    cut_off = [each for each in tests if each.peak_is_lower_bound]
    if cut_off:
        more = sum(each.verdict == "regressed" for each in tests if each is not cut_off[0])
        rest = f"{plural(more, 'other test')} regressed." if more else why
        return " ".join(filter(None, (_killed(cut_off, kill), rest)))
    lead = f"{kill.summary} " if kill else ""
    if why:
        return lead + why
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
    return f"{lead}No regression: {_went(next(filter(obstacles.was_compared, others)))}."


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
    baselines: list[Run],
    new: Run,
    tests: list[TestChange],
    job: Change | None,
    obstacle: Obstacle | None,
) -> list[str]:
    """Return the reasons to distrust a comparison, beside its obstacle."""
    found = []
    for name, trait in _TRAITS.items():
        old, now = [each for each in map(trait, baselines) if each], trait(new)
        if now and (other := next((each for each in old if each != now), None)):
            found.append(
                f"The runs may not be comparable: {name} was {other} in a baseline, and is {now}"
                " now."
            )
    if not (obstacle or all(map(obstacles.ran_to_its_end, baselines))):
        found.append("A baseline did not run to its end, so its peak is only a lower bound.")
    if not obstacle and obstacles.have_other_pseudonyms(baselines, new):
        found.append(f"Only the job's peak was compared, since {PSEUDONYMS}.")
    if any(MASK in each.name and each.verdict == "regressed" for each in tests):
        found.append(
            "Tests whose parameters are masked are told apart by their order. Give them plain ids,"
            " such as `small` and `large`."
        )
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
    if obstacles.count_differently([*baselines, new]):
        found.append(
            "One run's peak is from RSS, so the jobs' peaks are compared with their mapped files"
            " and without kernel memory. Record the baseline again."
        )
    if new.tests and not (obstacle or any(run.tests for run in baselines)):
        found.append("The baseline has no tests. Record it again with --tests.")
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
