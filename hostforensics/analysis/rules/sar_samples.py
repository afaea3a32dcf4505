"""sysstat's samples show a host that was short of memory, or one with room at each of them.

They are minutes apart, so room in them rules out no spike. In a bundle, a shortage that passed
without harm is only a note.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import seen_pools
from hostforensics.analysis.measures import look_back, sar_history
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.sar_history import History
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording import history_sentences, remedies
from hostforensics.analysis.wording.terms import largest_uses
from hostforensics.domain.growth import LASTING_SECONDS
from hostforensics.util.units import plural


class SarSamples(Diagnosis):
    """`place` is the sample with the least available memory."""

    ids = ("sar-short", "sar-roomy", "sar-unclear")
    rank = Rank.HOST

    history: History
    place: int
    short_count: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if (history := sar_history.of(measures)) is None:
            return
        is_recorded = measures.recording.is_recorded
        judged = [
            place
            for place, t in enumerate(history.t.tolist())
            if not is_recorded or look_back.is_recent(measures, t)
        ]
        short = [each for each in judged if seen_pools.is_short(history.view(each))]
        place = max(short, key=history.used.__getitem__, default=history.fullest)
        log, is_alone = measures.recording.log, measures.recording.kind == "sar"
        if not (short or (is_alone and not (log.kills or log.unfinished))):
            return
        if short and _is_told(measures, history, place):
            return
        found = cls(history, place, len(short), severity="info", is_past=is_recorded)
        if not short:
            is_known = history.view(place).available_bytes is not None
            found.name = "sar-roomy" if is_known else "sar-unclear"
            found.sign = Sign(Event.HAD_ROOM, UNKNOWN, Pool("host"))
        elif not is_recorded:
            found.severity = "warning"
            found.sign = Sign(Event.CAME_NEAR, Claim("host", "likely"), Pool("host"))
        yield found

    def words(self) -> Words:
        history, place, count = self.history, self.place, len(self.history.samples)
        at, state = (
            history_sentences.when(history, place),
            history_sentences.available(history, place),
        )
        evidence = [history_sentences.bars(history, 0, count - 1)] * (count > 1)
        record = f"keep `{history_sentences.RECORD_NEXT}` running"
        if self.id == "sar-unclear":
            title = f"These samples do not show whether memory was short: {state}."
            return Words(
                title,
                ["Little was free, and processes had asked for less."],
                "Run: cat /proc/meminfo",
            )
        if self.id == "sar-roomy":
            return Words(
                f"No sample shows a shortage: at the least, {state}."
                f" {history_sentences.spacing(history.interval_seconds)}",
                [
                    f"That was at {at}, of {plural(count, 'sample')}.",
                    *evidence,
                    "A container's own limit does not show here.",
                ],
                f"If something was killed, give the kernel's log: {remedies.WHOLE_REPORT}. To"
                f" catch a spike, {record}.",
            )
        leak = ""
        if rise := history.rise(place):
            evidence = list(history_sentences.climb(history, rise))
            leak = " It had filled steadily, as with a leak." * (rise.seconds >= LASTING_SECONDS)
        if largest := largest_uses(history.measures.ledger.at(place), "RAM that sysstat shows"):
            evidence.append(largest)
        return Words(
            f"By sysstat, the host was short of memory at {at}: only {state}.{leak}",
            [f"{self.short_count:,} of {plural(count, 'sample')} show that.", *evidence],
            f"sysstat has no processes. For a kill, give the kernel's log:"
            f" {remedies.WHOLE_REPORT}. To see who holds the memory, {record}.",
        )


def _is_told(measures: Measures, history: History, place: int) -> bool:
    """Say whether a kill or the boot's end came soon after a sample, and has its own finding."""
    cases = (*gather.cases(measures), *gather.unfinished(measures))
    times = [sar_history.time_of(measures, each.logged.stamp) for each in cases]
    if (boot := sar_history.ended_boot(measures)) and boot.ending != "orderly":
        last = history.before(boot.last)
        if last and seen_pools.is_short(history.view(last.place)):
            times.append(boot.last)
    return any(t is not None and 0 <= t - history.t[place] <= history.reach_seconds for t in times)
