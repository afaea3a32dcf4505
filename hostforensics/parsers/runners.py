"""The lines with which test runners begin and end a test. Some begin one with half a line."""

import json
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from hostforensics.parsers import registry
from hostforensics.parsers.decoding import decode
from hostforensics.records.measured_tests import Outcome
from hostforensics.records.oom import Line, Stamp

# Of a longer line, the middle is dropped.
_HEAD_BYTES, _TAIL_BYTES = 4096, 256
_COLOUR = re.compile(
    rb"\x1b(?:\[[0-9;?]{0,30}[A-Za-z]|\(B|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\))|\x0f"
)
_HINT = re.compile(
    rb"test |::|=== |!!! |--- |\[  ?(?:RUN|FAILED|SKIPPED)|OK \]|\"Action\"|s\]"
    rb" |ok\r?$|FAILED|PASSED|ERROR"
    rb"|SKIPPED|XFAIL|XPASS|ignored|running \d|ut of memory|OOM|cudaError|CUBLAS",
    re.MULTILINE,
)
_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(("ok", "pass", "passed", "xfail", "xpass", "leak", "success"), "passed"),
    **dict.fromkeys(("skip", "skipped", "ignored"), "skipped"),
    **dict.fromkeys(("sigkill", "timeout"), "killed"),
}
_PYTEST_VERDICT = r"(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b"
_NODE = r"[^\s:\[]{1,300}\.\w+::[^\s\[]+"
# A percentage, a count or a duration, as `console_output_style` chooses.
_PYTEST_PROGRESS = r"(?:\[[ \d/%]+\]|[\d.]+[mu]?s|\d+[hm] \d+[ms])"
_PYTEST_START = [
    re.compile(rf"({_NODE}(?:\[.*?\])?) (?=SUB[A-Z]{{4}})"),
    re.compile(rf"({_NODE}(?:\[.*\])?) (?=$|<- |{_PYTEST_VERDICT})"),
    # Output follows the id. Its parameters end at the first `] `, unless a lone `] ` comes later.
    re.compile(rf"({_NODE}(?:\[.*?\](?![^\[]*\] ))?) "),
]
_PYTEST_END = re.compile(
    rf"(?<!SUB){_PYTEST_VERDICT}(?: \(.*\))?(?: +{_PYTEST_PROGRESS})? *$"
    # A long reason goes on in the next lines, and a plugin has verdicts of its own.
    rf"|^(SKIPPED|XFAIL|XPASS) \(|^(?!SUB)[A-Z]{{3,}} +{_PYTEST_PROGRESS} *$"
)
_PYTEST_TOTAL = re.compile(r"={3,} .* in [\d.]+s(?: \(.*\))? ={3,}$")
_XDIST_END = re.compile(rf"\[gw(\d{{1,6}})\] +(?:{_PYTEST_PROGRESS} )?{_PYTEST_VERDICT} (.*?) *$")
_LIBTEST_START = re.compile(r"test (\S.*?)(?: - should panic| - compile(?: fail)?)? \.\.\. ")
_LIBTEST_END = re.compile(r"(ok|FAILED|ignored)(?:, .*| <[\d.]+s>| \(.*\))?$")
_NEXTEST_END = re.compile(
    r" *(?:TRY \d+ )?"
    r"(PASS|FAIL(?: \+ LEAK)?|FL\+LK|LEAK(?:-FAIL)?|LKFAIL|XFAIL|TIMEOUT(?:-PASS)?|TMT|TMPASS"
    r"|ABORT|(?:ABORT )?SIG \d+|SIG[A-Z\d]+|HUP|INT|QUIT|ILL|TRAP|ABRT|FPE|KILL|SEGV|PIPE"
    r"|ALRM|TERM)"
    r" \[ *([\d.]+)s\] (?:\[[ \d/]+\] )?(?:\([ \d/─]+\) )?(\S+) +(\S.*)"
)
_GO_MOVE = re.compile(r"=== (RUN|PAUSE|CONT) +(\S+)$")
_GO_END = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \(([\d.]+)s\)$")
_GTEST_START = re.compile(r"\[ RUN      \] (\S+)$")
_GTEST_END = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+)(?:, where .*)? \((\d{1,12}) ms\)$")
_SUMMARY = re.compile(r"test result: |running \d+ tests?$|={3,} .* ={3,}$")


class Event(NamedTuple):
    """An `end` without a name is that of the runner's latest test.

    `summary` ends a binary's run. After `all-over`, no test of that runner is still running.
    """

    kind: Literal["start", "end", "pause", "resume", "summary", "all-over", "gpu-oom"]
    runner: str
    name: str | None = None
    outcome: Outcome = "unknown"
    seconds: float | None = None
    suite: str | None = None
    # The number of the pytest-xdist worker that ran it.
    worker: int | None = None


class Patterns(NamedTuple):
    """A user's own. The name is the group `name`, or else the first one."""

    start: re.Pattern[str]
    end: re.Pattern[str]


def _outcome(word: str) -> Outcome:
    return _OUTCOMES.get(word.lower(), "failed")


def _nextest_outcome(status: str) -> Outcome:
    """There are many ways to fail, such as `FAIL + LEAK`, and each has a short form for retries."""
    if status == "LEAK" or status.endswith("PASS"):
        return "passed"
    return "killed" if status in ("SIGKILL", "KILL", "TIMEOUT", "TMT") else "failed"


def _seconds(text: object) -> float | None:
    return float(str(text)) if re.fullmatch(r"\d{1,9}(?:\.\d+)?", str(text)) else None


