"""The recorder's side of the follower, the process that reads the job's output.

The job writes to it, so unlike a helper it does not die with the recorder: it goes on copying for
as long as anything holds the job's output open.
"""

import contextlib
import os
import select
import time
from collections.abc import Callable

import msgspec

from hostforensics.recorder.children import Children, close_all_but
from hostforensics.recorder.helper_process import wait_for_any
from hostforensics.recorder.job_output import output_sources
from hostforensics.recorder.job_output.follower_loop import Loop, Message, Pipes
from hostforensics.recorder.job_output.tail import LogTail
from hostforensics.recorder.options import Options
from hostforensics.recorder.per_test.runner_processes import Family
from hostforensics.recorder.per_test.tracker import Tracker

# The job waits for the follower to be ready, but no longer than this.
_READY_SECONDS = 5.0
_DECODER: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


class Follower:
    """Started before the job. Its records are dated on the boot clock until they are collected."""

    def __init__(self, options: Options, children: Children) -> None:
        log = LogTail(options.tests_log) if options.tests_log else None
        outputs = output_sources.of_job() if options.read_output else output_sources.Outputs()
        self.job_fds = outputs.job_fds
        self.fd, answers = os.pipe()
        control, self._control = os.pipe()
        self._drained, drained = os.pipe()
        pipes = Pipes(control, answers, drained)
        self._buffer, recorder = b"", os.getpid()
        for relay in outputs.relays:
            relay.start_standby(children)
        own = [*pipes, *(fd for each in outputs.relays for fd in (each.fd, each.standby_fd))]
        for file in (*outputs.files, *filter(None, [log])):
            own += [fd for fd in (file.fd, file.wake_fd) if fd >= 0]

        def follow() -> None:
            close_all_but((*own, *(each.target for each in outputs.relays)))
            family = Family(
                recorder if options.command else None,
                options.job_cgroups,
                log.path if log else None,
            )
            Loop(options, outputs, log, Tracker(family) if options.tests else None, pipes).run()

        children.fork(follow)
        for fd in own:
            os.close(fd)
        os.set_blocking(self.fd, False)

    def wait_until_ready(self) -> None:
        """A test's first lines would be read late while the follower prepares its search."""
        wait_for_any([self.fd], _READY_SECONDS)

    def let_go(self) -> None:
        """Close our copies of the job's ends, once the job has them."""
        for fd in set(self.job_fds.values()):
            os.close(fd)
        self.job_fds = {}

    def collect(self, origin: float) -> list[Message]:
        """Return what has arrived, dated from `origin`. `fd` is negative once all has."""
        while self.fd >= 0:
            try:
                data = os.read(self.fd, 1 << 16)
            except BlockingIOError:
                break
            self._buffer += data
            if not data:
                os.close(self.fd)
                self.fd = -1
        *lines, self._buffer = self._buffer.split(b"\n")
        found = list(map(_DECODER.decode, filter(None, lines)))
        for each in found:
            each.t = round(max(each.t - origin, 0), 4)
        return found

    def finish(self, write: Callable[[Message], object], origin: float, seconds: float) -> None:
        """End the reading, and take its last records. The output is still passed on."""
        with contextlib.suppress(OSError):
            os.write(self._control, b".")
        deadline = time.monotonic() + seconds
        while self.fd >= 0 and time.monotonic() < deadline:
            wait_for_any([self.fd], deadline - time.monotonic())
            for record in self.collect(origin):
                write(record)

    def drain(self, seconds: float | None) -> None:
        """Once the job has ended, wait until all that it wrote has been passed on."""
        os.close(self._control)
        if self.fd >= 0:
            os.close(self.fd)  # The follower must not wait for us to take more records.
        select.select([self._drained], [], [], seconds)
