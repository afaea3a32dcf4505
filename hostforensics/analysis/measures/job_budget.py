"""The job against the budget that `--fail-above` gave it."""

from typing import NamedTuple

from hostforensics.analysis.measures import job_peak
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.domain import budget
from hostforensics.records.session import JobStart
from hostforensics.records.watched_job import JobPeak


class Budget(NamedTuple):
    """The budget, what was seen of the job, and the answer that `collect` gave too."""

    bytes: int
    seen: budget.Seen
    outcome: budget.Outcome


@cached
def of(measures: Measures) -> Budget | None:
    """Return it, if the job had a budget."""
    recording = measures.recording
    watched = recording.last(JobPeak)
    given = (each.budget_bytes for each in (recording.last(JobStart), watched) if each)
    if (count := next((each for each in given if each is not None), None)) is None:
        return None
    peak, has_glob = job_peak.of(measures), bool(recording.host and recording.host.job_cgroups)
    seen = budget.Seen(
        watched,
        is_whole=not job_peak.outlasts_recording(measures),
        client=peak.client,
        has_container=peak.container is not None,
        has_unmatched_glob=has_glob and not measures.processes.job_cgroups,
    )
    return Budget(count, seen, budget.check(count, seen))
