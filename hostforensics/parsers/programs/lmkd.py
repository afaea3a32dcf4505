"""Android's low memory killer: the daemon lmkd, and the kernel driver before it."""

from hostforensics.parsers.printout import COUNT, GAP, Printout

_APP = r"'(?P<name>[^'\n]{1,128})' \(\d+\)"

PRINTOUTS = [
    Printout(
        "lmkd-kill",
        "lmkd",
        "host",
        [
            (
                "Kill '|Killing '",
                rf"Kill(?:ing)? {_APP},? (?:\(tgid \d+\), )?(?:uid \d+, )?(?:oom_score_|oom_)?adj"
                rf" (?P<score>\d{{1,4}}),?{GAP}to free (?P<victim_kib>{COUNT})kB",
            ),
        ],
        "Android's low memory killer (lmkd) killed {name}, because the device was short of memory.",
        "It kills the least important apps first, so the victim is seldom the cause. `adb shell"
        " dumpsys meminfo` shows who holds the memory. android:largeHeap does not help.",
        evidence=[
            "It held {victim}, and had oom_score_adj {score}. From 900 up, an app is cached."
        ],
    ),
]
