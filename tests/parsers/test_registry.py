"""What must hold for every declared message, whichever program prints it."""

import re
import subprocess
import sys

import pytest

from hostforensics.parsers import registry
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.text_kinds import TextKind
from tests.support import logs

# Python 3.11 moved the parser of patterns into `re`.
parser = getattr(re, "_parser", None) or __import__("sre_parse")

WITH_A_SECRET = [
    'sending SIGTERM to process 7 uid 0 "SECRET": oom_score 9, VmRSS 9 MiB, cmdline "a badness 7777"',
    "Killing process 'SECRET' with signal 15, pid: 7, SECRET",
    "NVRM: API mismatch: the client 'SECRET' (pid 4242) has the version 580.95.05, but SECRET",
    "NVRM: Xid (PCI:0000:0a:00 SECRET): 31, pid=4, name=a,SECRET, Ch 00000008, MMU Fault",
    "NVRM: SECRET: Out of memory [NV_ERR_NO_MEMORY] (0x00000051) returned from SECRET",
    "SECRET[42]: segfault at 0 ip 7f00 sp 7ffd error 4 in libSECRET.so[7f00+e00000]",
    "a[42]: segfault at 0 SECRET error 4 in libcuda.so.1[7f00+e00000]",
    "a prefix of no known shape, SECRET, java invoked oom-killer: order=0, SECRET",
    "Killed /SECRET due to memory pressure for /SECRET being 60.0% > 50.0% for > 20s SECRET",
    "Rule 'SECRET' conditions met for cgroup /SECRET (lasting 10s), taking action SECRET",
    "SECRET.service: systemd-oomd killed 7 process(es) in this unit.",
    logs.killed(7, "SECRET) x", 5) + " SECRET",
    "oom-kill:constraint=CONSTRAINT_NONE SECRET,nodemask=(null),cpuset=SECRET,mems_allowed=0,"
    "global_oom,task_memcg=/SECRET,task=SECRET,pid=7,uid=0 SECRET",
    "Out of memory: OOM victim 7 (SECRET) is already exiting. Skip killing the task",
    "[    7]     0     7    20    10    65536     0     0 7777 SECRET",
    "dentry(71:SECRET.service)   40KB   80KB",
    "SECRET: page allocation stall for 42 secs: order:0, mode:0x1, cpuset=SECRET",
    "[HAMI-core ERROR (SECRET)]: Device 0 OOM 5368709120 / 4294967296",
]


def wildcards(items, declared):
    """Yield each piece of a pattern, outside the declared groups, that could match a word."""
    for operation, argument in items:
        name = str(operation)
        if name in ("ANY", "NOT_LITERAL"):
            yield name
        elif name == "IN":
            for inner, value in argument:
                is_letters = str(inner) == "RANGE" and not chr(value[0]).isdigit()
                is_open = str(inner) == "CATEGORY" and not re.fullmatch(
                    "CATEGORY_(DIGIT|SPACE)", str(value)
                )
                if str(inner) == "NEGATE" or is_letters or is_open:
                    yield f"{inner} {value}"
        elif name == "SUBPATTERN" and argument[0] not in declared:
            yield from wildcards(argument[3], declared)
        elif name == "BRANCH":
            for branch in argument[1]:
                yield from wildcards(branch, declared)
        elif name.endswith("_REPEAT"):
            yield from wildcards(argument[2], declared)


def test_no_pattern_lets_undeclared_text_through():
    assert list(wildcards(parser.parse(r"a (?:b|\S+) (x.)"), set()))
    for message in registry.messages():
        declared = {message.regex.groupindex[name] for name in message.parts}
        if not message.whole_line:
            assert not list(wildcards(parser.parse(message.pattern), declared)), message.pattern


@pytest.mark.parametrize("line", WITH_A_SECRET)
def test_a_rebuilt_line_holds_only_what_the_policy_gave(line):
    fact = registry.recognise(Line(line, Stamp()))
    stand_ins = {TextKind.PROCESS: "name", TextKind.FREE: ""}
    rebuilt = fact.rebuild(
        lambda kind, text: (
            text if kind is TextKind.WORD else stand_ins.get(kind, text.replace("SECRET", "group"))
        )
    )
    assert "SECRET" not in rebuilt and "7777" not in rebuilt
    assert registry.recognise(Line(rebuilt, Stamp())).kind == fact.kind


@pytest.mark.parametrize("layout", logs.HEADS)
def test_a_report_with_nothing_to_hide_is_rebuilt_as_it_was(layout):
    limited = logs.cgroup_block("/a", 300, anon=290)
    lines = logs.report(layout=layout) + logs.report(state=limited, limited="/a")
    facts = [fact for line in lines if (fact := registry.recognise(Line(line, Stamp())))]
    assert sum("Killed process" in fact.text for fact in facts) == 2
    for fact in facts:
        assert fact.quote().split() == fact.text.split()


@pytest.mark.parametrize("line", [*WITH_A_SECRET, "NVRM: Xid (PCI:0a): 94, Contained (x). RST: No"])
def test_rebuilding_twice_changes_nothing_wherever_the_line_was_cut(line):
    assert registry.recognise(Line(line, Stamp()))
    for end in range(len(line) + 1):
        if fact := registry.recognise(Line(line[:end], Stamp())):
            again = registry.recognise(Line(fact.quote(), Stamp()))
            assert again and again.quote().strip() == fact.quote().strip(), line[:end]


def test_the_recorder_compiles_no_pattern_that_it_does_not_need():
    code = (
        "from hostforensics.parsers import registry\n"
        "print(sum('regex' in vars(each) for each in registry.messages()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"
