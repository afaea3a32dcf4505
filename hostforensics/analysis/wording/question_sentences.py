"""The answers to `--fit`, `--at`, `--from` and `--to`, which open a headline."""

from hostforensics.analysis.wording.terms import at_most, bucket_name, cgroup_name, listing
from hostforensics.records.report import Report
from hostforensics.records.report.job import Fit, Test
from hostforensics.records.report.memory import Growth
from hostforensics.records.report.source import Stretch
from hostforensics.util.units import elapsed, plural, size

# A step with less of the job than this is a shell or a wrapper.
_NAMED_SHARE = 0.05
# A process that grew by this share of the most that anything did is the more telling answer.
_TELLING_SHARE = 0.5


def fit(report: Report, found: Fit) -> str:
    """Return whether the job fits, and how many workers do."""
    limit, work = size(found.limit_bytes), "The job" if report.sizing else "This work"
    if any(each.action == "fix-leak" for each in report.cures):
        return f"{work} likely leaks, and a leak fills {limit} as it does any limit."
    when = "while it was recorded" if report.command and report.command.pid else "as it ran"
    needs = f": it needs {size(found.needed_bytes)}" if found.needed_bytes else ""
    text = f"{work} {'fits' if found.fits else 'does not fit'} in {limit} {when}{needs}."
    if found.fits is None:
        text = f"Whether {work.lower()} fits in {limit} is not known: its full need was not seen."
    if found.workers is None:
        return text
    kind = f"{found.worker_name} {'thread' if found.workers_are_threads else 'process'}"
    if not found.workers:
        return f"{text} Not even one {kind} fits."
    guess = ", as a guess" * found.is_guess
    return f"{text} There is room for {plural(found.workers, kind)}{guess}."


def when(stretch: Stretch) -> str:
    """Return `At 2.0 s`, or `From 2.0 s to 5.0 s`."""
    start, end = elapsed(stretch.start_seconds), elapsed(stretch.end_seconds)
    return f"At {start}" if stretch.is_moment else f"From {start} to {end}"


def job(report: Report, stretch: Stretch) -> str | None:
    """Return what the job held then, and what ran, with the subjects."""
    sizing = report.sizing
    if not (sizing and sizing.peak_bytes):
        return None
    subjects: dict[str, list[str]] = {}
    for each in sizing.steps:
        if each.peak_bytes >= _NAMED_SHARE * sizing.peak_bytes:
            its = subjects.setdefault(each.name, [])
            its += [each.subject] if each.subject and each.subject != each.name else []
    steps = [
        name + (f" (on {listing(at_most(dict.fromkeys(its), 4))})" if its else "")
        for name, its in subjects.items()
    ]
    held = ("held " if stretch.is_moment else "reached ") + "at least " * sizing.at_least
    ran = f", and ran {listing(at_most(steps, 3))}" if steps else ""
    return f"The job {held}{size(sizing.peak_bytes)}{ran}."


def tests(ran: list[Test]) -> str:
    """Return which tests ran, and the one that grew most if each is measured."""
    if len(ran) > 1 and all(each.growth_bytes is not None for each in ran):
        return f"Of {len(ran):,} tests, {ran[0].name} grew most: {size(ran[0].growth_bytes or 0)}."
    names = listing(at_most((each.name for each in ran), 3))
    return f"The {'tests' if len(ran) > 1 else 'test'} {names} ran."


def growth(table: list[Growth]) -> str:
    """Return what grew most."""
    if not table:
        return "Nothing in RAM ended notably larger than it began."
    least = _TELLING_SHARE * table[0].grew_bytes
    top = next((e for e in table if e.kind == "process" and e.grew_bytes >= least), None)
    top = top or next((e for e in table if e.kind == "cgroup" and e.grew_bytes >= least), table[0])
    name = {
        "process": f"{top.name} (pid {top.pid})",
        "cgroup": cgroup_name(top.name, top.workload),
    }.get(top.kind) or bucket_name(top.name)
    return f"The largest growth was in {name}: {size(top.grew_bytes)}."
