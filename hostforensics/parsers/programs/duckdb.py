"""DuckDB, which caps itself at 80% of the machine's RAM unless it is told otherwise."""

from hostforensics.parsers.printout import SIZE, Printout

PRINTOUTS = [
    Printout(
        "duckdb-limit",
        "duckdb",
        "heap",
        [
            (
                "Out of Memory Error: ",
                r"Out of Memory Error: (?:failed to|could not) (?:allocate|pin) (?:data|block) of"
                rf" size (?P<requested_bytes>{SIZE}) \((?P<used_bytes>{SIZE})/"
                rf"(?P<limit_bytes>{SIZE}) used\)",
            )
        ],
        "DuckDB reached its own cap of {limit}.",
        "Raise memory_limit if the machine has room, lower `threads`, or give it a temp_directory"
        " to spill to.",
        evidence=["It asked for {requested}, with {used} in use."],
    ),
]
