"""Stable pseudonyms that keep a name's shape, so that the verdict stays the same."""

import functools
import hashlib
import os
import re

from msgspec.structs import replace

from hostforensics import kinds
from hostforensics.parsers.log import dump, shapes, table, victims
from hostforensics.records.gate import HostState, LoadAfter, Named, Snapshot
from hostforensics.records.gpu import VgpuPoll
from hostforensics.records.oom import UNNAMED, Line, Stamp
from hostforensics.records.poll import Poll
from hostforensics.records.scan import DescriptorScan, TmpfsScan
from hostforensics.records.session import Host, JobStart, KernelLine
from hostforensics.records.stream import Observation
from hostforensics.records.tests import TestRun

SALT_VARIABLE = "HOSTFORENSICS_SALT"
_COMMON_MOUNTS = ("/", "/dev", "/dev/shm", "/run", "/tmp")
_ID = re.compile(r"[0-9a-f]{64}|[0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12}|(?<=job_)\d+")
# A part of a path that is made of these alone says which runtime it is, and nothing more.
_RUNTIME_WORDS = re.compile(
    r"(?:system|user|machine|init|docker|libpod|parent|conmon|crio|cri|containerd|nerdctl|kubepods"
    r"|burstable|besteffort|pod|lxc|slurmstepd|slurm|job|step|batch|uid|slice|scope|service|[-_.:]|#)*"
)
_SHAPE = re.compile(r"(lxc\.payload\.|machine-|slurm)?.*?(\.service|\.scope|\.slice)?", re.DOTALL)
_PATH_FIELDS = ("path", "victim", "limited", "cpuset")
_PARENTHESISED = ("killed", "chosen", "reaped")


