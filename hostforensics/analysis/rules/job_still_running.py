"""The command was told to stop, and had not ended when the recording was read or cut off."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures.core import Measures
from hostforensics.records import signals
from hostforensics.records.session import JobEnd, JobSignal
from hostforensics.util.units import duration

# A command that goes on for longer has taken the signal for something other than an order to stop.
_STOPPING_SECONDS = 30


class JobStillRunning(Diagnosis):
    """`asked` is the signal, and `seconds` is how long the command was seen to outlast it."""

    ids = ("job-still-running",)
    rank = Rank.JOB_END
    needs = ("recording",)

    asked: JobSignal
    seconds: float

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        recording = measures.recording
        if recording.last(JobEnd) or not len(recording.polls):
            return
        for each in recording.all(JobSignal):
            seconds = max(float(recording.t[-1]) - each.t, 0)
            if each.signal in signals.STOP_ORDERS and seconds <= _STOPPING_SECONDS:
                yield cls(each, seconds, severity="info", is_news=True)
                return

    def words(self) -> Words:
        return Words(
            f"The command was told to stop ({signals.name(self.asked.signal)}) after"
            f" {duration(self.asked.t)}, as a time-out or a cancellation does, and had not ended"
            " yet.",
            [f"It was still running {duration(self.seconds)} later."],
            "Look at the time limit of whatever started the job. A shell that waits for a child"
            " passes no signal on, unless it starts the child with `exec`.",
        )
