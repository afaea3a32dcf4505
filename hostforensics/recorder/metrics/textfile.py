"""Keeping the metrics file current. A thread writes it, so that a slow disk delays no poll."""

import math
import threading
import time
from collections.abc import Callable, Iterator

from hostforensics.errors import HostforensicsError
from hostforensics.recorder import console
from hostforensics.recorder.children import Children
from hostforensics.recorder.growth.process_watch import Growing
from hostforensics.recorder.kills_and_faults import Trouble
from hostforensics.recorder.metrics import exposition
from hostforensics.recorder.metrics.analyst import Analyst
from hostforensics.recorder.metrics.container_metrics import Containers
from hostforensics.recorder.metrics.exposition import metric
from hostforensics.records.base import Missing
from hostforensics.records.gpu import GpuPoll, VgpuPoll
from hostforensics.records.poll import Poll
from hostforensics.records.session import Host
from hostforensics.records.stream import Observation
from hostforensics.util.atomic_files import atomic_write

_EVERY_SECONDS, _PARTING_SECONDS = 5, 15
_GPU_FRESH_SECONDS = 30


class Textfile:
    """Sees only records that the privacy rules have passed."""

    def __init__(
        self,
        path: str,
        children: Children,
        write_failures: Callable[[], int],
        growing: Callable[[], list[Growing]],
    ) -> None:
        self._growing = growing
        self._path, self._write_failures = path, write_failures
        self._analyst, self._trouble = Analyst(children), Trouble()
        self._containers, self._evictions = Containers(), 0
        self._host: Host | None = None
        self._poll: Poll | None = None
        self._gpus: dict[str, GpuPoll] = {}
        self._vgpus: VgpuPoll | None = None
        self._missing: set[str] = set()
        self._polled_at, self._written_at, self._gap, self._faults = 0.0, -math.inf, 0.0, 0
        self._writer: threading.Thread | None = None
        self._has_warned = False

    def see(self, record: Observation) -> None:
        """Take each record as it is written."""
        self._analyst.see(record)
        self._containers.see(record)
        trouble = self._trouble.of(record)
        self._faults += trouble == "gpu-fault"
        self._evictions += trouble == "eviction"
        if isinstance(record, Host):
            self._host = record
        elif isinstance(record, GpuPoll):
            self._gpus[record.interface] = record
        elif isinstance(record, VgpuPoll):
            self._vgpus = record
        elif isinstance(record, Missing):
            self._missing.add(record.what)
        elif isinstance(record, Poll):
            self._gap = max(self._gap, record.t - self._poll.t if self._poll else 0)
            self._poll, self._polled_at = record, time.time()
            # The helpers' first answers come just after the first poll.
            if record.n < 3 or record.t - self._written_at >= _EVERY_SECONDS:
                self._written_at = record.t
                self._write(is_running=True)

    def close(self) -> None:
        """Write the last figures, and that the recorder has stopped."""
        self._analyst.close(_PARTING_SECONDS)
        self._join()
        self._write(is_running=False)
        self._join()

    def _join(self) -> None:
        if self._writer:
            self._writer.join(_PARTING_SECONDS)

    def _write(self, is_running: bool) -> None:
        if self._host and self._poll and not (self._writer and self._writer.is_alive()):
            text = "".join(self._metrics(self._host, self._poll, is_running))
            self._gap = 0.0
            self._writer = threading.Thread(target=self._store, args=(text,), daemon=True)
            self._writer.start()

    def _store(self, text: str) -> None:
        try:
            with atomic_write(self._path) as file:
                file.write(text.encode(errors="replace"))
        except HostforensicsError as error:
            if not self._has_warned:
                self._has_warned = True
                console.warn(f"{error}; recording goes on without metrics")

    def _metrics(self, host: Host, poll: Poll, is_running: bool) -> Iterator[str]:
        yield from exposition.ledger(poll, host)
        yield from exposition.conclusions(self._analyst.kills, self._analyst.latest)
        yield from self._containers.metrics(self._analyst.victims)
        yield from exposition.growth(self._growing())
        fresh = _GPU_FRESH_SECONDS + host.interval_seconds
        polls = (each for each in self._gpus.values() if poll.t - each.t <= fresh)
        yield from exposition.gpus([device for each in polls for device in each.devices])
        if self._vgpus:
            yield from exposition.vgpus(self._vgpus.regions, self._containers.names)
        for name, meaning, value in (
            ("pod_evictions_total", "Pods that the kubelet evicted.", self._evictions),
            ("gpu_faults_total", "Xids, lost GPUs and driver hangs.", self._faults),
            ("recorder_running", "0 once the recorder has stopped in good order.", int(is_running)),
            ("recorder_polls_total", "Polls taken.", poll.n + 1),
            ("recorder_last_poll_timestamp_seconds", "When it last polled.", self._polled_at),
            ("recorder_gap_seconds", "The longest wait for a poll, lately.", round(self._gap, 3)),
            ("recorder_write_failures_total", "Failed writes.", self._write_failures()),
            ("recorder_analysis_failures_total", "Failed analyses.", self._analyst.failures),
            ("recorder_unmeasured_sources", "What it could not read.", len(self._missing)),
        ):
            yield metric(name, meaning, value)
