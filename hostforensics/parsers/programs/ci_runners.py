"""GitHub's and GitLab's runners. None of their messages proves that memory ran out."""

from hostforensics.parsers.printout import Printout

# The units that the runners install for themselves.
RUNNER_UNIT = r"(?:actions\.runner\.[^/]{1,240}|gitlab-runner)\.service"


def _runner_gone(kind: str, wording: str | tuple[str, str]) -> Printout:
    return Printout(
        kind,
        "github-actions",
        "killed",
        [wording],
        "The CI runner stopped in the middle of the job.",
        "If it dies in the same step each time, run fewer jobs in parallel there. On your own"
        " runner, set OOMPolicy=continue in its unit, or one kill in any step stops the whole"
        " runner.",
        evidence=["A reclaimed machine or a network fault looks the same as a shortage of memory."],
    )


PRINTOUTS = [
    _runner_gone(
        "runner-lost",
        ("lost communication with", r"runner[^\n]{0,200} lost communication with the server"),
    ),
    _runner_gone("runner-shutdown", "runner has received a shutdown signal"),
    Printout(
        "ci-deadline",
        "ci",
        "not-memory",
        [
            ("has timed out after", r"The action (?:'[^\n]{0,200}' )?has timed out after"),
            "has exceeded the maximum execution time",
            "Job failed: execution took longer than",
        ],
        "The CI service stopped the job at its time limit.",
        "Raise timeout-minutes (`timeout` in GitLab), or find what hung.",
        is_likely=True,
    ),
]