class Pseudonyms:
    """Equal names get equal pseudonyms, on every host that has the same salt."""

    def __init__(self) -> None:
        self._key = hashlib.sha256(os.fsencode(os.environ.get(SALT_VARIABLE, ""))).digest()
        self._columns: int | None = None
        self.cgroup = functools.lru_cache(maxsize=4096)(self._cgroup)

    def _digits(self, text: str, count: int = 8) -> str:
        return hashlib.blake2b(text.encode(errors="replace"), key=self._key).hexdigest()[:count]

    def word(self, kind: str, text: str) -> str:
        """Return a pseudonym such as `test-1a2b3c4d5e6f`."""
        return f"{kind}-{self._digits(text, 12)}"

    def process(self, name: str) -> str:
        """Return one that fits the kernel's 15 bytes. Names that a verdict turns on stay."""
        if name == UNNAMED or kinds.is_infrastructure(name):
            return name
        return (
            f"{kinds.PRIVATE_COMPILER if kinds.is_compiler(name) else 'proc-'}{self._digits(name)}"
        )

    def _id(self, match: re.Match[str]) -> str:
        digits = iter(self._digits(re.sub("[-_]", "", match[0]), 64))
        return "".join(each if each in "-_" else next(digits, "0") for each in match[0])

    def _cgroup(self, path: str) -> str:
        def part(name: str) -> str:
            if _RUNTIME_WORDS.fullmatch(_ID.sub("#", name)):
                return _ID.sub(self._id, name)
            shape = _SHAPE.fullmatch(name)
            prefix, suffix = shape.groups("") if shape else ("", "")
            return f"{prefix}group-{self._digits(name)}{suffix}"

        return "/".join(map(part, path.split("/")))

    def line(self, text: str, source: str | None = None) -> str | None:
        """Return a log line with its names replaced, or None if its shape is not known."""
        fact = shapes.recognise(Line(text, Stamp(source=source)))
        if fact is None:
            return None
        fields, text = fact.fields, fact.text
        if fact.kind in ("pages", "stat"):
            return fact.line.text
        if fact.kind == "head":
            columns = table.header_columns(fields["columns"])
            self._columns = len(columns) if columns else None
        if fact.kind == "row":
            row = re.match(
                rf"(\[ *\d+\]\s+(?:-?\d+\s+){{0,{self._columns or 10}}})(.*)", text, re.DOTALL
            )
            return row and row[1] + (self.process(row[2]) if row[2] else "")
        if fact.kind == "summary":
            fields = dump.summary_fields(fields["rest"])
            hidden = {
                key: self.process(value) if key == "task" else self.cgroup(value)
                for key, value in fields.items()
                if key in ("task", "cpuset", "oom_memcg", "task_memcg")
            }
            words = [f"{key}={value}" for key, value in (fields | hidden).items()]
            return "oom-kill:" + ",".join(
                words[:1] + ["global_oom"] * ("global_oom" in text) + words[1:]
            )
        if fact.kind == "oomd":
            return re.sub(
                r"(?<= )/\S.*?(?= due to | for killing| being |$)",
                lambda match: self.cgroup(match[0]),
                text,
            )
        if fact.kind == "skipped":
            return re.sub(r"\(.*\)", "(?)", text)
        if fact.kind in _PARENTHESISED and "rest" in fields:
            name = victims.from_kernel(fact).name
            return text[: -len(fields["rest"]) or None] + (
                self.process(name) + fields["rest"][len(name) :] if name else ""
            )
        return ("-" if fact.kind == "cpuset" else "") + self._with_fields(fact)

    def _with_fields(self, fact: shapes.Fact) -> str:
        text = fact.text
        is_process = fact.kind not in ("counter", "slab") and fact.fields.get("name") != "<unknown>"
        for key, (start, end) in sorted(
            shapes.spans(fact).items(), key=lambda each: each[1], reverse=True
        ):
            if key in _PATH_FIELDS or (key == "name" and is_process):
                text = (
                    text[:start]
                    + (self.process if key == "name" else self.cgroup)(text[start:end])
                    + text[end:]
                )
        return text

    def record(self, record: Observation) -> Observation | None:
        """Return a record with its names replaced. The record itself is left as it is."""
        if isinstance(record, Poll):
            return replace(
                record,
                processes=[
                    replace(
                        each,
                        name=self.process(each.name),
                        cgroup=each.cgroup and self.cgroup(each.cgroup),
                    )
                    for each in record.processes
                ],
                cgroups=[replace(each, path=self.cgroup(each.path)) for each in record.cgroups],
                removed_cgroups=list(map(self.cgroup, record.removed_cgroups)),
            )
        if isinstance(record, KernelLine):
            text = self.line(record.text, record.source)
            return replace(record, text=text) if text else None
        if isinstance(record, Host):
            return replace(
                record,
                is_private=True,
                job_cgroups=[self.word("glob", each) for each in record.job_cgroups],
            )
        if isinstance(record, JobStart):
            return replace(
                record,
                command=[self.process(os.path.basename(each)[:15]) for each in record.command[:1]],
            )
        if isinstance(record, TmpfsScan):
            return replace(
                record,
                mounts=[
                    replace(
                        each,
                        path=each.path
                        if each.path in _COMMON_MOUNTS
                        else "/" + self.word("mount", each.path),
                    )
                    for each in record.mounts
                ],
            )
        if isinstance(record, DescriptorScan):
            return replace(record, objects=[replace(each, name=None) for each in record.objects])
        if isinstance(record, TestRun):
            return replace(
                record,
                name=self.word("test", record.name),
                suite=record.suite and self.word("suite", record.suite),
            )
        if isinstance(record, VgpuPoll):
            regions = [
                replace(
                    each,
                    pod=each.pod and self.cgroup(each.pod),
                    container=each.container and self.word("container", each.container),
                )
                for each in record.regions
            ]
            return replace(record, regions=regions)
        if isinstance(record, LoadAfter):
            return replace(record, snapshot=self._snapshot(record.snapshot))
        return self._host_state(record) if isinstance(record, HostState) else record

    def _named(self, processes: list[Named]) -> list[Named]:
        return [replace(each, name=each.name and self.process(each.name)) for each in processes]

    def _snapshot(self, snapshot: Snapshot) -> Snapshot:
        return replace(snapshot, compilers=self._named(snapshot.compilers))

    def _host_state(self, record: HostState) -> HostState:
        old = record.precheck
        new = replace(
            old, start=self._snapshot(old.start), end=self._snapshot(old.end) if old.end else None
        )
        new.reaped = [replace(each, name=self.process(each.name)) for each in old.reaped]
        new.refusals = [
            replace(each, processes=self._named(each.processes)) for each in old.refusals
        ]
        return replace(record, precheck=new)
