"""The kernel refused a program memory or a thread. A cgroup's limit kills, and seldom refuses."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures
from hostforensics.analysis.evidence.failures import Judged
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import failure_sentences
from hostforensics.util.units import size

_CHECK = "`ulimit -v; sysctl vm.overcommit_memory vm.max_map_count; free -m`"
# For each clue: what it adds to the title, and the advice that goes with it.
_MEMORY = {
    None: (
        "Either the machine's RAM and swap were too small for it, or `ulimit -v` or strict"
        " overcommit stood in the way.",
        f"To tell which, run {_CHECK} where it failed, and report on that together with the"
        " message."
        " A container's memory limit kills instead of refusing, so it is seldom the cause.",
    ),
    "no-recorded-limit": (
        "No recorded limit explains that, so either the request was larger than the machine, or a"
        " process too brief to be seen had a `ulimit -v` of its own.",
        "Check the size that it asked for, and look for `ulimit` in the job's scripts. A"
        " container's memory limit kills instead of refusing, so it is seldom the cause.",
    ),
    "address-space-limit": (
        "Its address space is limited, to {limit}.",
        "Lift that limit: `ulimit -v unlimited`, or LimitAS= for a unit. It counts what is only"
        " reserved too, so cap a job with a cgroup instead.",
    ),
    "strict-overcommit": (
        "The text points at strict overcommit, which refuses while RAM is still free.",
        "Compare Committed_AS with CommitLimit in /proc/meminfo. vm.overcommit_ratio moves that"
        " limit, and vm.overcommit_memory=0 lifts it.",
    ),
    "larger-than-host": (
        "That one request was larger than the machine's RAM and swap together.",
        "No setting of the kernel makes it fit.",
    ),
    "host-short": (
        "The machine had almost no memory available.",
        "Stop what else holds the memory, or use a larger machine.",
    ),
}
_THREADS = (
    "Most likely it met a limit on the number of tasks.",
    "See `ulimit -u`, and pids.max in its cgroup: TasksMax= for a unit, --pids-limit for Docker."
    " Each thread also needs address space for its stack, so check `ulimit -v` too.",
)


class RequestRefused(Diagnosis):
    """`count` is how many different messages of this kind the text has."""

    ids = ("request-refused", "no-new-task")
    rank = Rank.REFUSAL
    most = 3

    failure: Judged
    count: int

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        for failure, count in failures.by_kind(measures, "refused", "threads"):
            severity, sign = failures.sign(measures, failure)
            name = "no-new-task" if failure.printout.outcome == "threads" else None
            yield cls(failure, count, name=name, severity=severity, sign=sign)

    def words(self) -> Words:
        statement, printout, _, clue, limit = self.failure
        title, advice = _THREADS if self.id == "no-new-task" else _MEMORY[clue]
        if self.id == "no-new-task" and limit:
            title = "It met a limit on tasks, or its limit of {limit} on address space."
        words = failure_sentences.of(statement, printout, self.count)
        return failure_sentences.extended(words, title.format(limit=size(limit)), then=advice)
