"""An OOM report that names no victim: the kernel panicked or could kill nobody, or it is cut."""

import collections
from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import ram_pools
from hostforensics.analysis.evidence.kill_verdicts import judge
from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.measures import job_ending, look_back, sar_history
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather, join
from hostforensics.analysis.measures.look_back import Recent
from hostforensics.analysis.measures.sar_history import LastSample
from hostforensics.analysis.signs import UNKNOWN, Event, Sign
from hostforensics.analysis.wording import (
    history_sentences,
    holders,
    kill_evidence,
    remedies,
)
from hostforensics.analysis.wording.terms import (
    OTHER_LOG,
    largest_uses,
    listing,
)
from hostforensics.records.oom import Dump
from hostforensics.util.units import size

_ENDINGS = {
    "panic": "The kernel ran out of memory and panicked, so there is no victim.",
    "no-killable": "Memory ran out, and the kernel found no process that it was allowed to kill.",
    "skipped": "The OOM killer started, but killed nobody.",
    None: "The text holds part of an OOM report, but not the line that names the victim.",
}


class OomWithoutVictim(Diagnosis):
    """The report is judged as if it had ended in a kill."""

    ids = ("oom-without-victim",)
    rank = Rank.KILL

    dump: Dump
    judged: JudgedKill
    # It is in a log beside the recording, and its time does not lie within that.
    is_apart: bool = False
    recent: Recent | None = None
    sampled: LastSample | None = None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for case in gather.unfinished(measures):
            assert case.dump
            dump, found = case.dump, judge(measures, case)
            recent = look_back.recent(measures, dump.stamp)
            sampled = sar_history.before(measures, dump.stamp)
            pool = ram_pools.at_kill(measures, found) if dump.ending else None
            if recent and dump.ending != "skipped":
                sign = Sign(Event.KILLED, found.claim, pool, dump.stamp.t)
                yield cls(dump, found, recent=recent, sampled=sampled, sign=sign, is_past=True)
            elif (dump.stamp.t or 0) < 0 or dump.ending == "skipped":
                yield cls(dump, found, severity="info", is_past=True)
            elif join.is_apart(measures, dump.stamp):
                yield cls(dump, found, is_apart=True, is_past=True)
            else:
                claim = UNKNOWN if job_ending.command(measures) else found.claim
                yield cls(
                    dump,
                    found,
                    sampled=sampled,
                    severity="critical" if dump.ending else "warning",
                    sign=Sign(Event.KILLED, claim, pool if claim.names_a_limit else None),
                )

    def words(self) -> Words:
        dump, holder = self.dump, self.judged.kill.holder
        evidence = [f"The trigger was {dump.trigger_name}."] if dump.trigger_name else []
        if largest := largest_uses(self.judged.kill.buckets or {}):
            evidence.append(largest)
        if slabs := [
            f"{name} {size(count)}"
            for name, count in collections.Counter(dump.slab_bytes).most_common(3)
        ]:
            evidence.append(f"The largest unreclaimable slab caches listed are {listing(slabs)}.")
        evidence += [
            *history_sentences.up_to(self.sampled, "that"),
            *kill_evidence.doubts(self.judged),
        ]
        advice = f"Get the rest: {remedies.WHOLE_REPORT}."
        if dump.ending:
            advice = (
                "For the kernel to kill one process instead, set vm.panic_on_oom=0, and see that"
                " not every large process has oom_score_adj -1000."
            )
        title = _ENDINGS[dump.ending]
        if holder:
            who = holders.describe(holder).rstrip(",")
            likely = "likely " * (holder.certainty == "likely")
            title += f" The largest holder was {likely}{who}, with {size(holder.bytes)}."
        if self.is_apart or (dump.stamp.t or 0) < 0:
            title = (OTHER_LOG if self.is_apart else history_sentences.prefix(self.recent)) + title
        return Words(
            title,
            evidence or dump.evidence[-3:] or ["Only the start of the report is here."],
            advice,
        )
