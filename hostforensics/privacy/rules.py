"""What may be written down. Every record passes through here before it reaches the disk.

Collectors read listed fields only, and never an environment or another process's arguments. What
is left to decide is which log lines to keep, and what to hide in paths and in the job's command.
"""

import copy
import functools
import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from hostforensics.parsers.log import shapes, victims
from hostforensics.privacy.pseudonyms import Pseudonyms
from hostforensics.records.base import Missing
from hostforensics.records.gate import HostState
from hostforensics.records.oom import Line, Stamp
from hostforensics.records.poll import Poll, SwapDevice
from hostforensics.records.scan import DescriptorScan, TmpfsScan
from hostforensics.records.session import Host, JobStart, KernelLine
from hostforensics.records.stream import Observation
from hostforensics.records.tests import TestRun

MASK = "***"
_SECRET_NAME = (
    r"[\w.-]{0,40}?(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth(?:orization)?"
    r"|cookie|signature)s?(?:[_.-][\w.-]{0,40})?"
)
_VALUE = r"""(?:"[^"]*"|'[^']*'|(?:(?:bearer|basic|token) +)?[^\s&;]+)"""
_SECRET_OPTION = re.compile(rf"--?{_SECRET_NAME}", re.IGNORECASE)
_SECRET_ASSIGNMENT = re.compile(rf"({_SECRET_NAME}=).*", re.IGNORECASE | re.DOTALL)
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""((?<![\w.-]){_SECRET_NAME}["']?(?:=|: *)){_VALUE}""",
        rf"((?<!\S)--?{_SECRET_NAME} +)(?!-){_VALUE}",
        r"(://)[^/\s]+(?=@)",
        r"((?<!\S)(?:-u|--user)[ =]?)[^\s:]+:(?!\d+\b)\S+",
        r"(\bbearer +)\S+",
        r"()\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}"
        r"|(?-i:A[KS]IA[0-9A-Z]{16})|sk[-_][\w-]{20,}|hf_\w{30,}|npm_\w{30,}|pypi-[\w-]{30,}"
        r"|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    )
]
_ADDRESS = re.compile(
    r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?![\w.]*\d)"
    r"|(?<![\w:])(?:[0-9a-f]{2}:){5}[0-9a-f]{2}(?![\w:])"
    r"|(?<![\w:])(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|(?<=\[)[0-9a-f:]*::[0-9a-f:]*(?=\])",
    re.IGNORECASE,
)
# systemd names a socket's unit after both ends of the connection.
_SOCKET_UNIT = re.compile(r"@\d+(?:-\d+)?-[0-9a-f.:\[\]]+:\d+-[0-9a-f.:\[\]]+:\d+(?=\.service)")
# The paths in the kernel's and systemd-oomd's lines.
_PATH_IN_LINE = re.compile(r"(?:(?<=[= ])/|(?<=cpuset=))(?:[^,\s]|,(?![a-z_]+[=,]))*")
_GPU_LIBRARY = re.compile(r"libcuda|libnvidia")
_FIRST_LOGIN_UID, _NOBODY = 1000, 65534
_OPENS_REPORT = {"invoked", "counter", "cgroup-stats", "slab-head", "mem-info"}
_ONLY_IN_REPORT = {"thread", "cpuset", "stat", "slab", "allocation"}
_CLOSES_REPORT = {"head", "row", "summary", "killed"}


def login_names(passwd: bytes) -> dict[str, str]:
    """Return a stand-in for the name of each login account. System accounts keep theirs."""
    accounts = re.findall(rb"^([^:\n]+):[^:\n]*:(\d+):", passwd, re.MULTILINE)
    return {
        name.decode(errors="replace"): f"user{int(uid)}"
        for name, uid in accounts
        if int(uid) >= _FIRST_LOGIN_UID and int(uid) != _NOBODY
    }


