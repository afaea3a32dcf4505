"""R."""

from hostforensics.parsers.printout import SIZE, Printout

PRINTOUTS = [
    Printout(
        "r-refused",
        "r",
        "refused",
        [
            (
                "allocate vector of size",
                rf"cannot allocate vector of size (?P<requested_bytes>{SIZE})",
            )
        ],
        "R could not get {requested} for one more vector, on top of what it held.",
        "Work in chunks, or use a sparse matrix.",
        evidence=[],
    ),
    Printout(
        "r-heap",
        "r",
        "heap",
        [
            (
                "vector memory",
                rf"vector memory (?:exhausted|limit of (?P<limit_bytes>{SIZE}) reached)",
            )
        ],
        "R reached its own cap on vectors.",
        "Raise R_MAX_VSIZE, or mem.maxVSize().",
    ),
]
