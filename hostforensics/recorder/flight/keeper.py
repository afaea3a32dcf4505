"""The flight recorder's part in the poll loop: it turns the ring, and starts the sealing."""

import functools
import os
from collections.abc import Callable

from hostforensics.bundle.cut import Cut
from hostforensics.bundle.lasting_records import Standing
from hostforensics.bundle.segments import Folder
from hostforensics.bundle.spool import SpoolWriter
from hostforensics.errors import HostforensicsError, reason
from hostforensics.recorder import bundle_path, console, sealing
from hostforensics.recorder.children import Child, Children, reset_signals
from hostforensics.recorder.flight import cutting
from hostforensics.recorder.flight.incidents import Incident, Incidents
from hostforensics.recorder.flight.ring import Ring
from hostforensics.recorder.growth.process_watch import Alert
from hostforensics.recorder.kills_and_faults import Trouble
from hostforensics.recorder.options import Options
from hostforensics.records.poll import Poll
from hostforensics.records.session import ClockStep, Host
from hostforensics.records.stream import Observation
from hostforensics.util import syscalls

_LONGEST_SEGMENT_SECONDS = 600
# Half of --keep-size is for the ring, which has about this many segments when it is full.
_SEGMENTS = 10
_SEAL_SECONDS, _PARTING_SECONDS = 1800, 60


class Keeper:
    """One sealer at a time runs, in a process of its own."""

    def __init__(self, options: Options, keep: float, children: Children) -> None:
        self._options, self._keep, self._children = options, keep, children
        self._folder = folder = Folder(options.output or ".")
        try:
            self.ring = Ring(folder)
        except OSError as error:
            raise HostforensicsError(f"cannot write {folder.path}: {reason(error)}") from error
        self._earlier_runs, self._run = self.ring.earlier_runs, self.ring.run
        bundle_path.warn_if_in_memory(self.ring)
        self._segment_bytes = options.keep_size // 2 // _SEGMENTS
        self._turned_at, self._turned_bytes = 0.0, 0
        self._standing, self._trouble, self._incidents = Standing(), Trouble(), Incidents(keep)
        self._leakers: set[str | None] = set()
        self._t = self._started = self._clock_offset = 0.0
        self._sealer: tuple[Child, Incident | None, float] | None = None

    def turn(self, spool: SpoolWriter, t: float) -> None:
        """Begin a new segment before a poll, if it is time."""
        is_old = t - self._turned_at >= min(self._keep / _SEGMENTS, _LONGEST_SEGMENT_SECONDS)
        if not (is_old or spool.queued_bytes - self._turned_bytes >= self._segment_bytes):
            return
        self._turned_at, self._turned_bytes = t, spool.queued_bytes
        needed_from = min(t - self._keep, self._incidents.needed_from())
        # Room for the new segment, for its last poll, and for the first of the next run.
        most = (_SEGMENTS - 3) * self._segment_bytes
        spool.switch(functools.partial(self.ring.begin_segment, t, needed_from, most))
        for record in self._standing.records():
            spool.append(record)

    def see(self, record: Observation) -> None:
        """Take each record as it is written."""
        self._standing.see(record)
        if why := self._trouble.of(record):
            self._incidents.trigger(record.t, why)
        if isinstance(record, Host):
            self._started = record.started_unix_seconds
        elif isinstance(record, ClockStep):
            self._clock_offset = record.offset_seconds
        elif isinstance(record, Poll):
            self._t = record.t
            self._incidents.polled(record)
            self._seal_what_is_due()

    def alert(self, alert: Alert) -> None:
        """Note a death at a heap's cap, or a leak. One program's leak is sealed once in a run."""
        if alert.reason == "heap-full":
            self._incidents.trigger(alert.t, alert.reason, alert.since)
        elif alert.reason == "leak" and alert.name not in self._leakers:
            self._leakers.add(alert.name)
            self._incidents.trigger(alert.t, alert.reason, alert.since)

    def close(self) -> None:
        """Seal what an incident still lacks. The ring stays, for `finish` or the next start."""
        self._wait()
        for incident in self._incidents.unsealed():
            self._seal(incident, with_reports=True)
            self._wait()

    def _wait(self) -> None:
        if self._sealer:
            self._children.wait_or_kill(self._sealer[0], _PARTING_SECONDS)
        self._sealer = None

    def _seal_what_is_due(self) -> None:
        if self._sealer:
            child, incident, since = self._sealer
            if child.status is None:
                if self._t - since > _SEAL_SECONDS:
                    child.kill()
                return
            if child.status and incident:
                self._incidents.failed(incident, self._t)
            self._sealer = None
        if self._earlier_runs:
            self._start(functools.partial(self._seal_run, self._earlier_runs.pop(0)), None)
        elif incident := self._incidents.due(self._t):
            # The reports need far more memory than sealing, so they wait until it is over.
            self._seal(incident, self._incidents.is_over(incident, self._t))

    def _seal(self, incident: Incident, with_reports: bool) -> None:
        self._incidents.sealing(incident, self._t)
        when = self._started + self._clock_offset + incident.first
        incident.bundle = bundle = incident.bundle or self._folder.new_bundle(when, incident.reason)

        def seal() -> None:
            with Cut(self._folder.segments(self._run), True, incident.start) as cut:
                if cut.start > incident.first and os.path.exists(bundle):
                    return  # The ring has lost the trigger, which the earlier bundle has.
                cutting.seal(self._folder, cut, bundle)
            if with_reports:
                sealing.add_reports(bundle, Children(), None)

        self._start(seal, incident)

    def _seal_run(self, run: int) -> None:
        if bundle := cutting.seal_run(self._folder, run, self._options.root):
            sealing.add_reports(bundle, Children(), None)

    def _start(self, work: Callable[[], None], incident: Incident | None) -> None:
        def guarded() -> None:
            os.setsid()
            reset_signals()
            syscalls.set_name("hf-seal")
            try:
                work()
            except Exception as error:
                console.warn(f"a bundle could not be sealed: {reason(error)}")
                raise

        try:
            self._sealer = self._children.fork_own(guarded, (2,)), incident, self._t
        except OSError as error:
            console.warn(f"a bundle could not be sealed: {reason(error)}")
            if incident:
                self._incidents.failed(incident, self._t)
