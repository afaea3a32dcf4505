"""Hadoop's YARN, which kills a container by its own count, as under Spark."""

from hostforensics.parsers.printout import SIZE, Printout

_USAGE = rf"(?P<used_bytes>{SIZE}) of (?P<limit_bytes>{SIZE}) physical memory used"

PRINTOUTS = [
    Printout(
        "yarn-limit",
        "yarn",
        "cgroup",
        [
            ("YARN for exceeding", r"killed by YARN for exceeding (?:physical )?memory limits"),
            (
                "beyond physical memory|beyond the 'PHYSICAL'",
                r"is running (?:\d+B )?beyond (?:physical|the 'PHYSICAL') memory limit",
            ),
        ],
        "YARN killed a container that outgrew the memory that it had asked for.",
        "Raise spark.executor.memoryOverhead, or mapreduce.map.memory.mb. A larger Java heap alone"
        " leaves less for everything else.",
        after=[_USAGE],
        evidence=["It used {used} of {limit}."],
    ),
]
