"""The kernel's lines that name who died."""

import re

from hostforensics.parsers.log.dump import summary_fields
from hostforensics.parsers.message import Fact
from hostforensics.records.oom import LoggedKill, Scope

# A name may hold brackets of its own, so it ends at the last one that the fixed text follows.
_NAME = re.compile(r"(.{0,64})\)(?:, UID \d+,)?(?:\s*total-vm| score |, now )", re.DOTALL)
_CUT_NAME = re.compile(r"(.{0,64})\)", re.DOTALL)
# Pastes put quote marks and spaces anywhere, even inside these words.
_SIZE = re.compile(r"(total-vm|anon-rss|file-rss|shmem-rss|pgtables):(\d{1,15})kB")
_NOISE = re.compile(r"[\s#>]+")


def name_in(rest: str) -> str | None:
    """Return the name that follows the opening bracket of a kill line."""
    match = _NAME.match(rest) or _CUT_NAME.match(rest)
    return match[1] if match else None


def _scope(reason: str) -> Scope:
    if reason.startswith("Memory cgroup"):
        return "cgroup"
    if "MPOL_BIND" in reason:
        return "mempolicy"
    return "global" if reason else "unknown"


def from_kernel(fact: Fact) -> LoggedKill:
    """Return the victim of a `killed`, `chosen`, `sharing` or `reaped` line."""
    rest, reason = fact.fields.get("rest", ""), fact.fields.get("reason", "")
    kill = LoggedKill(
        fact.line.stamp,
        "kernel",
        _scope(reason),
        pid=int(fact.fields["pid"]),
        name=fact.fields.get("name") or name_in(rest),
        confirmed=fact.kind in ("killed", "sharing"),
        evidence=[fact.quote()],
    )
    if "allocating_task" in reason:
        kill.picked_as = "allocating-task"
    if fact.kind == "sharing":
        kill.picked_as = "same-memory"
    if fact.kind == "killed":  # The reaper's sizes are those after it freed the memory.
        figures = _NOISE.sub("", rest[len(kill.name or "") :])
        kill.sizes = {key: int(kib) << 10 for key, kib in _SIZE.findall(figures)}
        uid = re.search(r"UID:?(\d{1,10})[,p]", figures)
        kill.uid = int(uid[1]) if uid else _optional_int(fact.fields.get("uid"))
        adjustment = re.search(r"oom_score_adj:(-?\d{1,4})", figures)
        kill.oom_score_adj = int(adjustment[1]) if adjustment else None
    return kill


def from_summary(fact: Fact) -> LoggedKill | None:
    """Return the task that an `oom-kill:` line chose, if the line is whole enough to say."""
    fields = summary_fields(fact.fields["rest"])
    pid = _optional_int(fields.get("pid"))
    if pid is None:
        return None
    uid = _optional_int(fields.get("uid"))
    return LoggedKill(
        fact.line.stamp, "kernel", "unknown", pid, fields.get("task"),
        None if uid is None else uid % 2**32, confirmed=False,
    )  # fmt: skip


def _optional_int(text: str | None) -> int | None:
    match = re.match(r" *(-?[0-9]{1,10})\b", text or "")
    return int(match[1]) if match else None
