"""Appending to the spool. The disk is touched only by threads, so a slow one delays no poll."""

import contextlib
import os
import queue
import threading
import time
from collections.abc import Callable

from hostforensics.bundle import frames, locks
from hostforensics.records.poll import Poll
from hostforensics.records.stream import Observation

SUFFIX = ".partial"
# The folder, inside a flight recorder's, that holds its spools.
SEGMENTS = ".segments"
_SYNC_SECONDS = 3.0
_STOP_CHECK_SECONDS = 0.5
# What may wait in memory for a stalled disk. Beyond it, records are dropped.
_MOST_PENDING_BYTES = 8 << 20


class SpoolWriter:
    """`error` holds the first failure to write. Later records are still tried."""

    def __init__(self, fd: int, lock_fd: int, on_stop_request: Callable[[], None]) -> None:
        self._fd, self._lock_fd, self._on_stop_request = fd, lock_fd, on_stop_request
        self._encoder = frames.Encoder()
        self._pending: queue.SimpleQueue[bytes | threading.Event | Callable[[], int]] = (
            queue.SimpleQueue()
        )
        self.queued_bytes = self._handled_bytes = self._written_bytes = self._file_start = 0
        self._sync_requests: queue.SimpleQueue[threading.Event] = queue.SimpleQueue()
        self._closed = False
        self.error: OSError | None = None
        self.failures = 0
        # Polls hold changes, so after a loss the next one has to be full.
        self.needs_full_poll = True
        for job in (self._write_loop, self._sync_loop):
            threading.Thread(target=job, daemon=True).start()

    def append(self, record: Observation) -> None:
        """Queue a record."""
        if isinstance(record, Poll) and record.full:
            self.needs_full_poll = False
        frame = self._encoder.frame(record)
        if self.queued_bytes - self._handled_bytes > _MOST_PENDING_BYTES:
            self._fail(TimeoutError("the disk does not keep up"))
            return
        self.queued_bytes += len(frame)
        self._pending.put(frame)

    def switch(self, open_next: Callable[[], int]) -> None:
        """Write what follows to another file, which the writing thread opens."""
        self.needs_full_poll = True
        self._pending.put(open_next)

    def sync(self) -> threading.Event:
        """Have all that is queued put on the disk now. The event is set once it is there."""
        done = threading.Event()
        self._pending.put(done)
        return done

    def close(self, seconds: float) -> bool:
        """Wait for the queue to empty, and say whether it did. The descriptor stays open."""
        emptied = self.sync().wait(seconds)
        self._closed = True
        return emptied

    def _fail(self, error: OSError) -> None:
        self.error, self.needs_full_poll = self.error or error, True
        self.failures += 1

    def _write_loop(self) -> None:
        while True:
            item = self._pending.get()
            if isinstance(item, threading.Event):
                self._sync_requests.put(item)
                continue
            if callable(item):
                self._switch(item)
                continue
            try:
                rest = memoryview(item)
                while rest:
                    rest = rest[os.write(self._fd, rest) :]
                self._written_bytes += len(item)
            except OSError as error:
                self._fail(error)
                # Take a torn frame back, so that a disk that stays full gathers no rubbish.
                with contextlib.suppress(OSError):
                    os.ftruncate(self._fd, self._written_bytes - self._file_start)
            self._handled_bytes += len(item)

    def _switch(self, open_next: Callable[[], int]) -> None:
        try:
            with contextlib.suppress(OSError):
                os.fdatasync(self._fd)
            following = open_next()
            # The number stays valid throughout, since the other thread uses it too.
            os.dup2(following, self._fd, inheritable=False)
            os.close(following)
            self._file_start = self._written_bytes
        except OSError as error:
            self._fail(error)

    def _sync_loop(self) -> None:
        synced_bytes, due = 0, time.monotonic() + _SYNC_SECONDS
        while not self._closed:
            try:
                request = self._sync_requests.get(timeout=_STOP_CHECK_SECONDS)
            except queue.Empty:
                request = None
            if (request or time.monotonic() >= due) and self._written_bytes > synced_bytes:
                synced_bytes, due = self._written_bytes, time.monotonic() + _SYNC_SECONDS
                try:
                    os.fdatasync(self._fd)
                except OSError as error:
                    self._fail(error)
            if request:
                request.set()
            elif not self._closed and locks.stop_requested(self._lock_fd):
                self._on_stop_request()
