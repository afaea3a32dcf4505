"""The recorder's side of the follower, the process that reads the job's output.

The job writes to it, so unlike a helper it does not die with the recorder: it goes on copying for
as long as anything holds the job's output open.
"""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence

from hostforensics.collectors.job.sampler import JobSampler
from hostforensics.collectors.job.tracker import JobTracker
from hostforensics.collectors.source import Source
from hostforensics.recorder import channel, protect
from hostforensics.recorder.children import Children, close_all_but
from hostforensics.recorder.job_output import output_sources
from hostforensics.recorder.job_output.follower_loop import Answer, Loop, Message, Order, Stage
from hostforensics.recorder.job_output.tail import LogTail
from hostforensics.recorder.options import Options
from hostforensics.recorder.per_test.boundaries import TestMeter
from hostforensics.recorder.per_test.runner_processes import RunnerProcesses

# The job waits for the follower to be ready, but no longer than this.
_READY_SECONDS = 5.0


class Follower:
    """Started before the job. Its records are dated on the boot clock until they are collected."""

    def __init__(self, options: Options, children: Children, attached: Sequence[int]) -> None:
        log = LogTail(options.tests_log) if options.tests_log else None
        outputs = output_sources.of_job() if options.read_output else output_sources.Outputs()
        self.job_fds = outputs.job_fds
        self._channel: channel.Channel[Answer]
        self._channel, theirs = channel.pair(Order, Answer)
        self._stages, self._early = set[Stage](), list[Message]()
        for relay in outputs.relays:
            relay.start_standby(children)
        own = [fd for each in outputs.relays for fd in (each.fd, each.standby_fd)]
        for file in (*outputs.files, *filter(None, [log])):
            own += [fd for fd in (file.fd, file.wake_fd) if fd >= 0]
        has_command = bool(options.command)
        sampler = JobSampler(JobTracker(Source(), children.own, has_command, options.job_cgroups))
        processes = RunnerProcesses(sampler, has_command, log.path if log else None)

        def follow() -> None:
            close_all_but((*own, *theirs.fds, *(each.target for each in outputs.relays)))
            protect.descriptors_to_hold()
            processes.sample(named=attached)
            Loop(
                options, outputs, log, TestMeter(processes) if options.tests else None, theirs
            ).run()

        children.fork(follow)
        theirs.close()
        for fd in own:
            os.close(fd)

    @property
    def fd(self) -> int:
        """The descriptor on which records arrive, or a negative number."""
        return self._channel.fd

    def wait_until_ready(self) -> None:
        """A test's first lines would be read late while the follower prepares its search."""
        self._early = list(self._until("ready", _READY_SECONDS))

    def let_go(self) -> None:
        """Close our copies of the job's ends, once the job has them."""
        for fd in set(self.job_fds.values()):
            os.close(fd)
        self.job_fds = {}

    def collect(self, origin: float) -> list[Message]:
        """Return what has arrived, dated from `origin`."""
        found, self._early = [*self._early, *self._receive(0)], []
        return [_dated(each, origin) for each in found]

    def finish(self, write: Callable[[Message], object], origin: float, seconds: float) -> None:
        """End the reading, and take its last records. The output is still passed on."""
        self._channel.send(["stop-recording"])
        for record in self._until("recorded", seconds):
            write(_dated(record, origin))

    def drain(self, seconds: float | None) -> None:
        """Once the job has ended, wait until all that it wrote has been passed on."""
        self._channel.send(["job-ended"])
        list(self._until("drained", math.inf if seconds is None else seconds))

    def _until(self, stage: Stage, seconds: float) -> Iterator[Message]:
        deadline = time.monotonic() + seconds
        while self.fd >= 0 and stage not in self._stages and time.monotonic() < deadline:
            yield from self._receive(deadline - time.monotonic())

    def _receive(self, seconds: float) -> list[Message]:
        answers = self._channel.receive(seconds)
        self._stages.update(each for each in answers if isinstance(each, str))
        return [each for each in answers if not isinstance(each, str)]


def _dated(record: Message, origin: float) -> Message:
    record.t = round(max(record.t - origin, 0), 4)
    return record
