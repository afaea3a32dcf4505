"""A shell, and whatever else reports only that a command was killed or what its limits are."""

from hostforensics.parsers.printout import COUNT, Printout

# 128 + 9. The word before it keeps a line number or a duration from passing for an exit status.
_STATUS = (
    r"(?i:exit(?:ed)?(?: with)?[-_\s]?(?:code|status|value)?|(?:non-zero|error|return) ?code"
    r"|\] Error|errno)[\"']?[:=]? ?[(\"']?137\b(?![.,:]\d)"
)
# The mode of overcommit, as sysctl, cat and grep show it.
_MODE = r"(?:^vm\.overcommit_memory ?= ?|cat \S+/overcommit_memory |/overcommit_memory:)"

PRINTOUTS = [
    Printout(
        "sigkill",
        "shell",
        "killed",
        [
            ('ode 137|ode: 137|ode": 137|ode=137|Code:    137|Code:   137|Code:  137', _STATUS),
            (
                "tatus 137|tatus: 137|tatus=137|xit 137|xited 137 in|xited (137|ed with 137"
                "|Error 137|errno 137",
                _STATUS,
            ),
            ("Killed", r"^(?:.{0,200}line \d+: )?(?:\[\d+\]\+? )?(?:\d+ )?Killed(?:$|: 9$|\s\s)"),
            (" killed  ", r"^(?:zsh:|\[\d+\] (?:\+ )?\d+) killed\s\s"),
            ("signal: killed", r"signal: killed"),
            # After a progress bar, which leaves its line open, and from make.
            ("Killed", r"(?:(?:s|it)\]|\*\*\* \[[^\n]{1,200}\] )Killed$"),
            (
                "by SIGKILL|signal SIGKILL|ignal: SIGKILL|signal 'SIGKILL|signal \"SIGKILL",
                r"(?:killed|terminated|exited|died|failed) (?:by|with) (?:signal:? )?[\"']?SIGKILL"
                r"|[Ss]ignal: SIGKILL",
            ),
            ("by signal 9|of signal 9", r"(?:(?:terminated|[Kk]illed) by|died of) signal 9\b"),
            # Python gives a signal as a negative status. The others are MPI's, Jest's and npm's.
            ("return code -9|exit code -9|exit status -9", r"(?:return|exit) \w+ -9\b(?!\.\d)"),
            "exited on signal 9 (Killed)",
            "Killed (signal 9)",
            "signal=SIGKILL, exitCode",
            'Received "killed" signal',
            ("signal SIGKILL", r"^npm (?:ERR!|error) signal SIGKILL"),
        ],
        "A process was killed with SIGKILL, which a shell shows as status 137.",
        is_generic=True,
    ),
    Printout(
        "timeout-kill",
        "timeout",
        "not-memory",
        [("sending signal KILL", r"timeout: sending signal KILL to command")],
        "`timeout` killed the command when its time was up, which also gives status 137.",
        "Give it longer, or find why it was slow.",
    ),
    Printout(
        "address-space-limit",
        "shell",
        "setting",
        [
            (
                "ulimit -v|ulimit -d|ulimit -Sv|ulimit -Hv",
                rf"ulimit -[SH]?[vd] (?P<limit_kib>{COUNT})\b",
            ),
            ("kbytes, -v)", rf"kbytes, -v\) (?P<limit_kib>{COUNT})"),
            ("Max address space", rf"Max address space (?P<limit_bytes>{COUNT})"),
            (", AS ", rf"rlimit[^\n]{{0,200}}, AS (?P<limit_kib>{COUNT})k"),
        ],
    ),
    Printout(
        "address-space-lifted",
        "shell",
        "setting",
        [("ulimit -v|ulimit -Sv", r"ulimit -S?v\x20unlimited(?:$|;| &&)")],
    ),
    Printout("strict-overcommit", "kernel", "setting", [("overcommit_memory", f"{_MODE}2$")]),
    Printout("loose-overcommit", "kernel", "setting", [("overcommit_memory", f"{_MODE}[01]$")]),
]
