"""Kubernetes, Docker or systemd reports an OOM kill, and the kernel's report is not there."""

from collections.abc import Iterator

from msgspec.structs import replace

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import echoes, failures
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.signs import UNKNOWN, Event, Sign
from hostforensics.analysis.wording import candidate_sentences, failure_sentences
from hostforensics.analysis.wording.terms import lines_like, workload_name
from hostforensics.records.oom import LogEvent
from hostforensics.records.workload import Workload
from hostforensics.util.units import size

_WHO_HELD_IT = (
    "The kernel's log on that host shows which limit it was, and who held the memory:"
    f" `{failure_sentences.KERNELS_LOG}`."
)


class PlatformOomKill(Diagnosis):
    """Without a `failure`, the `mentions` are of no known shape, as in prose."""

    ids = ("oom-echo",)
    rank = Rank.REFUSAL
    most = 3

    failure: ClassifiedFailure | None
    count: int
    mentions: list[LogEvent]
    workload: Workload | None = None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for failure, count in failures.by_kind(measures, "oom-killed"):
            severity, sign = failures.sign(measures, failure)
            workload = failures.workload(measures, failure.statement)
            yield cls(failure, count, [], workload, severity=severity, sign=sign)
        says_more = failures.table(measures) or echoes.look_alikes(measures)
        if (mentions := measures.logged("echo")) and not (says_more or gather.cases(measures)):
            yield cls(None, 1, mentions, sign=Sign(Event.ENDED, UNKNOWN))

    def words(self) -> Words:
        if self.failure is None:
            title = "Another program mentions an OOM kill, but the kernel's own report is not here."
            return Words(title, [lines_like(self.mentions)], _WHO_HELD_IT)
        statement, printout, _, clue, _, heaps = self.failure
        if self.workload:
            statement = replace(statement, workload=workload_name(self.workload).partition(" ")[2])
        words = failure_sentences.of(statement, printout, self.count)
        limit = statement.figures.get("limit_bytes", 0)
        if clue == "has-limit":
            heap = " ".join(candidate_sentences.of_shown(each)[0] for each in heaps)
            return failure_sentences.extended(
                words,
                f"It most likely reached its memory limit of {size(limit)}. {heap}".strip(),
                "A host that is full is reported in the same words, whatever the limit.",
                "Keep any heap inside it well below that.",
                _WHO_HELD_IT,
            )
        if clue:
            why = (
                f"It stayed below its own limit of {size(limit)}"
                if clue == "below-limit"
                else "It has no memory limit of its own"
            )
            title = f"{why}, so most likely its whole host or node was short."
            return failure_sentences.extended(words, title, then=_WHO_HELD_IT)
        return failure_sentences.extended(
            words,
            "That is either its own memory limit or a shortage of the whole host, and the text does"
            " not show which.",
            first=f"See whether it has a limit: `{printout.shown_by}`. {_WHO_HELD_IT}",
        )
