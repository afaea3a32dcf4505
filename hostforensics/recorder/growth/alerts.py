"""Passes the alerts on to the flight recorder and to `--on-incident`."""

from typing import TYPE_CHECKING

from hostforensics.collectors.source import Source
from hostforensics.recorder import console
from hostforensics.recorder.children import Children
from hostforensics.recorder.growth.process_watch import Alert, Growing, ProcessWatch
from hostforensics.recorder.options import Options
from hostforensics.records.stream import Observation

if TYPE_CHECKING:
    from hostforensics.recorder.flight.keeper import Keeper
    from hostforensics.recorder.incident_command import IncidentCommand


class GrowthWatch:
    """A fault of ours ends the alerts, and never the recording."""

    def __init__(
        self, options: Options, source: Source, children: Children, keeper: "Keeper | None"
    ) -> None:
        has_job = bool(options.command or options.pid or options.job_cgroups)
        self._processes = ProcessWatch(source, has_job and not keeper, bool(options.on_incident))
        self._keeper = keeper
        self._command: IncidentCommand | None = None
        self._has_failed = False
        if options.on_incident:
            from hostforensics.recorder import incident_command

            self._command = incident_command.IncidentCommand(
                options.on_incident, options.incident_timeout, children
            )

    def see(self, record: Observation) -> None:
        """Take each record as it is written."""
        try:
            self._pass_on([] if self._has_failed else self._processes.see(record))
        except Exception as error:
            self._has_failed = True
            console.say_in_background(f"warning: no more alerts, after a {type(error).__name__}")

    def growing(self) -> list[Growing]:
        """Return the processes that are growing steadily."""
        return [] if self._has_failed else self._processes.growing()

    def heaps_to_read(self, t: float) -> list[int]:
        """Return the pids whose heaps are due to be read."""
        return [] if self._has_failed else self._processes.heaps_to_read(t)

    def close(self) -> None:
        """Wait for the command, which may be due for a kill at the very end."""
        self._pass_on(self._processes.counted_kill())
        if self._command:
            self._command.close()

    def _pass_on(self, alerts: list[Alert]) -> None:
        for alert in alerts:
            if self._keeper:
                self._keeper.alert(alert)
            if self._command:
                self._command.alert(alert)
        if self._command:
            self._command.start_next()
