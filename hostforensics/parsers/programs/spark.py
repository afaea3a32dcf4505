"""Spark, which shares out a part of the Java heap among the tasks that run in it."""

import re

from hostforensics.parsers.printout import COUNT, Printout
from hostforensics.records.statements import Statement

_FRAME = re.compile(r"\bat org\.apache\.spark\.")
_EXECUTOR = re.compile(r"org\.apache\.spark\.(?:executor|scheduler\.\w*Task)\b|\(TID \d+")
# How far a stack trace reaches below its error, and the line that introduces it above.
_BELOW, _ABOVE = 4000, 300
_REFUSES = "Spark sets the heap itself, and refuses -Xmx among its Java options."


def claim_heap(statement: Statement, match: re.Match[str]) -> None:
    """Make a JVM's full heap Spark's, if the stack trace is."""
    text = match.string[max(match.start() - _ABOVE, 0) : match.end() + _BELOW]
    if _FRAME.search(text):
        statement.kind = "spark-executor-heap" if _EXECUTOR.search(text) else "spark-driver-heap"


PRINTOUTS = [
    Printout(
        "spark-executor-heap",
        "jvm",
        "heap",
        [],
        "A Spark executor's Java heap was full, whatever the machine had free.",
        "Raise spark.executor.memory (--executor-memory), or in local mode --driver-memory; or use"
        f" more and smaller partitions. {_REFUSES}",
        refines="jvm-heap",
        platform="spark-executor",
    ),
    Printout(
        "spark-driver-heap",
        "jvm",
        "heap",
        [],
        "The Spark driver's Java heap was full, whatever the machine had free.",
        f"Raise `spark-submit --driver-memory`, or collect less to the driver. {_REFUSES}",
        refines="jvm-heap",
        platform="spark-driver",
    ),
    Printout(
        "spark-task-memory",
        "spark",
        "heap",
        [
            (
                "SparkOutOfMemoryError",
                r"SparkOutOfMemoryError: (?:\[UNABLE_TO_ACQUIRE_MEMORY\]"
                rf"|Unable to acquire (?P<requested_bytes>{COUNT}) bytes)",
            )
        ],
        "A Spark task used up its share of the Java heap.",
        "Use more and smaller partitions (spark.sql.shuffle.partitions), or raise"
        " spark.executor.memory; in local mode, spark.driver.memory.",
    ),
]
