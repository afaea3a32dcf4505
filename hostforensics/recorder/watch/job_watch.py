"""The close watch as a recording uses it: around a command, or attached to a running process."""

import os
from collections.abc import Callable

import psutil

from hostforensics.collectors.source import Source
from hostforensics.errors import HostforensicsError, reason
from hostforensics.recorder.children import Children
from hostforensics.recorder.options import Options
from hostforensics.recorder.watch.loop import Message
from hostforensics.recorder.watch.watcher import Watcher
from hostforensics.recorder.wrapped_command import Job
from hostforensics.records.poll import Poll


def _running_family(pid: int) -> set[int]:
    """Return the process that `--pid` names, and its descendants apart from ourselves."""
    try:
        root = psutil.Process(pid)
        if not Source().is_native or pid not in psutil.pids() or pid == os.getpid():
            raise psutil.NoSuchProcess(pid)
        family = {pid, *(each.pid for each in root.children(recursive=True))}
        ours = {os.getpid(), *(each.pid for each in psutil.Process().children(recursive=True))}
        if not (root.memory_info().rss or root.num_threads() > 1):
            raise HostforensicsError(f"process {pid} has ended, or is a thread of the kernel")
    except psutil.Error as error:
        raise HostforensicsError(f"no process with pid {pid} is in view") from error
    return family - ours


class Watch:
    """Without a watcher, which may fail to start, the polls still measure the job."""

    def __init__(self, children: Children, job: Job | None, options: Options) -> None:
        self._children, self._job = children, job
        self.attached = _running_family(options.pid) if options.pid else set()
        self._watcher: Watcher | None = None
        self._takes_polls, self._orphans_mark = False, 0
        self._told: set[int] = set()

    @property
    def fd(self) -> int:
        """The descriptor on which records arrive, or a negative number."""
        return self._watcher.fd if self._watcher else -1

    def prepare(self, source: Source, clock: Callable[[], float], strangers: set[int]) -> None:
        """Start the watcher. `strangers` are children of ours that are not the job's."""

        def note_orphan(pid: int, mark: int) -> None:
            if pid not in strangers:
                self._orphans_mark = max(self._orphans_mark, mark)

        what = "the job's short peaks and steps"
        if not Source().is_native:
            source.miss(what, "/proc is not that of our own pid namespace", "Mount /proc anew.")
            return
        self._children.on_orphan, self._takes_polls = note_orphan, source.is_native
        try:
            self._watcher = Watcher(self._children, clock, bool(self._job))
        except OSError as error:
            source.miss(what, f"its watcher could not be started: {reason(error)}")

    def begin(self, pids: list[int]) -> None:
        """Have it watch these processes, and all that they start."""
        if self._watcher:
            self._watcher.add(pids)

    def after_poll(self, poll: Poll) -> None:
        """Pass on the job's processes, since those of `--job-cgroup` descend from none of ours."""
        if self._takes_polls:
            new = [each for each in poll.processes if each.in_job and each.id not in self._told]
            self._told.difference_update(poll.exited)
            self._told.update(each.id for each in new)
            self.begin([each.pid for each in new])

    def collect(self) -> list[Message]:
        """Return the records that have arrived."""
        return self._watcher.collect() if self._watcher else []

    def finish(self) -> list[Message]:
        """End the watch, and return its last records."""
        mark = bound = 0
        if self._job and self._job.child.status is not None:
            bound = max(self._job.child.max_rss_bytes, self._orphans_mark)
            mark = bound if bound > self._job.floor_bytes else 0
        return self._watcher.finish(mark, bound) if self._watcher else []
