"""Ray, which kills a worker itself before the kernel has to. Its GB is 2^30 bytes."""

from hostforensics.parsers.printout import DECIMAL, SIZE, Printout

PRINTOUTS = [
    Printout(
        "ray-node-memory",
        "ray",
        "host",
        [
            (
                "memory usage threshold",
                rf"(?P<used_bytes>{SIZE}) / (?P<limit_bytes>{SIZE}) \([\d.]+\),? which exceeds the"
                r" memory usage threshold",
            ),
            ("running low on memory", r"killed due to the node running low on memory"),
            "killed due to memory pressure (OOM)",
            (
                "of the memory on node",
                r"More than \d+% of the memory on node \S+ is used"
                rf" \((?P<used_gib>{DECIMAL}) / (?P<limit_gib>{DECIMAL}) GB",
            ),
        ],
        "Ray stopped a task because its node, which may be a container, was nearly full.",
        "Run fewer tasks at once, by giving each more num_cpus, or use a larger node. The largest"
        " users of memory are listed in raylet.out.",
        before=[rf"memory used=(?P<victim_bytes>{SIZE})"],
        evidence=[
            "The node had {used} of {limit} in use.",
            "The task held {victim}. Ray picks the newest task, and not the largest.",
        ],
        is_likely=True,
    ),
    Printout(
        "ray-object-store",
        "ray",
        "heap",
        [("ObjectStoreFullError", r"ObjectStoreFullError: ")],
        "Ray's object store reached its own cap.",
        "Raise object_store_memory, or release references to objects sooner.",
    ),
]
