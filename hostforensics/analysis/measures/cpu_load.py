"""Was the host quiet before, during and after the job? If not, its timings are noise."""

from hostforensics.analysis.measures.core import Measures
from hostforensics.domain import process_kinds
from hostforensics.records.gate import HostState, LoadAfter
from hostforensics.records.report.job import Quiet


def of(measures: Measures) -> Quiet | None:
    """Return the load around the job, if `--host-state` asked for it."""
    state, after = measures.recording.last(HostState), measures.recording.last(LoadAfter)
    if state:
        precheck = state.precheck
        window = precheck.samples[-precheck.window_samples :]
        found = Quiet(
            precheck.max_runnable, precheck.passed, [each.check for each in precheck.refusals]
        )
        found.runnable_before = round(sum(window) / len(window), 2) if window else None
        found.reaped = [each.name for each in precheck.reaped if each.outcome == "stopped"]
    elif after:
        found = Quiet(after.snapshot.cpus / 4)
    else:
        return None
    if after:
        found.other_cpus_during = after.other_cpus
        found.runnable_after = (
            None if after.snapshot.runnable is None else round(after.snapshot.runnable, 2)
        )
    if measures.processes.of_job:
        found.compilers_during = sorted(
            {
                each.name
                for each in measures.processes.by_id.values()
                if not each.in_job and process_kinds.is_compiler(each.name)
            }
        )
    figures = found.runnable_before, found.other_cpus_during, found.runnable_after
    found.before, found.during, found.after = (
        None if each is None else each <= found.max_runnable for each in figures
    )
    return found
