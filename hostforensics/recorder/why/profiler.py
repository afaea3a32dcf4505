"""The recorder's side of `hf-why`. A profiler that fails costs only its table."""

import time
from collections.abc import Callable

from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.source import Source
from hostforensics.errors import reason
from hostforensics.recorder import channel
from hostforensics.recorder.children import Child, Children
from hostforensics.recorder.why import gaps, loop
from hostforensics.recorder.why.workspace import Workspace
from hostforensics.records.base import Missing
from hostforensics.records.stream import Observation

_DYING_SECONDS = 5


class Profiler:
    """Make it before the job, whose environment starts the preloads."""

    def __init__(self, children: Children, command: list[str], bundle: str) -> None:
        self._children, self._command = children, command
        self._workspace: Workspace | None = None
        self._helper: tuple[Child, channel.Channel[loop.Answer]] | None = None
        self._missing: list[Missing] = []
        try:
            self._workspace = Workspace(bundle) if command else None
        except OSError as error:
            self._miss(f"its folder could not be made: {reason(error)}")

    @property
    def fd(self) -> int:
        """The descriptor on which records arrive, or a negative number."""
        return self._helper[1].fd if self._helper else -1

    def added_to(self, environment: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Return the job's environment."""
        workspace = self._workspace
        return workspace.added_to(environment, self._command) if workspace else environment

    def prepare(self, clock: Callable[[], float]) -> None:
        """Start the helper."""
        if not (source := Source()).is_native:
            self._miss("/proc is not that of our own pid namespace")
            self.close(is_job_over=False)
            return
        sampler = JobSampler(JobTracker(source, self._children.own, bool(self._command)))
        folder = self._workspace.profiles if self._workspace else None
        serve = loop.Loop(clock, sampler, folder).serve
        try:
            self._helper = channel.start(self._children, "hf-why", serve, loop.Order, loop.Answer)
        except OSError as error:
            self._miss(f"its helper could not be started: {reason(error)}")

    def begin(self, pids: list[int]) -> None:
        """Have it follow these processes, and all that they start."""
        if self._helper:
            self._helper[1].send([pids])

    def collect(self, seconds: float = 0) -> list[Observation]:
        """Return what has arrived."""
        missing, self._missing = self._missing, []
        return [*missing, *(self._helper[1].receive(seconds) if self._helper else ())]

    def finish(self, write: Callable[[Observation], None]) -> None:
        """Write the last tables, within a bounded time."""
        if self._helper:
            child, link = self._helper
            link.send(["finish"])
            deadline = time.monotonic() + loop.PARTING_SECONDS + _DYING_SECONDS
            while self.fd >= 0 and time.monotonic() < deadline:
                for record in self.collect(deadline - time.monotonic()):
                    write(record)
            if not self._children.wait_or_kill(child, 0 if self.fd >= 0 else 1.0):
                self._miss("its helper was stuck, or was killed")
        for record in self.collect():
            write(record)

    def close(self, is_job_over: bool) -> None:
        """Remove the raw profiles, which also stops the profilers in a job that goes on."""
        if self._workspace:
            self._workspace.remove(is_job_over)

    def _miss(self, why: str) -> None:
        self._missing.append(Missing(0, gaps.WHAT, why))
