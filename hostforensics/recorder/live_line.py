"""The one line that a recording with no command keeps current on a terminal."""

from hostforensics.recorder import console
from hostforensics.recorder.shortage.headroom import ledger_of
from hostforensics.recorder.shortage.present_state import PresentState
from hostforensics.records.poll import Poll
from hostforensics.records.stream import Observation
from hostforensics.util.units import elapsed, size


class LiveLine:
    """Shows the time, the RAM that is left and its largest holder, after each poll."""

    def __init__(self) -> None:
        self._state = PresentState()

    def see(self, record: Observation) -> None:
        """Take in a record that the privacy policy has passed."""
        if not isinstance(record, Poll):
            return
        self._state.update(record)
        text = f"Recording {elapsed(record.t)}"
        if record.meminfo.get("MemTotal"):
            text += f": {size(ledger_of(record).available)} left"
            for each in self._state.largest_on_host(record)[:1]:
                count = f"{each.count} " if each.count > 1 else ""
                text += f", largest {count}{each.name or each.other} {size(each.bytes)}"
        console.progress(f"{text} (Ctrl-C stops)")

    def close(self) -> None:
        """Clear the line."""
        console.progress("")
