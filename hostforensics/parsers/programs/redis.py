"""Redis and Valkey. Their warning about overcommit at each start is no failure."""

from hostforensics.parsers.printout import Printout

PRINTOUTS = [
    Printout(
        "redis-maxmemory",
        "redis",
        "heap",
        ["OOM command not allowed"],
        "Redis reached its own cap, and refuses writes.",
        "Raise maxmemory, or let it evict keys with maxmemory-policy. `INFO memory` shows both.",
    ),
    Printout(
        "redis-fork",
        "redis",
        "commit",
        [("in background: fork", r"in background: fork: (?:Cannot allocate|Out of) memory")],
        "Redis could not fork to save, most likely because the kernel counts the copy in full.",
        "Set vm.overcommit_memory=1 on the host, as Redis's manual asks. The copy shares its"
        " pages.",
        is_likely=True,
    ),
]
