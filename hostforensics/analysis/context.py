"""A recording with the tables that several questions share."""

from hostforensics.analysis import ledger
from hostforensics.analysis.cgroups import Cgroups
from hostforensics.analysis.processes import Processes
from hostforensics.inputs.recording import Recording
from hostforensics.records.report import NotMeasured


class Context:
    """Questions also note here what they could not answer."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.ledger = ledger.of(recording)
        self.processes = Processes(recording)
        self.cgroups = Cgroups(recording)
        self.not_measured: dict[str, NotMeasured] = {}

    @property
    def sees_host(self) -> bool:
        """Whether every process was in view, under the pid that the kernel's log gives it."""
        host = self.recording.host
        return host is None or host.view in ("host", None)

    def miss(self, what: str, why: str, remedy: str | None = None) -> None:
        """Note, once, that something is not known."""
        self.not_measured.setdefault(what, NotMeasured(what, why, remedy))
