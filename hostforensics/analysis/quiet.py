"""Was the host quiet before, during and after the job? If not, its timings are noise."""

from hostforensics import kinds
from hostforensics.analysis.context import Context
from hostforensics.analysis.words import listing
from hostforensics.records.gate import HostState, LoadAfter
from hostforensics.records.report import Finding, Quiet
from hostforensics.units import plural


def of(context: Context) -> Quiet | None:
    """Return the load around the job, if `--host-state` asked for it."""
    state, after = context.recording.last(HostState), context.recording.last(LoadAfter)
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
    if context.processes.of_job:
        found.compilers_during = sorted(
            {
                each.name
                for each in context.processes.by_id.values()
                if not each.in_job and kinds.is_compiler(each.name)
            }
        )
    figures = found.runnable_before, found.other_cpus_during, found.runnable_after
    found.before, found.during, found.after = (
        None if each is None else each <= found.max_runnable for each in figures
    )
    return found


def findings(quiet: Quiet | None) -> list[Finding]:
    """Return one finding, which says so also when all was quiet."""
    if quiet is None:
        return []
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
    title = f"The host was {', and '.join(parts)}."
    if False in phases.values():
        return [
            Finding(
                "host-busy",
                "warning",
                title,
                evidence,
                "Treat this run's timings as noise, and run it again on a quiet host.",
            )
        ]
    return [Finding("host-quiet", "info", title, evidence, "Nothing needs doing.")]
