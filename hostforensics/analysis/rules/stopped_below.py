"""`--stop-below` ended the command, because the host had less memory left than it allows."""

from collections.abc import Iterable, Iterator

from hostforensics.analysis import culprit as culprits
from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import ram_pools
from hostforensics.analysis.evidence.logged_warnings import claim_of_stop
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.focus_series import Subject
from hostforensics.analysis.measures.kills import last_poll
from hostforensics.analysis.signs import Event, Sign
from hostforensics.analysis.wording import holders, warning_sentences
from hostforensics.analysis.wording.terms import largest_uses, listing
from hostforensics.domain import process_kinds
from hostforensics.records.report.kills import Holder
from hostforensics.records.report.memory import Memory
from hostforensics.records.session import JobStart, JobStopped
from hostforensics.util.units import duration, size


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
            poll = measures.ledger.near(
                last_poll.before_free(measures, recording.poll_at(stop.t), None)
            )
            memory = ledger_at_poll.at(measures, poll)
            pool, claim = ram_pools.at_poll(measures, poll, None), claim_of_stop(stop.room)
            blame = culprits.of(pool)
            yield cls(
                stop,
                max(stop.t - start.t, 0),
                memory,
                blame.share.holder if blame else None,
                poll,
                severity="critical",
                sign=Sign(
                    Event.KILLED, claim, pool if claim.names_a_limit else None, stop.t, None, True
                ),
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
            largest_uses(memory.buckets),
            f"The largest processes were {listing(largest)}." if largest[1:] else None,
        ]
        return Words(title, evidence, warning_sentences.stop_advice(self.claim))

    def parts(self) -> Iterable[tuple[float, float]]:
        return [(self.holder.bytes, self.memory.total_bytes)] if self.holder else []
