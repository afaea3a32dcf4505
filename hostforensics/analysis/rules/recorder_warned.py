"""A saved log has the recorder's own warnings, which name the holder when no bundle got out.

A warning shows that memory was running out, and not that the job died of it, so the verdict is only
likely unless the line quotes the kernel. A shortage that passed is only a note.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import echoes, logged_warnings, ram_pools
from hostforensics.analysis.evidence.logged_warnings import LoggedShortage
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.pools import Share
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording import warning_sentences
from hostforensics.records.report.kills import Holder


class RecorderWarned(Diagnosis):
    """A shortage that the recorder's own warnings show in a saved log."""

    ids = ("recorder-warned",)
    rank = Rank.REFUSAL

    warned: LoggedShortage

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (warned := logged_warnings.of(measures)) is None:
            return
        claim = warned.claim
        room, is_death = warned.line.room, warned.line.event in ("kill", "stop-below")
        if claim is None or (
            claim.ran_out == "nothing" and not is_death and echoes.look_alikes(measures)
        ):
            yield cls(warned, severity="info", is_news=not echoes.look_alikes(measures))
            return
        event = Event.HAD_ROOM if claim.ran_out == "nothing" else Event.STALLED
        sign = Sign(Event.KILLED if is_death else event, claim)
        if claim.ran_out == ("cgroup" if room.cgroup else "host"):
            sign.pool = ram_pools.named(room.cgroup, room.limit_bytes)
            if held := warned.holder:
                kind = "process" if held.count < 2 else "processes"
                holder = Holder(kind, held.name, None, held.bytes, "likely", held.count)
                sign.pool.shares = [Share(holder)] if held.name else []
        yield cls(warned, sign=sign, severity="critical" if is_death else "warning")

    def words(self) -> Words:
        return warning_sentences.of(*self.warned)
