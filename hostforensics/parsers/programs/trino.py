"""Trino and Presto, which cap a query's memory on each node and across the cluster."""

from hostforensics.parsers.printout import SIZE, Printout

PRINTOUTS = [
    Printout(
        "trino-limit",
        "trino",
        "heap",
        [
            (
                "Query exceeded ",
                r"Query exceeded (?:per-node|distributed|local) (?:user |total )?memory limit of"
                rf" (?P<limit_bytes>{SIZE})(?: \[Allocated: (?P<used_bytes>{SIZE}))?",
            )
        ],
        "A query in Trino or Presto reached one of its own caps, {limit}.",
        "The message says which: raise query.max-memory-per-node, which must fit in the Java heap,"
        " or query.max-memory for the whole cluster.",
        evidence=["It held {used}."],
    ),
]
