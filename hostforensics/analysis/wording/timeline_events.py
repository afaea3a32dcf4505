"""The labelled moments on the timeline."""

from hostforensics.analysis.measures import job_ending
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording.kill_sentences import victim_name
from hostforensics.analysis.wording.terms import describe_gpu_event
from hostforensics.records.report import Report
from hostforensics.records.report.kills import Kill
from hostforensics.records.report.timeline import Mark
from hostforensics.records.session import JobEnd, JobStopped, Warned
from hostforensics.util.units import size


def of(report: Report, measures: Measures) -> list[Mark]:
    """Return a mark for each kill, warning and GPU event, and for the end of a job that failed."""
    recording = measures.recording
    marks = [
        Mark(kill.seconds, "kill", f"{victim_name(kill)} {_killed(kill)}")
        for kill in report.kills
        if kill.seconds is not None
    ]
    marks += [
        Mark(each.seconds, "gpu", describe_gpu_event(each))
        for each in report.gpu_events
        if each.seconds is not None
    ]
    marks += [
        Mark(each.t, "warning", f"warned with {size(each.room.left_bytes)} left")
        for each in recording.all(Warned)
    ]
    marks += [Mark(each.t, "stop", "stopped by --stop-below") for each in recording.all(JobStopped)]
    if (end := recording.last(JobEnd)) and end.exit_status:
        marks.append(Mark(end.t, "job", f"exit status {end.exit_status}"))
    if attached := job_ending.attached_end(measures):
        marks.append(Mark(attached.t, "job", "the process ended"))
    return marks


def _killed(kill: Kill) -> str:
    return "likely killed" if kill.certainty == "likely" else "killed"
