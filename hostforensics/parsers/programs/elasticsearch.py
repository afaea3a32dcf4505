"""Elasticsearch and OpenSearch."""

from hostforensics.parsers.printout import COUNT, GAP, Printout

PRINTOUTS = [
    Printout(
        "search-mappings",
        "elasticsearch",
        "mappings",
        [
            (
                "max_map_count [",
                rf"max_map_count \[(?P<allowed>{COUNT})\] (?:is|likely) too low"
                rf"(?:, increase to at least \[(?P<wanted>{COUNT})\])?",
            ),
        ],
        "The search server refuses to start, because the kernel allows too few memory mappings.",
        "Run `sysctl -w vm.max_map_count=262144` on the host, and keep it in /etc/sysctl.d. It"
        " cannot be set inside a container. No memory was short.",
        evidence=["The kernel allows {allowed}, and it wants {wanted}."],
    ),
    Printout(
        "search-circuit-breaker",
        "elasticsearch",
        "heap",
        [
            (
                "Data too large",
                rf"Data too large, data for {GAP}would be (?:larger than limit of )?\["
                rf"(?:(?P<used_bytes>{COUNT})/{GAP}limit of \[)?(?P<limit_bytes>{COUNT})/",
            ),
        ],
        "The search server refused a request that would have filled its Java heap.",
        "Send smaller requests, or raise -Xmx to at most half of the machine's or container's"
        " memory.",
        evidence=["It would have used {used}, against a limit of {limit}."],
    ),
]
