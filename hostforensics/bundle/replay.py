"""Polls hold changes. To leave some out, their changes have to be carried into the next one."""

from msgspec.structs import replace

from hostforensics.records.poll import Cgroup, Poll, Process, Usage


class Replay:
    """Follows polls, and gives any of them as its changes since the last one that was taken."""

    def __init__(self) -> None:
        self.processes: dict[int, Process] = {}
        self.usage: dict[int, Usage] = {}
        self.cgroups: dict[str, Cgroup] = {}
        self._taken: tuple[dict[int, Process], dict[int, Usage], dict[str, Cgroup]] | None = None

    def follow(self, poll: Poll) -> None:
        """Apply the next poll."""
        if poll.full:
            self.processes, self.usage, self.cgroups = {}, {}, {}
        self.processes.update((each.id, each) for each in poll.processes)
        self.usage.update((each.id, each) for each in poll.usage)
        for key in poll.exited:
            self.processes.pop(key, None)
            self.usage.pop(key, None)
        for path in poll.removed_cgroups:
            self.cgroups.pop(path, None)
        for each in poll.cgroups:
            before = self.cgroups.get(each.path)
            self.cgroups[each.path] = (
                replace(each, stat=before.stat | each.stat) if before else each
            )

    def take(self, poll: Poll) -> Poll:
        """Return the poll that was followed last. The first one that is taken is full."""
        is_first = self._taken is None
        processes, usage, cgroups = self._taken or ({}, {}, {})
        self._taken = dict(self.processes), dict(self.usage), dict(self.cgroups)

        def changes(now: Cgroup) -> Cgroup:
            old = cgroups[now.path].stat if now.path in cgroups else {}
            return replace(
                now, stat={key: value for key, value in now.stat.items() if old.get(key) != value}
            )

        return replace(
            poll,
            full=is_first,
            processes=[each for key, each in self.processes.items() if processes.get(key) != each],
            usage=[each for key, each in self.usage.items() if usage.get(key) != each],
            exited=sorted(processes.keys() - self.processes.keys()),
            cgroups=[
                changes(each) for path, each in self.cgroups.items() if cgroups.get(path) != each
            ],
            removed_cgroups=sorted(cgroups.keys() - self.cgroups.keys()),
        )
