"""Hosted platforms that run a program in a container of a size that the user chose."""

from hostforensics.parsers.printout import COUNT, GAP, SIZE, Printout

_LAMBDA_SIZE = rf"Memory Size: (?P<limit_mib>{COUNT}) MB"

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
        before=[_LAMBDA_SIZE],
    ),
    Printout(
        "lambda-killed",
        "lambda",
        "cgroup",
        # Local emulators print the size as the use after any run, so that alone shows nothing.
        [
            (
                "error: signal: killed",
                rf"Runtime exited with error: signal: killed{GAP}{_LAMBDA_SIZE} ?"
                r"Max Memory Used: (?P=limit_mib) MB",
            )
        ],
        "The Lambda function was killed with all of its {limit} in use.",
        "Raise the function's MemorySize.",
        evidence=[],
        is_likely=True,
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
        "bitbucket-limit",
        "bitbucket",
        "cgroup",
        [("' exceeded memory limit", r"Container '[\w-]{1,64}' exceeded memory limit")],
        "A container of the Bitbucket pipeline reached its memory limit.",
        "Give the step a larger `size`, or change `memory` for its services, whose share comes out"
        " of the build's.",
        is_echo_of_kill=True,
    ),
    Printout(
        "vercel-limit",
        "vercel",
        "cgroup",
        ['("OOM") event was detected'],
        "Vercel reports that the build filled the memory of its container.",
        "Run fewer workers at once, or use a larger build machine. A larger heap for Node hastens"
        " such a kill.",
        is_likely=True,
        is_fixed=True,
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
