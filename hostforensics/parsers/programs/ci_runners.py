"""GitHub's and GitLab's runners. None of their messages proves that memory ran out."""

from hostforensics.parsers.printout import Printout

PRINTOUTS = [
    Printout(
        "runner-lost",
        "github-actions",
        "killed",
        [
            ("lost communication with", r"runner[^\n]{0,200} lost communication with the server"),
            "runner has received a shutdown signal",
        ],
        "The CI runner stopped in the middle of the job.",
        "If it dies in the same step each time, run fewer jobs in parallel there. On your own"
        " runner, set OOMPolicy=continue in its unit, or one kill in any step stops the whole"
        " runner.",
        evidence=["A reclaimed machine or a network fault looks the same as a shortage of memory."],
    ),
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
