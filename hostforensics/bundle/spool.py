"""Appending to the spool. The disk is touched only by threads, so a slow one delays no poll."""

import contextlib
import os
import queue
import threading
import time
from collections.abc import Callable
from typing import Protocol

from hostforensics.bundle import spool_format
from hostforensics.records.poll import Poll
from hostforensics.records.session import Damage
from hostforensics.records.stream import Observation

SUFFIX = ".partial"
# The folder, inside a flight recorder's, that holds its spools.
SEGMENTS = ".segments"
_SYNC_SECONDS = 3.0
_STOP_CHECK_SECONDS = 0.5
# What may wait in memory for a stalled disk. Beyond it, records are dropped.
_MOST_PENDING_BYTES = 8 << 20


class Storage(Protocol):
    """Where a spool is kept. Its methods touch the disk, so only the threads call them."""

    fd: int
    path: str

    def is_lost(self) -> bool:
        """Say whether the file was removed or renamed."""

    def rescue(self, error: OSError | None = None) -> bool:
        """Give a lost or unwritable spool a new file with all that it held, if that is possible."""

    def stop_requested(self) -> bool:
        """Say whether `finish` asks the recorder to stop."""


class SpoolWriter:
    """`error` holds the first failure to write. Later records are still tried."""

    def __init__(self, storage: Storage, on_stop_request: Callable[[], None]) -> None:
        self._storage, self._on_stop_request = storage, on_stop_request
        self._encoder = spool_format.Encoder()
        self._pending: queue.SimpleQueue[bytes | threading.Event | Callable[[], None]] = (
            queue.SimpleQueue()
        )
        self.queued_bytes = self._handled_bytes = self._written_bytes = self._file_bytes = 0
        self._sync_requests: queue.SimpleQueue[threading.Event] = queue.SimpleQueue()
        self._closed = self._is_repair_queued = False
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

    def switch(self, begin_next: Callable[[], None]) -> None:
        """Write what follows to another file, which the writing thread has the storage open."""

        def switch() -> None:
            with contextlib.suppress(OSError):
                os.fdatasync(self._storage.fd)
            begin_next()
            self._file_bytes = 0

        self.needs_full_poll = True
        self._pending.put(switch)

    def sync(self) -> threading.Event:
        """Have all that is queued put on the disk now. The event is set once it is there."""
        done = threading.Event()
        self._pending.put(done)
        return done

    def close(self, seconds: float) -> bool:
        """Wait for the queue to empty, and say whether it did. The descriptor stays open."""
        self._pending.put(self._repair)
        emptied = self.sync().wait(seconds)
        self._closed = True
        return emptied

    def _fail(self, error: OSError) -> None:
        self.error, self.needs_full_poll = self.error or error, True
        self.failures += 1

    def _write_loop(self) -> None:
        while True:
            item = self._pending.get()
            try:
                if isinstance(item, threading.Event):
                    self._sync_requests.put(item)
                elif callable(item):
                    item()
                else:
                    self._handled_bytes += len(item)
                    self._store(item)
            except OSError as error:
                self._fail(error)

    def _store(self, frame: bytes) -> None:
        try:
            self._write(frame)
        except OSError as error:
            if not self._storage.rescue(error):
                raise
            self._write(frame)

    def _write(self, frame: bytes) -> None:
        fd, done = self._storage.fd, 0
        try:
            while done < len(frame):
                done += os.write(fd, frame[done:])
        except OSError:
            # Take a torn frame back, so that a disk that stays full gathers no rubbish.
            with contextlib.suppress(OSError):
                os.ftruncate(fd, os.fstat(fd).st_size - done)
            raise
        self._written_bytes += done
        self._file_bytes += done

    def _missing_bytes(self) -> int:
        return self._file_bytes - os.fstat(self._storage.fd).st_size

    def _repair(self) -> None:
        """Undo what somebody did to the file, as far as that is possible."""
        self._is_repair_queued = False
        if self._storage.is_lost():
            self._storage.rescue()
        if (missing := self._missing_bytes()) > 0:  # It was emptied or cut.
            self._file_bytes -= missing
            self.needs_full_poll = True
            self._store(spool_format.Encoder().frame(Damage(0, missing)))

    def _watch(self) -> None:
        if self._storage.stop_requested():
            self._on_stop_request()
        with contextlib.suppress(OSError):
            if not self._is_repair_queued and (
                self._storage.is_lost() or self._missing_bytes() > 0
            ):
                self._is_repair_queued = True
                self._pending.put(self._repair)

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
                    os.fdatasync(self._storage.fd)
                except OSError as error:
                    self._fail(error)
            if request:
                request.set()
            elif not self._closed:
                self._watch()
