"""The recording has no orderly end. Its last polls may show a host that was going down."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.wording.terms import (
    largest_uses,
    share,
)
from hostforensics.records.report.memory import Memory
from hostforensics.records.session import End
from hostforensics.util.units import duration, percent, size

_LAST_SECONDS = 10
# A smaller fall of available memory, or share of time stalled, is any host's noise.
_NOTABLE_SHARE = 0.05


class AbruptEnd(Diagnosis):
    """The figures are those of the last `seconds`, where they are large enough to matter."""

    ids = ("abrupt-end",)
    rank = Rank.RECORDING
    needs = ("recording",)

    t: float
    recorder_failed: bool
    memory: Memory | None = None
    seconds: float = 0
    fall_bytes: float | None = None
    stalled_seconds: float | None = None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording, ledger, end = measures.recording, measures.ledger, measures.recording.last(End)
        if recording.is_live or (end and end.reason != "error"):
            return
        last = len(recording.polls) - 1
        found = cls(float(recording.t[last]) if last >= 0 else 0, end is not None)
        if not ledger.total.empty:
            found.memory = memory = ledger_at_poll.at(measures, last)
            earlier = ledger.near(recording.poll_at(found.t - _LAST_SECONDS))
            found.seconds = found.t - recording.t[earlier]
            fall = ledger.available[earlier] - (memory.available_bytes or 0)
            found.fall_bytes = fall if fall > _NOTABLE_SHARE * memory.total_bytes else None
            waited = recording.polls.reindex(columns=["memory_some"])["memory_some"] / 1e6
            stalled = waited[last] - waited[earlier]
            found.stalled_seconds = (
                stalled if stalled > _NOTABLE_SHARE * found.seconds > 0 else None
            )
        yield found

    def subject(self) -> Subject | None:
        return Subject(None) if self.memory else None

    def words(self) -> Words:
        memory, title = self.memory, f"The recording ends abruptly after {duration(self.t)}"
        evidence = [
            "The recorder met an error of its own."
            if self.recorder_failed
            else (
                "It has no end record: the recorder was killed, its disk filled, or the host went"
                " down."
            )
        ]
        if memory:
            title += (
                f"; at the last poll {share(memory.available_bytes or 0, memory.total_bytes)} was"
                " available"
            )
            evidence.append(largest_uses(memory.buckets))
            evidence += [
                f"{each.name} held {size(each.bytes)}." for each in memory.anon_by_name[:3]
            ]
        if self.fall_bytes:
            title += f", down {size(self.fall_bytes)} in {duration(self.seconds)}"
        if self.stalled_seconds:
            evidence.append(
                f"Tasks waited for memory {percent(self.stalled_seconds, self.seconds)} of the last"
                f" {duration(self.seconds)}."
            )
        advice = (
            "Look in the kernel log for that time (`journalctl -k`, with `-b -1` after a reboot),"
            " and give it to `report` beside this file."
        )
        return Words(f"{title}.", evidence, advice)