class Privacy:
    """Decides for one recording, so that a name is replaced in the same way throughout."""

    def __init__(
        self,
        logins: dict[str, str],
        host_names: Iterable[str],
        job_pids: Callable[[], set[int]],
        private: bool = False,
    ) -> None:
        names = {part: "HOST" for name in host_names for part in (name, name.partition(".")[0])}
        self._stand_ins = {name: new for name, new in (names | logins).items() if name}
        self._stand_ins.pop("localhost", None)
        # systemd writes a dash inside a name as \x2d.
        self._stand_ins |= {
            name.replace("-", r"\x2d"): new for name, new in self._stand_ins.items()
        }
        words = "|".join(map(re.escape, sorted(self._stand_ins, key=len, reverse=True))) or "(?!)"
        self._names = re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\x2d))(?:{words})(?![A-Za-z0-9])")
        self._job_pids, self._pseudonyms = job_pids, Pseudonyms() if private else None
        self._in_report = False
        self._swap_files: dict[str, str] = {}
        self._path = functools.lru_cache(maxsize=4096)(self._without_names)

    def filter(self, record: Observation) -> Observation | None:
        """Return a record as it may be stored, or None. The record itself is left as it is."""
        allowed = self._allowed(record)
        return self._pseudonyms.record(allowed) if allowed and self._pseudonyms else allowed

    def _allowed(self, record: Observation) -> Observation | None:
        if isinstance(record, Poll):
            return self._poll(record)
        if isinstance(record, KernelLine):
            return self._kernel_line(record)
        if isinstance(record, JobStart):
            return replace(record, command=self._command(record.command))
        if isinstance(record, TmpfsScan):
            return replace(
                record, mounts=[replace(m, path=self._path(m.path)) for m in record.mounts]
            )
        if isinstance(record, DescriptorScan):
            job = self._job_pids()
            objects = [
                replace(each, name=self._path(each.name) if each.name and each.pid in job else None)
                for each in record.objects
            ]
            return replace(record, objects=objects)
        if isinstance(record, Host):
            return replace(record, job_cgroups=list(map(self._path, record.job_cgroups)))
        if isinstance(record, TestRun):
            # Only its parameters can hold a value. In `auth::login`, the colons are no assignment.
            name, bracket, parameters = record.name.partition("[")
            return replace(
                record,
                name=self._without_names(name) + bracket + self._own_text(parameters),
                suite=record.suite and self._path(record.suite),
            )
        if isinstance(record, HostState):
            # Any program can have written the file, so only its figures and names are kept.
            refusals = [replace(each, text="") for each in record.precheck.refusals]
            reaped = [replace(each, reason="", matched_by=[]) for each in record.precheck.reaped]
            return replace(
                record, precheck=replace(record.precheck, refusals=refusals, reaped=reaped)
            )
        if isinstance(record, Missing):
            return replace(record, why=self._without_names(record.why))
        return record

    def _without_names(self, text: str) -> str:
        text = _ADDRESS.sub("ADDRESS", _SOCKET_UNIT.sub(lambda m: m[0].partition("-")[0], text))
        return self._names.sub(lambda match: self._stand_ins[match[0]], text)

    def _own_text(self, text: str) -> str:
        """Return the job's own text without what looks like a secret."""
        for pattern in _SECRETS:
            text = pattern.sub(lambda match: match[1] + MASK, text)
        return self._without_names(text)

    def _poll(self, poll: Poll) -> Poll:
        poll = copy.copy(poll)
        poll.processes = [
            replace(each, cgroup=self._path(each.cgroup)) if each.cgroup else each
            for each in poll.processes
        ]
        poll.cgroups = [replace(each, path=self._path(each.path)) for each in poll.cgroups]
        poll.removed_cgroups = list(map(self._path, poll.removed_cgroups))
        poll.swap = list(map(self._swap, poll.swap))
        return poll

    def _swap(self, area: SwapDevice) -> SwapDevice:
        if re.fullmatch(r"/dev/[\w-]+", area.name):
            return area
        name = self._swap_files.setdefault(area.name, f"file {len(self._swap_files) + 1}")
        return replace(area, name=name)

    def _command(self, command: list[str]) -> list[str]:
        masked: list[str] = []
        for before, argument in zip(["", *command], command, strict=False):
            if (_SECRET_OPTION.fullmatch(before) and not argument.startswith("--")) or (
                before in ("-u", "--user") and re.fullmatch(r"[^:]+:(?!\d+$).+", argument)
            ):
                argument = MASK
            elif (
                masked and masked[-1] != "-c" and (whole := _SECRET_ASSIGNMENT.fullmatch(argument))
            ):
                argument = whole[1] + MASK
            masked.append(self._own_text(argument))
        return masked

    def _kernel_line(self, line: KernelLine) -> KernelLine | None:
        """Keep only the recognised part of a line whose shape is known."""
        fact = shapes.recognise(Line(line.text, Stamp(source=line.source)))
        if fact is None or fact.kind in ("echo", "eviction"):
            return None
        if fact.kind in _OPENS_REPORT or fact.kind in _CLOSES_REPORT:
            self._in_report = fact.kind in _OPENS_REPORT
        elif fact.kind in _ONLY_IN_REPORT and not self._in_report:
            return None
        text = fact.text
        if fact.kind in ("pages", "stat"):  # One record of many lines.
            text = " ".join(re.findall(r"\b[A-Za-z_]\w*[: ]\d+(?=\s|$)", line.text))
        elif fact.kind == "hole":
            text = "[...]"
        elif fact.kind == "cpuset":
            text = "-" + text  # The shape starts after the trigger's name, at a space.
        elif (
            fact.kind == "crash"
            and "library" in fact.fields
            and not _GPU_LIBRARY.match(fact.fields["library"])
        ):
            text = text.rpartition(" in ")[0]  # It names a file of a process that may not be ours.
        elif fact.kind == "earlyoom":
            text = victims.without_command_line(text)
        if fact.kind in ("summary", "task-in", "cgroup-stats", "group", "cpuset", "oomd"):
            text = _PATH_IN_LINE.sub(lambda match: self._path(match[0]), text)
        return replace(line, text=text)
