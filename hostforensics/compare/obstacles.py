"""What keeps two runs from being compared. Without a regression, that is no pass either."""

from hostforensics.privacy.pseudonyms import is_pseudonym
from hostforensics.records.comparison import Change, Obstacle, Run, TestChange
from hostforensics.records.signals import STATUS_BASE


def was_compared(change: Change) -> bool:
    """Say whether both sides had a figure that decides."""
    return change.verdict in ("regressed", "improved", "same")


def ran_to_its_end(run: Run) -> bool:
    """Say whether a run did all its work. A suite that only reports failed tests has."""
    command, is_cut_off = run.command, any(each.peak_is_lower_bound for each in run.tests)
    if command is None or not (command.arguments or command.killed_by or command.exit_status):
        return not is_cut_off  # It is a host, a cgroup or a running process, which has no end.
    if command.exit_status is None or command.killed_by not in ("none", None):
        return False
    has_failed_test = any(each.outcome == "failed" for each in run.tests)
    is_reported = has_failed_test and command.exit_status < STATUS_BASE and not is_cut_off
    return command.exit_status == 0 or is_reported


def have_other_pseudonyms(baselines: list[Run], new: Run) -> bool:
    """Say whether `--private` was on one side only, or had another salt on each."""

    def names(run: Run) -> set[str]:
        found = [each.name for each in run.tests]
        return {*found, *(each.name or "" for each in run.processes_by_name)}

    old, now = set[str]().union(*map(names, baselines)), names(new)
    return bool(old and now and any(map(is_pseudonym, old | now))) and not any(
        map(is_pseudonym, old & now)
    )


def find(
    baselines: list[Run],
    new: Run,
    tests: list[TestChange],
    job: Change | None,
    deciding: list[Change],
) -> Obstacle | None:
    """Return the first obstacle. `deciding` are the figures that a pass would rest on."""
    verdicts = {each.verdict for each in tests}
    has_failed = bool(new.command and new.command.exit_status)
    if not ran_to_its_end(new) or (has_failed and "missing" in verdicts):
        return "new-run-unfinished"
    is_job_unmeasured = job is not None and job.verdict == "unmeasured"
    if not any(map(ran_to_its_end, baselines)) and ("new" in verdicts or is_job_unmeasured):
        return "baseline-unfinished"
    old_tests = [test for run in baselines for test in run.tests]
    if old_tests and not new.tests:
        return "no-tests"
    if have_other_pseudonyms(baselines, new) and (old_tests or job is None):
        return "other-pseudonyms"
    if old_tests and verdicts <= {"new", "missing"}:
        return "other-tests"
    if any(each.growth_bytes is not None for each in old_tests) and not any(
        each.growth_bytes is not None or each.unmeasured == "too-short" for each in new.tests
    ):
        return "tests-unmeasured"
    if job and is_job_unmeasured and (job.baseline_bytes or job.peak_bytes):
        is_baseline_short = job.baseline_is_lower_bound or not job.baseline_bytes
        is_new_whole = job.peak_bytes and not job.peak_is_lower_bound
        return "baseline-unmeasured" if is_baseline_short and is_new_whole else "job-unmeasured"
    if not any(map(was_compared, deciding)):
        return "job-unmeasured" if is_job_unmeasured else "nothing-in-common"
    return None


def count_differently(runs: list[Run]) -> bool:
    """Say whether some of the jobs' peaks are from RSS, as release 0.1.0's are, and some not."""
    peaked = (run for run in runs if run.command and run.command.peak_bytes)
    return len({run.sizing is None or run.sizing.kernel_bytes is None for run in peaked}) > 1
