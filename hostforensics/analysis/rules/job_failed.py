"""The command failed, and no limit that was recorded ran out.

That does not clear memory: a runtime's own cap, such as a JVM's heap, shows only in its output.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import UNKNOWN, Diagnosis, Rank, Words
from hostforensics.analysis.measures import job
from hostforensics.analysis.measures import memory as host_memory
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording import headline
from hostforensics.records.report import (
    Command,
)
from hostforensics.units import size


class JobFailed(Diagnosis):
    """`available_bytes` is the least that the host had."""

    ids = ("job-failed",)
    rank = Rank.JOB_END
    needs = ("command",)

    command: Command
    available_bytes: int | None

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        command, memory = job.command(measures), host_memory.tightest(measures)
        if (
            command is None
            or command.killed_by != "none"
            or command.exit_status in (0, 128 + job.SIGKILL)
        ):
            return
        if not (job.timed_out(measures) or job.told_to_stop(measures)):
            yield cls(
                command, memory.available_bytes if memory else None, severity="info", claim=UNKNOWN
            )

    def words(self) -> Words:
        return Words(
            f"{headline.outcome(self.command)} No OOM kill of its own was seen; a limit that"
            " refuses memory, such as a runtime's heap or a ulimit, would show in its output.",
            [
                None
                if self.available_bytes is None
                else f"The host had at least {size(self.available_bytes)} available."
            ],
            "If its output mentions memory, save that and give it to `hostforensics report`.",
        )
