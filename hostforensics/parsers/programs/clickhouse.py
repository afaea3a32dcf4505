"""ClickHouse, which counts its memory against caps for a query, a user and the server."""

from hostforensics.parsers.printout import SIZE, Printout

PRINTOUTS = [
    Printout(
        "clickhouse-limit",
        "clickhouse",
        "heap",
        [
            (
                "exceeded: would use",
                r"[Mm]emory limit (?:\((?:total|for \w+)\) )?exceeded: would use"
                rf" (?P<used_bytes>{SIZE})[^\n]{{0,120}}?maximum: (?P<limit_bytes>{SIZE})",
            )
        ],
        "ClickHouse reached one of its own caps, {limit}.",
        "The message says which: raise max_memory_usage for a query, or max_server_memory_usage for"
        " the total if the machine has room. max_bytes_before_external_group_by lets a query spill"
        " to disk.",
        evidence=["It would have used {used}."],
    ),
]
