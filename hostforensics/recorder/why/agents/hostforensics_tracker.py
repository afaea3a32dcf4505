"""Starts memray in a Python of the job, from 3.8 on. Its forks are followed.

memray sees each call of malloc and its free. Objects of up to 512 bytes come from Python's own
pools instead, and a new pool goes to whichever line finds the old ones full, which is seldom the
one that keeps its objects. Tracing them all costs several times the CPU. So while the process
grows, a thread sends them to calloc for a moment now and then. memray follows that sample to its
end like any other block.

Functions are imported by name, since gevent replaces them in their modules later.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import json
import os
import resource
import sys
import warnings
import zlib
from _thread import allocate_lock, start_new_thread
from collections.abc import Callable
from signal import SIG_BLOCK, SIG_SETMASK, pthread_sigmask, valid_signals
from time import monotonic, sleep, time_ns
from typing import Any

VARIABLE = "HOSTFORENSICS_WHY"
_PR_SET_PTRACER, _OBJECT_DOMAINS, _RAW_DOMAIN = 0x59616D61, (1, 2), 0
_SNAPSHOT_MILLISECONDS = 50
# A window is open for the first time, plus the second for which the job may keep the GIL. The
# next opens after about the third.
_WINDOW_SECONDS, _SWITCH_SECONDS, _BETWEEN_SECONDS = 0.0002, 0.0003, 0.02
# There are windows for this long after the process has passed its largest size by so many bytes.
_GROWING_SECONDS, _GROWN_BYTES = 20, 256 << 10
# Each table costs a reading of the whole file, so one of this size is followed by a new one.
_LARGEST_FILE_BYTES = 128 << 20
_BEAT_BYTES = 4096
_CHECK_SECONDS, _START_SECONDS = 0.1, 5


class _Allocator(ctypes.Structure):
    """PyMemAllocatorEx."""

    _fields_ = [(name, ctypes.c_void_p) for name in ("ctx", "malloc", "calloc", "realloc", "free")]


def start() -> None:
    """Track this process if it has memray, and tell the recorder which Python this is."""
    number, _, folder = os.environ[VARIABLE].partition(":")
    recorder, before = int(number), _private_bytes()
    os.kill(recorder, 0)
    # Yama lets only a process's ancestors read it, and py-spy is none.
    allow = ctypes.CDLL(None).prctl
    os.register_at_fork(after_in_child=lambda: allow(_PR_SET_PTRACER, ctypes.c_ulong(recorder)))
    allow(_PR_SET_PTRACER, ctypes.c_ulong(recorder))
    python = f"{folder}/{zlib.crc32(os.fsencode(sys.executable)):08x}"
    facts: dict[str, object] = {"executable": sys.executable, "path": sys.path}
    try:
        _Tracking(recorder, python).start()
        facts["added_bytes"] = _private_bytes() - before
    except ImportError:
        facts["lacks_memray"] = True
    except Exception as error:
        facts["error"] = type(error).__name__
    with open(f"{python}.{os.getpid()}.new", "w") as file:
        json.dump(facts, file)
    os.rename(file.name, f"{python}.json")


def _private_bytes() -> int:
    fd = os.open("/proc/self/statm", os.O_RDONLY)
    try:
        _, resident, shared = map(int, os.read(fd, 128).split()[:3])
    finally:
        os.close(fd)
    return (resident - shared) * resource.getpagesize()


def _start_thread(body: Callable[[], None]) -> None:
    """Start a thread that takes no signal. The job may block one in order to wait for it."""
    mask = pthread_sigmask(SIG_BLOCK, valid_signals())
    try:
        start_new_thread(body, ())
    finally:
        pthread_sigmask(SIG_SETMASK, mask)


class _Tracking:
    """memray's tracker, and the thread that tends it."""

    def __init__(self, recorder: int, python: str) -> None:
        import memray

        self._recorder, self._python = recorder, python
        self._make, self._destination = memray.Tracker, memray.FileDestination
        self._tracker: Any = None
        self._path = ""
        self._lock, self._windows = allocate_lock(), _Windows()
        stop = self._stop

        class Tracker(memray.Tracker):
            """A process has one tracker, so ours gives way to the job's own."""

            def __enter__(self) -> Any:
                stop()
                return super().__enter__()

        vars(memray)["Tracker"] = Tracker

    def start(self) -> None:
        """Return once it tracks. memray cuts its starter's frames off that thread's stacks."""
        if not self._has_room():
            return
        # Making one imports `site`, whose lock this thread holds.
        tracker, started = self._new_tracker(), allocate_lock()

        def enter_and_tend() -> None:
            with contextlib.suppress(Exception):
                self._enter(tracker)
            self._tend(started.release)

        started.acquire()
        _start_thread(enter_and_tend)
        started.acquire(timeout=_START_SECONDS)
        atexit.register(self._stop)
        os.register_at_fork(after_in_child=self._after_fork)
        # The threads that this warns of are ours.
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)

    def _has_room(self) -> bool:
        """memray complains on the job's standard error if it cannot write."""
        disk = os.statvfs(os.path.dirname(self._python))
        is_bounded = resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY
        return disk.f_bavail * disk.f_frsize > 2 * _LARGEST_FILE_BYTES and not is_bounded

    def _new_tracker(self) -> Any:
        self._path = f"{self._python}-{time_ns()}-{os.getpid()}.bin"
        file = self._destination(self._path, compress_on_exit=False)
        # memray fails on a home folder that it may not read, as after a change of user.
        site: Any = sys.modules["site"]
        own = site.getusersitepackages()
        site.USER_SITE = own if own and os.path.exists(own) else self._python
        try:
            return self._make(
                destination=file, follow_fork=True, memory_interval_ms=_SNAPSHOT_MILLISECONDS
            )
        finally:
            site.USER_SITE = own

    def _enter(self, tracker: Any) -> None:
        tracker.__enter__()
        self._tracker = tracker

    def _close(self) -> None:
        tracker, self._tracker = self._tracker, None
        self._windows.close()
        if tracker:
            tracker.__exit__(None, None, None)

    def _stop(self) -> None:
        with self._lock, contextlib.suppress(Exception):
            self._close()

    def _after_fork(self) -> None:
        self._lock = allocate_lock()
        self._windows.close()
        if self._tracker:
            self._path = f"{self._path.rpartition('.bin')[0]}.bin.{os.getpid()}"
            with contextlib.suppress(RuntimeError):
                _start_thread(self._tend)

    def _tend(self, let_job_start: Callable[[], None] = lambda: None) -> None:
        self._heartbeat()
        let_job_start()
        with contextlib.suppress(Exception):
            largest, grew_at = 0, 0.0
            while self._tracker:
                if (size := _private_bytes()) > largest + _GROWN_BYTES:
                    largest, grew_at = size, monotonic()
                if monotonic() - grew_at < _GROWING_SECONDS:
                    self._windows.sample(_CHECK_SECONDS)
                else:
                    self._windows.close()
                    sleep(_CHECK_SECONDS)
                self._check()
                self._heartbeat()
        self._stop()
        with contextlib.suppress(OSError):
            if not self._has_recorder():
                os.unlink(self._path)

    def _has_recorder(self) -> bool:
        return os.path.exists(f"/proc/{self._recorder}")

    def _heartbeat(self) -> None:
        """Replace a block. One that lives long tells the reader that the job kept the GIL."""
        self._beat = bytearray(_BEAT_BYTES)

    def _check(self) -> None:
        """Raise OSError once the recorder is gone, or its folder."""
        if not self._has_recorder():
            raise ProcessLookupError
        has_room = self._has_room()
        if not has_room or os.stat(self._path).st_size >= _LARGEST_FILE_BYTES:
            with self._lock:
                was_tracking = bool(self._tracker)
                self._close()
                os.unlink(self._path)  # The recorder has it open.
                if has_room and was_tracking:
                    self._enter(self._new_tracker())


