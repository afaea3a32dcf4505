"""The recorder's side of `hf-limits`, the helper that watches the limits that refuse."""

import contextlib
import os
from collections.abc import Callable, Collection

from hostforensics.collectors.refusing_limits import limit_watch
from hostforensics.collectors.source import Source
from hostforensics.recorder.children import Children
from hostforensics.recorder.helper_process import Helper
from hostforensics.records.refusals import LimitUse
from hostforensics.records.stream import Observation

_ANSWER_SECONDS = limit_watch.WATCH_SECONDS + 10


class JobLimits:
    """It costs nothing until it is given a job to watch."""

    def __init__(
        self,
        source: Source,
        children: Children,
        clock: Callable[[], float],
        write: Callable[[Observation], None],
    ) -> None:
        self._source, self._children, self._clock, self._write = source, children, clock, write
        self._watch: limit_watch.LimitWatch | None = None
        self._helper: Helper | None = None
        self._command_pid: int | None = None
        self._cgroups: set[str] = set()

    def prepare(self) -> None:
        """Note what was there before the job. A made-up tree has no living process to watch."""
        if self._watch is None and self._source.is_live:
            self._watch = limit_watch.LimitWatch(self._source, self._clock)
            self._helper = Helper(
                "the job's limits", "hf-limits", self._watch, self._source, self._children
            )
            # The job may soon leave no task to spare, so the helper is started now.
            self._helper.start()

    def watch_command(self, pid: int) -> None:
        """Begin with the command itself, which no poll has seen yet."""
        if self._source.is_native:
            self._command_pid = pid
            self.watch([pid])

    def watch(self, pids: Collection[int]) -> None:
        """Have these processes and their children watched, unless that is going on already."""
        if pids:
            self.prepare()
            if self._helper:
                self._helper.ask(limit_watch.request_for(pids), self._clock(), _ANSWER_SECONDS)

    def waiting(self) -> list[Helper]:
        """Return the helper, if it owes an answer."""
        return [self._helper] if self._helper and self._helper.busy else []

    def collect(self) -> None:
        """Write what has arrived."""
        for record in self._helper.collect(self._clock()) if self._helper else ():
            self._write(record)
            if isinstance(record, LimitUse) and record.cgroup:
                self._cgroups.add(record.cgroup)

    def before_reaping(self) -> None:
        """A command that ended too soon for any look still shows its limits until it is reaped."""
        if not (self._watch and (pid := self._command_pid)):
            return
        with contextlib.suppress(ChildProcessError):
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                self.collect()
                for record in self._watch.at_end(self._clock(), pid, self._cgroups):
                    self._write(record)

    def finish(self) -> None:
        """Take the last records, and end the helper, which may be asleep between two looks."""
        if self._helper:
            self.collect()
            self._helper.retire()
            self._helper.close()
