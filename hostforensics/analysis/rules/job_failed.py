"""The command failed, and no limit that was recorded ran out.

That clears memory only with `--read-output`, since a runtime's own cap, such as a JVM's heap, shows
only in the job's output.
"""

from collections.abc import Iterator
from typing import Literal

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import failures, job_limit, job_messages, limits_met
from hostforensics.analysis.evidence.nothing_ran_out import claim_of_silence
from hostforensics.analysis.measures import (
    job_ending,
    job_output,
    job_peak,
    ledger_at_poll,
    program_statements,
)
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.refusing_limits import Approach
from hostforensics.analysis.signs import UNKNOWN, Claim, Event, Sign
from hostforensics.analysis.wording import headline, limit_sentences
from hostforensics.records import signals
from hostforensics.records.refusals import OutputRead
from hostforensics.records.report.job import Command
from hostforensics.records.session import JobEnd
from hostforensics.util.units import GIB, size

# Why memory cannot be ruled out as the cause of the failure.
NotRuledOutReason = Literal["limit", "unread", "message", "crash", "silent-runtime", "unseen"]

# One request, or one reservation by a runtime, can be as large as this.
ONE_REQUEST_BYTES = 2 * GIB
_OWN_OUTPUT = "See the command's own output for the reason."
_WORDS: dict[NotRuledOutReason | None, tuple[str, str]] = {
    None: ("No limit on memory was reached, and its output names none.", _OWN_OUTPUT),
    "limit": (
        "It ran under {name}, which may have refused it: {figures}.",
        "To find out, run it again without that limit.",
    ),
    "unread": (
        "No OOM kill of its own was seen; a runtime's own cap, such as a JVM's heap, or one large"
        " request that was refused, would show only in its output.",
        "Record it again with `collect --read-output`. Or save its output, and give that to"
        " `hostforensics report`.",
    ),
    "message": (
        "It had printed a message that can mean memory, but nothing shows that it failed of that.",
        _OWN_OUTPUT,
    ),
    "crash": (
        "That status is a crash, which a refused request can cause, but no limit was seen near.",
        _OWN_OUTPUT,
    ),
    "silent-runtime": (
        "It printed nothing, so a full heap of its runtime would not have shown.",
        "If it writes a log, give that to `hostforensics report` beside this recording.",
    ),
    "unseen": (
        "Its output names no limit on memory, but not everything was in view.",
        f'{_OWN_OUTPUT} What could not be seen is under "Not measured".',
    ),
}


class JobFailed(Diagnosis):
    """`available_bytes` is the least that the host had. `tight` goes with the doubt `limit`."""

    ids = ("job-failed",)
    rank = Rank.JOB_END
    needs = ("command",)

    command: Command
    available_bytes: int | None
    doubt: NotRuledOutReason | None
    tight: Approach | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        command, end = job_ending.command(measures), measures.recording.last(JobEnd)
        if command is None or end is None or end.did_not_start or command.killed_by != "none":
            return
        if command.exit_status in (0, signals.KILLED_STATUS):
            return
        is_explained = job_limit.of(measures) or any(
            failures.stands(measures, each) for each in failures.judged(measures)
        )
        if is_explained or job_ending.timed_out(measures) or job_ending.told_to_stop(measures):
            return
        tight = next(filter(_could_refuse, limits_met.around(measures, end.t)), None)
        doubt = "limit" if tight else _doubt(measures, end)
        memory = ledger_at_poll.tightest(measures)
        yield cls(
            command,
            memory.available_bytes if memory else None,
            doubt,
            tight,
            severity="info",
            sign=Sign(Event.ENDED, UNKNOWN if doubt else Claim("nothing", "likely")),
        )

    def words(self) -> Words:
        title, advice = _WORDS[self.doubt]
        if self.tight:
            use = self.tight.use
            title = title.format(
                name=limit_sentences.name(use), figures=limit_sentences.figures(use)
            )
        return Words(
            f"{headline.outcome(self.command)} {title}",
            [
                None
                if self.available_bytes is None
                else f"The host had at least {size(self.available_bytes)} available."
            ],
            advice,
        )


def _could_refuse(approach: Approach) -> bool:
    use = approach.use
    if use.limit in ("address-space", "data", "commit"):
        return use.allowed - (use.used or 0) < ONE_REQUEST_BYTES
    # A job that ended before any sample may have used all of a small limit on tasks.
    return use.limit == "user-tasks" and not use.used and use.allowed < job_messages.SPARE_TASKS


def _doubt(measures: Measures, end: JobEnd) -> NotRuledOutReason | None:
    if (read := measures.recording.last(OutputRead)) is None:
        return "unread"
    doubts: dict[NotRuledOutReason, object] = {
        "message": any(
            printout.outcome not in ("not-memory", "setting")
            and job_output.prints_of(measures, printout.kind)
            and job_messages.bearing(measures, printout) != "survived"
            for _, printout in program_statements.said(measures)
        ),
        "crash": end.exit_status - signals.STATUS_BASE in signals.MAY_BE_MEMORY,
        "silent-runtime": not read.bytes and job_output.ran_runtime(measures),
        "unseen": claim_of_silence(measures) == UNKNOWN or job_peak.of(measures).client,
    }
    return next((name for name, is_there in doubts.items() if is_there), None)
