"""Hadoop's YARN, which kills a container by its own count, as under Spark."""

from hostforensics.parsers.printout import SIZE, Printout

_USAGE = rf"(?P<used_bytes>{SIZE}) of (?P<limit_bytes>{SIZE})"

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
        after=[f"{_USAGE} physical memory used"],
        evidence=["It used {used} of {limit}."],
    ),
    Printout(
        "yarn-virtual-limit",
        "yarn",
        "address-space",
        [
            (
                "beyond virtual memory|beyond the 'VIRTUAL'",
                r"is running (?:\d+B )?beyond (?:virtual|the 'VIRTUAL') memory limit",
            )
        ],
        "YARN killed a container for the address space that it had reserved, and not for its RAM.",
        "Raise yarn.nodemanager.vmem-pmem-ratio, or set yarn.nodemanager.vmem-check-enabled to"
        " false.",
        after=[f"{_USAGE} virtual memory used"],
        evidence=["It had reserved {used} of {limit}."],
    ),
]
