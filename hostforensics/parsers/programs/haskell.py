"""GHC's runtime, which is also that of pandoc, Agda and every other Haskell program."""

from hostforensics.parsers.printout import COUNT, GAP, Printout

PRINTOUTS = [
    Printout(
        "ghc-heap",
        "ghc",
        "heap",
        [
            (
                "Heap exhausted;",
                rf"Heap exhausted;{GAP}Current maximum heap size is (?P<limit_bytes>{COUNT}) bytes",
            )
        ],
        "A Haskell program filled its heap of {limit}. That is its own cap, whatever the machine"
        " had free.",
        "Raise it with `+RTS -M<size> -RTS` or GHCRTS, and keep it under the container's limit.",
        evidence=[],
    ),
]
