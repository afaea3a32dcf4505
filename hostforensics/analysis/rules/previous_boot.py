"""How the previous boot ended: in good order, by a panic that was not for memory, or abruptly.

An abrupt end is called a shortage only if sysstat saw the host short, or about to be, just before.
A panic for memory is `oom-without-victim`.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import seen_pools
from hostforensics.analysis.measures import look_back, sar_history
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.look_back import EndedBoot
from hostforensics.analysis.measures.sar_history import LastSample
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording import history_sentences
from hostforensics.analysis.wording.terms import listing
from hostforensics.util.units import duration, plural

# The log's lines of this time before the end are given with it.
_LAST_SECONDS = 600
_STRAIN_LINES = ("allocation-failure", "allocation-stall")
_TITLES = {
    "orderly": "The previous boot was shut down in good order at {}.",
    "panic": "The previous boot ended in a kernel panic at {}, and not one for lack of memory.",
    "abrupt": "The previous boot ended abruptly, with no shutdown, after {}.",
    "unknown": "The previous boot ended after {}, and no log shows whether it was shut down.",
}
_RECORD = f"To see who holds the memory next time, keep `{history_sentences.RECORD_NEXT}` running."
_ADVICE = {
    "orderly": "If nobody asked for that, the end of that boot's log shows who did.",
    "panic": "Read the whole panic in /var/lib/systemd/pstore, /sys/fs/pstore or /var/crash.",
    "abrupt": f"{_RECORD} Set up kdump or pstore to keep a panic, and read the log of the"
    " hypervisor or the BMC.",
}


class PreviousBootEnded(Diagnosis):
    """The counts are of its last minutes."""

    ids = ("previous-boot-orderly", "previous-boot-panic", "previous-boot-abrupt", "previous-boot")
    rank = Rank.RECORDING
    needs = ("recording",)

    boot: EndedBoot
    when: str | None
    sampled: LastSample | None
    kill_count: int = 0
    strain_count: int = 0

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        history, boot = sar_history.of(measures), sar_history.ended_boot(measures)
        if (
            boot is None
            or boot.ending == "oom-panic"
            or not look_back.is_recent(measures, boot.last)
        ):
            return
        name = "previous-boot" + f"-{boot.ending}" * (boot.ending != "unknown")
        sampled = history.before(boot.last) if history else None
        found = cls(boot, measures.recording.time(boot.last), sampled, name=name, severity="info")
        found.is_past, since = True, boot.last - _LAST_SECONDS
        kills = [e.t for e in gather.cases(measures) if e.t is not None and e.t <= boot.last]
        found.kill_count = sum(t >= since for t in kills)
        found.strain_count = sum(
            each.kind in _STRAIN_LINES and since <= (each.stamp.t or 0) <= boot.last
            for each in measures.recording.log.events
        )
        if boot.ending in ("abrupt", "panic"):
            found.sign = Sign(Event.ENDED, UNKNOWN, t=boot.last)
        if sampled and any(boot.last - t <= sampled.age_seconds for t in kills):
            found.sampled = None  # That kill freed memory, and its finding has the samples.
        elif sampled and _is_short(sampled) and boot.ending != "orderly":
            found.severity = "warning"
            found.sign = Sign(Event.CAME_NEAR, Claim("host", "likely"), Pool("host"), boot.last)
        if boot.ending != "unknown" or found.sign:
            yield found

    def words(self) -> Words:
        boot, sampled = self.boot, self.sampled
        title = _TITLES[boot.ending].format(history_sentences.minute(self.when))
        evidence = [boot.panic and f"The kernel's last words: {boot.panic}."]
        if boot.next is not None:
            evidence.append(f"This boot began {duration(round(boot.next - boot.last))} later.")
        counts = {"OOM kill": self.kill_count, "failed or stalled allocation": self.strain_count}
        if logged := listing([plural(count, name) for name, count in counts.items() if count]):
            evidence.append(f"Its last {duration(_LAST_SECONDS)} had {logged}.")
        evidence += history_sentences.up_to(sampled, "that")
        advice = _ADVICE.get(boot.ending, _RECORD)
        if sampled and self.claim and self.claim.names_a_limit:
            state = history_sentences.available(sampled.history, sampled.place)
            title += f" The host likely ran out of memory: at sysstat's last sample, {state}"
            title, advice = title + (", and falling." if sampled.rise else "."), _RECORD
        elif boot.ending == "abrupt":
            title += " That alone does not show a shortage of memory." * (not self.kill_count)
            evidence.append(
                "A power cut, a reset, a hardware fault and a host that thrashes all end like this."
            )
        return Words(title, evidence, advice)


def _is_short(sampled: LastSample) -> bool:
    """Say whether the host was short, or would be by the next sample."""
    history, rise = sampled.history, sampled.rise
    is_filling = rise and history.seconds_until_full(rise) <= (history.interval_seconds or 0)
    return bool(is_filling or seen_pools.is_short(history.view(sampled.place)))
