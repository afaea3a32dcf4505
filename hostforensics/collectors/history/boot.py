"""An earlier boot, as one of its logs shows it."""

from typing import NamedTuple, Protocol

from hostforensics.records.history import BootLog
from hostforensics.records.session import KernelLine

# A shutdown logs a few hundred lines, and shows itself in the last of them.
LAST_LINES = 300
# Beyond the tail of a log, the reports of so many kills are read.
MOST_REPORTS = 3


class Boot(NamedTuple):
    """An earlier boot, as one log shows it.

    Times are those of the recording, and so negative. kern.log shows no `has_shutdown`.
    """

    started: float | None
    last: float
    has_shutdown: bool | None
    id: str | None = None


class Logs(Protocol):
    """The journal, or the log files."""

    name: BootLog

    def boot_before(self, later: Boot | None) -> Boot | None:
        """Return the boot before that one, or before the running one."""

    def lines(self, boot: Boot | None) -> list[KernelLine]:
        """Return the declared lines of that boot, or of the running one, in their order."""
