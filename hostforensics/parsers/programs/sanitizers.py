"""libFuzzer and the sanitizers, which end a program at a limit of their own."""

from hostforensics.parsers.printout import COUNT, Printout

_FUZZER = r"libFuzzer: out-of-memory \("

PRINTOUTS = [
    Printout(
        "libfuzzer-limit",
        "libfuzzer",
        "heap",
        [
            (
                "libFuzzer: out-of-memory",
                rf"{_FUZZER}(?:used: (?P<used_mib>{COUNT})Mb; limit: (?P<limit_mib>{COUNT})Mb"
                rf"|malloc\((?P<requested_bytes>{COUNT})\))",
            )
        ],
        "libFuzzer ended the program at its own limit on memory, whatever the machine had free.",
        "Run the saved oom-* input alone, to see what takes the memory. If that use is right, raise"
        " -rss_limit_mb, or -malloc_limit_mb for a single request.",
    ),
    Printout(
        "sanitizer-rss-limit",
        "sanitizer",
        "heap",
        [
            (
                "hard rss limit exhausted",
                rf"hard rss limit exhausted \((?P<limit_mib>{COUNT})Mb vs (?P<used_mib>{COUNT})Mb",
            )
        ],
        "A sanitizer ended the program at its own limit of {limit}, whatever the machine had free.",
        "Raise hard_rss_limit_mb in the sanitizer's options, such as ASAN_OPTIONS. A smaller"
        " quarantine_size_mb keeps less freed memory.",
        evidence=["The program held {used}."],
    ),
]