class _Windows:
    """Sends small objects to calloc for a moment. Python's `free` takes those blocks too."""

    def __init__(self) -> None:
        self._api = ctypes.PyDLL(None)
        self._usual, raw = self._get(_OBJECT_DOMAINS[0]), self._get(_RAW_DOMAIN)
        # It is called as malloc(context, size), which with a context of 1 is calloc(1, size). The
        # reader tells the sample by that: libraries take their small blocks from malloc.
        calloc = ctypes.cast(self._api.PyMem_RawCalloc, ctypes.c_void_p).value
        self._open = _Allocator(1, calloc, raw.calloc, self._usual.realloc, self._usual.free)
        # Only pymalloc, with no hook around it, is known to free what it did not allocate.
        self._is_safe = False
        with contextlib.suppress(AttributeError):
            name = self._api._PyMem_GetCurrentAllocatorName
            name.restype = ctypes.c_char_p
            self._is_safe = name() == b"pymalloc"
        self._jobs_switch_seconds: float | None = None
        self._own_switch_seconds = 0.0

    def _get(self, domain: int) -> _Allocator:
        self._api.PyMem_GetAllocator(domain, ctypes.byref(found := _Allocator()))
        return found

    def _replace(self, old: _Allocator, new: _Allocator) -> None:
        """The job may have set an allocator of its own meanwhile, as tracemalloc does."""
        for domain in _OBJECT_DOMAINS if self._is_safe else ():
            if bytes(self._get(domain)) == bytes(old):
                self._api.PyMem_SetAllocator(domain, ctypes.byref(new))

    def sample(self, seconds: float) -> None:
        """Open windows for so long."""
        # Another interpreter may run without our GIL, and see half of a change.
        if not self._is_safe or {"_interpreters", "_xxsubinterpreters"} & sys.modules.keys():
            sleep(seconds)
            return
        # Otherwise a window would open only where the job happens to let go of the GIL.
        if sys.getswitchinterval() != self._own_switch_seconds:
            self._jobs_switch_seconds = sys.getswitchinterval()
            sys.setswitchinterval(_SWITCH_SECONDS)
            self._own_switch_seconds = sys.getswitchinterval()
        end = monotonic() + seconds
        while monotonic() < end:
            # A job's loop must not fall into step with the windows.
            sleep(_BETWEEN_SECONDS * (0.5 + os.urandom(1)[0] / 256))
            self._replace(self._usual, self._open)
            try:
                sleep(_WINDOW_SECONDS)
            finally:
                self._replace(self._open, self._usual)

    def close(self) -> None:
        """Leave the interpreter as the job had it."""
        self._replace(self._open, self._usual)
        if self._jobs_switch_seconds and sys.getswitchinterval() == self._own_switch_seconds:
            sys.setswitchinterval(self._jobs_switch_seconds)
