"""Slurm, which runs each job in a cgroup with the memory that the job asked for."""

from hostforensics.parsers.printout import SIZE, Printout

_ASKED_FOR = r"--mem[=\s](?P<limit_mib>\d{1,9}[KMGTkmgt]?)[Bb]?\b"

PRINTOUTS = [
    Printout(
        "slurm-oom",
        "slurm",
        "cgroup",
        [
            ("oom_kill event", r"Detected \d+ oom_kill events?"),
            ("oom-kill event", r"Detected \d+ oom-kill event"),
            ("Out Of Memory", r"tasks? [\d,-]+: Out Of Memory"),
            (
                "OUT_OF_ME",
                r"(?<![\w.])OUT_OF_ME(?:\+|MORY(?: \(exit code| ?\|? ?0:125|,? (?:Reason|Exit)))",
            ),
            ("OUT_OF_MEMORY", r"(?:State[:=] ?|\|)OUT_OF_MEMORY"),
            (
                "exceeded memory limit",
                r"(?:Job|Step|StepId=)\s?[\d.a-z]+ exceeded memory limit \(\d+ ?> ?\d+\)",
            ),
            # With "at some point" it is only a warning, which the page cache alone can cause.
            (
                "job memory limit|step memory limit",
                r"Exceeded (?:job|step) memory limit(?! at some)",
            ),
        ],
        "The Slurm job was killed for memory, most likely at the limit that it had asked for.",
        "Ask for more with --mem or --mem-per-cpu; a larger node alone does not help. `sacct -j JOB"
        " -o JobID,State,ReqMem,MaxRSS` shows the request and the use, but samples can miss a"
        " peak.",
        before=[_ASKED_FOR],
        after=[rf"Memory Efficiency: [\d.]+% of (?P<limit_bytes>{SIZE})", _ASKED_FOR],
        is_likely=True,
        is_echo_of_kill=True,
    ),
    Printout(
        "slurm-deadline",
        "slurm",
        "not-memory",
        [
            ("DUE TO TIME LIMIT", r"CANCELLED AT \S+ DUE TO TIME LIMIT"),
            ("State: TIMEOUT", r"State: TIMEOUT \("),
        ],
        "Slurm ended the job at its time limit.",
        "Ask for longer with --time.",
    ),
    Printout(
        "slurm-preempted",
        "slurm",
        "not-memory",
        [("DUE TO ", r"CANCELLED AT \S+ DUE TO (?:PREEMPTION|JOB REQUEUE)")],
        "Slurm preempted or requeued the job.",
        "Save checkpoints, or use a partition that is not preempted.",
    ),
]
