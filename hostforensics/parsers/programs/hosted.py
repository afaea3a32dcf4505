"""Hosted platforms that run a program in a container of a size that the user chose."""

from hostforensics.parsers.printout import COUNT, SIZE, Printout

PRINTOUTS = [
    Printout(
        "ecs-limit",
        "ecs",
        "cgroup",
        ["Container killed due to memory usage"],
        "Amazon ECS reports that the container was killed for its use of memory.",
        "Raise `memory` for the container or the task, in the task definition.",
        is_echo_of_kill=True,
        is_likely=True,
    ),
    Printout(
        "lambda-limit",
        "lambda",
        "cgroup",
        ["Runtime.OutOfMemory"],
        "The Lambda function reached its memory size.",
        "Raise the function's MemorySize.",
        before=[rf"Memory Size: (?P<limit_mib>{COUNT}) MB"],
    ),
    Printout(
        "cloud-run-limit",
        "cloud-run",
        "cgroup",
        [
            (
                "Memory limit of",
                rf"Memory limit of (?P<limit_bytes>{SIZE}) exceeded with (?P<used_bytes>{SIZE})"
                r" used",
            ),
        ],
        "The Cloud Run instance reached its memory limit of {limit}.",
        "Raise it with --memory, or lower the concurrency. Files that it writes count as memory"
        " too.",
        evidence=["It used {used}."],
    ),
    Printout(
        "heroku-quota",
        "heroku",
        "cgroup",
        [("(Memory quota", r"Error R1[45] \(Memory quota (?:vastly )?exceeded")],
        "The Heroku dyno went over its memory quota.",
        "Run fewer workers (WEB_CONCURRENCY), or use a larger dyno.",
    ),
]
