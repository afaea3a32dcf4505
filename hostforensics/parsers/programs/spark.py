"""Spark, which shares out a part of the Java heap among the tasks that run in it."""

from hostforensics.parsers.printout import COUNT, Printout

PRINTOUTS = [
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
