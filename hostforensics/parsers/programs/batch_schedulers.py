"""LSF, PBS and HTCondor, which hold a job to the memory that it asked for. Slurm is apart."""

from hostforensics.parsers.printout import COUNT, SIZE, Printout

_NO_LARGER_NODE = "A larger node alone does not help."

PRINTOUTS = [
    Printout(
        "lsf-limit",
        "lsf",
        "cgroup",
        ["TERM_MEMLIMIT: job killed"],
        "LSF killed the job at its memory limit.",
        f"Ask for more with `bsub -M` and `-R 'rusage[mem=...]'`. {_NO_LARGER_NODE}",
        after=[rf"Max Memory ?: (?P<used_bytes>{SIZE})"],
        evidence=["It used {used}."],
    ),
    Printout(
        "pbs-limit",
        "pbs",
        "cgroup",
        [
            (
                "PBS: job killed: ",
                rf"PBS: job killed: v?mem (?P<used_bytes>{SIZE}) exceeded limit"
                rf" (?P<limit_bytes>{SIZE})",
            )
        ],
        "PBS killed the job at its memory limit of {limit}.",
        "Ask for more with `qsub -l mem=`, or `vmem=` if the message names that, which counts"
        f" address space. {_NO_LARGER_NODE}",
        evidence=["It used {used}."],
    ),
    Printout(
        "pbs-deadline",
        "pbs",
        "not-memory",
        ["PBS: job killed: walltime"],
        "PBS ended the job at its time limit.",
        "Ask for longer with `qsub -l walltime=`.",
    ),
    Printout(
        "htcondor-limit",
        "htcondor",
        "cgroup",
        [
            (
                "ob has gone over",
                rf"[Jj]ob has gone over (?:cgroup )?memory limit of (?P<limit_mib>{COUNT})"
                r" (?:megabytes|Mb)",
            )
        ],
        "HTCondor stopped the job at its memory limit of {limit}.",
        f"Raise request_memory in the submit file. {_NO_LARGER_NODE}",
        evidence=[],
        is_echo_of_kill=True,
    ),
]