class RunnerEventReader:
    """Turns one stream's chunks into events, wherever the chunks are cut."""

    def __init__(self, patterns: Patterns | None = None) -> None:
        self._patterns = patterns
        self._rest = b""
        # The open line's start has been announced.
        self._has_started = False
        self._awaits: str | None = None
        self._was_interrupted = False

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """Yield what a chunk completes."""
        data = self._rest + chunk
        whole, _, self._rest = (_COLOUR.sub(b"", data) if b"\x1b" in data else data).rpartition(
            b"\n"
        )
        self._rest = _shortened(self._rest)
        if b"\n" in chunk and (self._patterns or self._has_started or _HINT.search(whole)):
            for raw in whole.split(b"\n"):
                if self._patterns or _HINT.search(raw):
                    yield from self._line(_text(raw))
                self._has_started = False
        if (
            self._rest
            and not self._has_started
            and (start := self._start(_text(self._rest), False))
        ):
            self._has_started = True
            yield start[0]

    def _start(self, text: str, is_whole: bool) -> tuple[Event, str] | None:
        """Return a start that can stand at the head of a line, and what follows it."""
        if self._patterns:
            match = self._patterns.start.search(text)
            name = _named(match) or match[0] if match else ""
            # A name at the very end of half a line may go on.
            is_sure = match and (is_whole or not text.endswith(name))
            return (
                (Event("start", "custom", name), text[match.end() :]) if match and is_sure else None
            )
        for runner, pattern in (
            ("libtest", _LIBTEST_START),
            *(("pytest", each) for each in _PYTEST_START),
        ):
            if match := pattern.match(text):
                self._awaits = runner
                return Event("start", runner, match[1]), text[match.end() :]
        return None

    def _line(self, text: str) -> Iterator[Event]:
        if start := self._start(text, True):
            text = start[1]
            if not self._has_started:
                yield start[0]
        if self._patterns:
            if match := self._patterns.end.search(text):
                word = match.groupdict().get("outcome")
                yield Event("end", "custom", _named(match), _outcome(word) if word else "unknown")
        elif event := self._verdict(text) or _framed(text):
            yield event
        fact = (
            registry.recognise(Line(text, Stamp(source="job")))
            if "OOM" in text or "emory" in text or "CU" in text
            else None
        )
        if fact and fact.kind in ("cuda-oom", "vgpu-oom"):
            yield Event("gpu-oom", "", fact.text)

    def _verdict(self, text: str) -> Event | None:
        """Return the end of a test whose verdict does not repeat its name."""
        self._was_interrupted |= text.startswith("!!!")
        if _PYTEST_TOTAL.match(text) and not self._was_interrupted:
            self._awaits = None
            return Event("all-over", "pytest")
        if _SUMMARY.match(text):
            self._awaits = None
            return Event("summary", "pytest" if text[0] == "=" else "libtest")
        if match := _XDIST_END.match(text):
            return Event("end", "pytest", match[3], _outcome(match[2]), worker=int(match[1]))
        if self._awaits == "pytest" and (match := _PYTEST_END.search(text)):
            word = match[1] or match[2]
            return Event("end", "pytest", None, _outcome(word) if word else "unknown")
        if self._awaits == "libtest" and (match := _LIBTEST_END.match(text)):
            return Event("end", "libtest", None, _outcome(match[1]))
        return None


def _framed(text: str) -> Event | None:
    """Return the event of a line that names its test."""
    if text.startswith("{"):
        return _go_json(text)
    if match := _GO_MOVE.search(text):
        return Event(_GO_KINDS[match[1].lower()], "go", match[2])
    if match := _GO_END.search(text):
        return Event("end", "go", match[2], _outcome(match[1]), _seconds(match[3]))
    if match := _GTEST_START.search(text):
        return Event("start", "gtest", match[1])
    if match := _GTEST_END.search(text):
        return Event("end", "gtest", match[2], _outcome(match[1]), int(match[3]) / 1000)
    if match := _NEXTEST_END.match(text):
        return Event(
            "end", "nextest", match[4], _nextest_outcome(match[1]), _seconds(match[2]), match[3]
        )
    return None


_GO_KINDS: dict[str, Literal["start", "pause", "resume", "end"]] = {
    "run": "start",
    "pause": "pause",
    "cont": "resume",
    "pass": "end",
    "fail": "end",
    "skip": "end",
}


def _go_json(text: str) -> Event | None:
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        return None
    action, name, package = (entry.get(key) for key in ("Action", "Test", "Package"))
    if not (isinstance(action, str) and action in _GO_KINDS and isinstance(name, str)):
        return None
    name, suite = (str(each).encode(errors="replace").decode() for each in (name, package or ""))
    return Event(
        _GO_KINDS[action],
        "go",
        name,
        _outcome(action),
        _seconds(entry.get("Elapsed")),
        suite or None,
    )


def _named(match: re.Match[str]) -> str | None:
    groups = match.groupdict()
    if "name" in groups:
        return groups["name"]
    return match[1] if match.re.groups and match.re.groupindex.get("outcome") != 1 else None


def _shortened(line: bytes) -> bytes:
    return (
        line if len(line) <= _HEAD_BYTES + _TAIL_BYTES else line[:_HEAD_BYTES] + line[-_TAIL_BYTES:]
    )


def _text(raw: bytes) -> str:
    """A progress bar draws over itself, so only what follows the last return counts."""
    return decode(_shortened(raw).rstrip(b"\r").rpartition(b"\r")[2])


def is_in_passed_test(before: bytes, after: bytes) -> bool:
    """Say whether a runner had begun a test before a place, and passed that test right after."""
    reader = RunnerEventReader()
    earlier = [each for each in reader.feed(before) if each.kind != "gpu-oom"]
    later = (each for each in reader.feed(after) if each.kind != "gpu-oom")
    if not (earlier and earlier[-1].kind == "start" and (following := next(later, None))):
        return False
    return following.outcome == "passed" and following.name in (None, earlier[-1].name)
