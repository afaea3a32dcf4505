"""Whose process is it, and may it be stopped? A pure function of what was seen."""

import collections
import functools
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from hostforensics.domain import process_kinds
from hostforensics.gate.survey import Seen
from hostforensics.records.gate import Action, Entry, Owner, Token


class Rules(NamedTuple):
    """What is looked for, and who is looking."""

    mode: Literal["precheck", "reap"]
    job: str | None
    entries: list[Entry]
    own_pid: int
    own_uid: int
    boot_id: str
    pid_namespace: int | None = None
    own_tokens: tuple[Token, ...] = ()
    # What earlier rounds of this sweep have proved, before our signals took the proof away.
    proven_groups: frozenset[int] = frozenset()
    condemned: frozenset[tuple[int, int]] = frozenset()


class Decision(NamedTuple):
    """`leave` is for what is rightly there, and `spare` for what would go if that were safe."""

    process: Seen
    matched_by: list[str]
    action: Action
    reason: str


def decide(processes: Mapping[int, Seen], rules: Rules) -> list[Decision]:
    """Return a decision for each process of the job, parents first."""
    return list(_Judge(processes, rules).decisions())


def forbidden(process: Seen, own_uid: int) -> str | None:
    """Return why a process must never be signalled, whoever's it is."""
    if process.pid == 1:
        return "it is pid 1"
    if process.has_terminal:
        return "it has a terminal"
    if set(process.uids) != {own_uid}:
        return (
            "it belongs to another uid"
            f" ({next((uid for uid in process.uids if uid != own_uid), '?')})"
        )
    return None


class _Judge:
    def __init__(self, processes: Mapping[int, Seen], rules: Rules) -> None:
        self._processes, self._rules = processes, rules
        self._entries: dict[int, list[Entry]] = collections.defaultdict(list)
        for entry in rules.entries:
            if entry.process.boot_id == rules.boot_id:
                self._entries[entry.process.pid].append(entry)
        self._listed_owners = {entry.owner for each in self._entries.values() for entry in each}
        self._groups: dict[int, list[Seen]] = collections.defaultdict(list)
        self._cgroups: dict[str | None, list[Seen]] = collections.defaultdict(list)
        for process in sorted(processes.values(), key=lambda each: (each.start_ticks, each.pid)):
            self._groups[process.group].append(process)
            self._cgroups[process.cgroup].append(process)
        self._started = {
            (pid, each.start_ticks)
            for each in processes.values()
            for pid in (each.pid, each.inner_pid)
        }
        self._stopped: set[int] = set()
        self._is_proven = functools.cache(self._group_is_proven)

    def decisions(self) -> Iterator[Decision]:
        own = self._processes.get(self._rules.own_pid)
        never = {self._rules.own_pid, *(each.pid for each in (self._ancestors(own) if own else []))}
        for process in sorted(
            self._processes.values(), key=lambda each: (each.start_ticks, each.pid)
        ):
            if (
                process.pid not in never
                and (signs := self._signs(process))
                and not self._is_ours(process)
            ):
                action, reason = self._action(process, signs)
                if action == "stop":
                    self._stopped.add(process.pid)
                yield Decision(process, signs, action, reason)

    def _ancestors(self, process: Seen) -> Iterator[Seen]:
        met = {process.pid}
        while (parent := self._processes.get(process.ppid)) and parent.pid not in met:
            met.add(parent.pid)
            yield (process := parent)

    def _is_ours(self, process: Seen) -> bool:
        """A recorder's child is its job, but a helper's child is ours."""
        parent = self._processes.get(process.ppid)
        return process.is_ours or bool(parent and parent.is_ours and parent.name.startswith("hf-"))

    def _named(self, process: Seen) -> list[Entry]:
        return [
            each
            for each in self._entries.get(process.pid, [])
            if each.process.start_ticks == process.start_ticks
        ]

    def _tokens(self, process: Seen) -> list[Token]:
        return [
            each
            for each in process.tokens
            if (each.job and each.job == self._rules.job) or each.owner in self._listed_owners
        ]

    def _leaders(self, process: Seen) -> list[Entry]:
        """Return the entries of the group's leader, unless its pid is another's now."""
        if leader := self._processes.get(process.group):
            return self._named(leader)
        return [
            each
            for each in self._entries.get(process.group, [])
            if each.process.start_ticks <= process.start_ticks
        ]

    def _signs(self, process: Seen) -> list[str]:
        signs = [kind for kind, _ in process.places]
        signs += ["token"] if self._tokens(process) else []
        if self._named(process):
            return [*signs, "pid file"]
        return signs + (["group"] if self._leaders(process) else [])

    def _own_owners(self, process: Seen) -> list[Owner]:
        owners = [each.owner for each in self._tokens(process)]
        owners += [
            each.owner for each in self._named(process) or self._leaders(process) if each.owner
        ]
        # Another job's live run may share the folder. A run that we are part of says nothing.
        return owners or [
            each.owner for each in process.tokens if each not in self._rules.own_tokens
        ]

    def _is_alive(self, owner: Owner) -> bool | None:
        if owner.process.boot_id != self._rules.boot_id:
            return False
        if owner.process[:2] in self._started:
            return True
        return False if owner.pid_namespace in (None, self._rules.pid_namespace) else None

    def _action(self, process: Seen, signs: list[str]) -> tuple[Action, str]:
        # A process that cleared its environment still belongs to its parent's run.
        owners = next(filter(None, map(self._own_owners, (process, *self._ancestors(process)))), [])
        states = [self._is_alive(each) for each in owners]
        if True in states:
            return "leave", f"its run is alive, under pid {owners[states.index(True)].process.pid}"
        if None in states:
            return "spare", "its run's owner is in a pid namespace that is not in our view"
        reason = "its run's owner is dead" if owners else self._sign_of_leak(process)
        if reason is None and self._rules.mode == "precheck":
            return "leave", "it is a live process of the job"
        if why := forbidden(process, self._rules.own_uid):
            return "spare", why
        if signs == ["group"] and not self._is_proven(process.group):
            return (
                "spare",
                "its group's leader is gone, and nothing shows that the group is still the job's",
            )
        return "stop", reason or "it is left over from the job"

    def _group_is_proven(self, group: int) -> bool:
        """The id of a group without a leader may have been used again."""
        if group in self._processes or group in self._rules.proven_groups:
            return True
        # A run with an owner gave its processes a token. For any other, the pid file is all there
        # is.
        has_no_token = any(each.owner is None for each in self._entries[group])
        return has_no_token or any(
            self._tokens(each) or self._named(each) for each in self._groups[group]
        )

    def _sign_of_leak(self, process: Seen) -> str | None:
        if process.lost:
            return f"its {process.lost} is gone"
        if (
            process.ppid in self._stopped
            or (process.pid, process.start_ticks) in self._rules.condemned
        ):
            return "its parent is a leak"
        parent = self._processes.get(process.ppid)
        # A child starts in its parent's session, and can leave it only to lead a new one.
        if (
            parent
            and process.session not in (parent.session, process.pid)
            and parent.session != parent.pid
        ):
            return "it is orphaned"
        elders = (
            each.name
            for each in self._cgroups[process.cgroup]
            if each.start_ticks < process.start_ticks
        )
        is_orphan = process_kinds.looks_orphaned(
            process.ppid, parent.name if parent else None, process.cgroup, elders
        )
        return "it is orphaned" if is_orphan else None
