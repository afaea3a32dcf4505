"""The kernel refused a program memory or a thread. A cgroup's limit kills, and seldom refuses."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import elimination, failures
from hostforensics.analysis.evidence.judgement import ClassifiedFailure
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import candidate_sentences, failure_sentences

_NOT_A_CONTAINER = (
    "A container's memory limit kills instead of refusing, so it is seldom the cause."
)
_NO_RECORDED_LIMIT = (
    "No recorded limit explains that, so either the request was larger than the machine, or a"
    " process too brief to be seen had a `ulimit -v` of its own.",
    f"Check the size that it asked for, and look for `ulimit` in the job's scripts."
    f" {_NOT_A_CONTAINER}",
)


class RequestRefused(Diagnosis):
    """`count` is how many different messages of this kind the text has."""

    ids = ("request-refused", "no-new-task")
    rank = Rank.REFUSAL
    most = 3

    failure: ClassifiedFailure
    count: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for failure, count in failures.by_kind(measures, "refused", "threads"):
            severity, sign = failures.sign(measures, failure)
            name = "no-new-task" if failure.printout.outcome == "threads" else None
            yield cls(failure, count, name=name, severity=severity, sign=sign)

    def words(self) -> Words:
        statement, printout, claim, clue, _, candidates = self.failure
        words = failure_sentences.of(statement, printout, self.count)
        words = candidate_sentences.with_evidence(words, candidates)
        if shown := elimination.shown(candidates):
            title, advice = candidate_sentences.of_shown(shown)
        elif clue == "no-recorded-limit":
            title, advice = _NO_RECORDED_LIMIT
        else:
            title, advice = candidate_sentences.of_open(candidates)
            if self.id == "no-new-task" and claim.ran_out == "tasks":
                title = "Most likely it met a limit on the number of tasks."
                advice += " TasksMax= sets pids.max for a unit, and --pids-limit for Docker."
            elif self.id != "no-new-task" and not any(e.reason == "windows" for e in candidates):
                words = words._replace(evidence=[*words.evidence, _NOT_A_CONTAINER])
        return failure_sentences.extended(words, title, then=advice)
