"""`--stop-below` ended the command, because the host had less memory left than it allows."""

from collections.abc import Iterable, Iterator

from hostforensics.analysis.diagnosis import HOST, Diagnosis, Rank, Words
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.kills import last_poll
from hostforensics.analysis.rules.shared import holder as holder_rules
from hostforensics.analysis.rules.shared.logged_warnings import claim_of_stop
from hostforensics.analysis.wording import holders, warning_sentences
from hostforensics.analysis.wording.terms import largest_buckets, listing
from hostforensics.domain import process_kinds
from hostforensics.records.report.kills import Holder
from hostforensics.records.report.memory import Memory
from hostforensics.records.session import JobStart, JobStopped
from hostforensics.util.units import duration, size

# With less than this share of the memory in use, the largest process is not what filled the host.
_HOLDER_SHARE = 0.1


class StoppedBelow(Diagnosis):
    """`memory` and `holder` are those of the moment at which the job was paused."""

    ids = ("stopped-below",)
    rank = Rank.KILL
    needs = ("recording", "meminfo")

    stop: JobStopped
    seconds: float
    memory: Memory
    holder: Holder | None
    poll: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording = measures.recording
        if (stop := recording.last(JobStopped)) and (start := recording.last(JobStart)):
            # A job that went on growing was killed at once, and may be gone from the last poll.
            poll = measures.ledger.near(last_poll.fuller(measures, recording.poll_at(stop.t), None))
            memory = ledger_at_poll.at(measures, poll)
            holder = holder_rules.at_poll(measures, poll, None)
            used = memory.total_bytes - (memory.available_bytes or 0)
            yield cls(
                stop,
                max(stop.t - start.t, 0),
                memory,
                holder if holder and holder.bytes >= _HOLDER_SHARE * used else None,
                poll,
                severity="critical",
                claim=claim_of_stop(stop.room),
                scope=HOST,
                # A kill of the job's own, with a holder, came first and says more.
                weight=2.5,
            )

    def subject(self) -> Subject:
        return Subject(None, self.holder, poll=self.poll)

    def words(self) -> Words:
        assert self.claim
        holder, memory = self.holder, self.memory
        title = (
            f"hostforensics stopped the command after {duration(self.seconds)}:"
            f" {warning_sentences.left(self.stop.room)}, under the"
            f" {size(self.stop.threshold_bytes)} of --stop-below"
        )
        others = (each for each in memory.anon_by_name if each.name not in process_kinds.OURS)
        largest = [f"{each.name} ({size(each.bytes)})" for each in others][:3]
        if holder:
            title += f", and {holders.held(holder, None, memory.total_bytes, 'RAM')}."
            title += " That is outside the job." if holder.in_job is False else ""
        else:
            title += (
                f". Of the processes in view, the largest was {largest[0]}." if largest else "."
            )
        evidence = [
            f"The most was in {listing(largest_buckets(memory.buckets))}.",
            f"The largest processes were {listing(largest)}." if largest[1:] else None,
        ]
        return Words(title, evidence, warning_sentences.stop_advice(self.claim))

    def parts(self) -> Iterable[tuple[float, float]]:
        return [(self.holder.bytes, self.memory.total_bytes)] if self.holder else []
