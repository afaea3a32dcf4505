"""With `--host-state`: whether other work ran before, during or after the job, and made its timings
noise.
"""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.measures import cpu_load
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording.terms import (
    listing,
)
from hostforensics.records.report.job import Quiet
from hostforensics.util.units import plural


class HostBusy(Diagnosis):
    """Whether other work ran around the job. It is also reported when none did."""

    ids = ("host-busy", "host-quiet")
    rank = Rank.NOTE

    quiet: Quiet

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        if quiet := cpu_load.of(measures):
            is_busy = False in (quiet.before, quiet.during, quiet.after)
            yield cls(quiet) if is_busy else cls(quiet, name="host-quiet", severity="info")

    def words(self) -> Words:
        quiet = self.quiet
        phases = {"before": quiet.before, "during": quiet.during, "after": quiet.after}
        parts = [
            f"{word} {listing(names)} the job"
            for value, word in ((False, "busy"), (True, "quiet"), (None, "not measured"))
            if (names := [name for name, each in phases.items() if each is value])
        ]
        figures = (
            (quiet.runnable_before, "Before it, {} tasks were runnable on average."),
            (quiet.other_cpus_during, "During it, other work kept {} CPUs busy on average."),
            (quiet.runnable_after, "After it, {} tasks were runnable."),
            (quiet.max_runnable, "Quiet means at most {}."),
        )
        evidence = [text.format(f"{value:g}") for value, text in figures if value is not None]
        if quiet.compilers_during:
            evidence.append(f"Compilers ran outside the job: {listing(quiet.compilers_during)}.")
        if quiet.reaped:
            evidence.append(f"precheck stopped {plural(len(quiet.reaped), 'leaked process')}.")
        if quiet.refusals:
            evidence.append(f"precheck refused the host: {listing(list(quiet.refusals))}.")
        advice = "Treat this run's timings as noise, and run it again on a quiet host."
        return Words(
            f"The host was {', and '.join(parts)}.",
            evidence,
            advice if self.id == "host-busy" else "Nothing needs doing.",
        )
