"""The verdict in a sentence or two. Only a host that was wholly seen is called healthy."""

from hostforensics.analysis import culprit
from hostforensics.analysis.diagnosis import Diagnosis, Rank
from hostforensics.analysis.measures.coverage import BlindSpot
from hostforensics.analysis.wording import allocation_sentences, question_sentences
from hostforensics.analysis.wording.not_measured import BLIND_SPOTS
from hostforensics.analysis.wording.terms import (
    at_most,
    largest_uses,
    listing,
    share,
    workload_name,
)
from hostforensics.records.report import Report
from hostforensics.records.report.job import Command, Test
from hostforensics.records.report.source import Stretch
from hostforensics.util.units import plural, size

_NOTHING_FOUND = (
    "This text shows no memory failure, which does not rule one out. It was searched for OOM kills,"
    " programs' out-of-memory errors, SIGKILL or status 137, and the output of tools such as"
    " `free`."
)
_OF_THE_JOB = (Rank.KILL, Rank.REFUSAL, Rank.JOB_END, Rank.GROWTH)
_BAD_ENDS = {
    "previous-boot-abrupt": "The previous boot ended abruptly.",
    "previous-boot-panic": "The previous boot ended in a kernel panic.",
}


def of(report: Report, diagnoses: list[Diagnosis], blind: list[BlindSpot]) -> str:
    """Return the headline of a report that is otherwise complete."""
    lead = diagnoses[0] if report.verdict.finding else None
    if stretch := report.source.stretch:
        return _of_stretch(report, stretch, lead, blind)
    title = report.findings[0].title if lead else _no_diagnosis(report, blind)
    tells_job = lead is not None and lead.rank == Rank.JOB_END
    job = None if tells_job or report.command is None else outcome(report.command)
    if job and (limit := _limit(report)):
        job += f" {limit}"
    # A job's report opens with the job. Its kill, refusal or growth is about the job already.
    is_cause = lead is not None and lead.rank in _OF_THE_JOB and not lead.is_past
    is_cause |= bool(lead and report.command and report.command.exit_status)
    parts = (
        [title, _cut_off(report.tests), job] if is_cause else [job, _cut_off(report.tests), title]
    )
    if report.profiling and report.profiling.names_a_place and _is_jobs_memory(lead):
        place = parts.index(title) + 1 if lead else parts.index(title)
        parts.insert(place, allocation_sentences.named(report.allocations[0]))
    if lead and lead.is_past:
        parts += [_then(report, lead), _now(report)]
    if lead and lead.is_next_door:
        parts = [job, f"Outside the job: {title}"]
    elif any(each.is_next_door and each.rank == Rank.KILL for each in diagnoses):
        parts.append("An OOM kill meanwhile hit a process outside the job.")
    elif not lead and any(each.is_next_door and each.is_news for each in diagnoses):
        parts = [job, "Memory outside the job grew steadily meanwhile."]
    if not lead and (earlier := sum(bool(kill.earlier) for kill in report.kills)):
        last = [kill.victim.workload for kill in report.kills if kill.earlier][-1]
        whose = f" The last was in {workload_name(last)}." if last and last.pod else ""
        parts.append(
            f"The log also has {plural(earlier, 'earlier OOM kill')}, from before the recording."
            + whose
        )
    if report.fit:
        parts.insert(0, question_sentences.fit(report, report.fit))
    return " ".join(filter(None, parts))


def _of_stretch(
    report: Report, stretch: Stretch, lead: Diagnosis | None, blind: list[BlindSpot]
) -> str:
    title = report.findings[0].title if lead else _no_diagnosis(report, blind)
    job = question_sentences.job(report, stretch)
    parts = [job]
    if stretch.is_moment or any(each.outcome == "killed" for each in report.tests):
        parts.append(_cut_off(report.tests))
    elif report.tests:
        parts.append(question_sentences.tests(report.tests))
    parts += [] if stretch.is_moment else [question_sentences.growth(report.growth)]
    if report.command and report.command.exit_status and not (lead and lead.rank == Rank.JOB_END):
        parts.append(f"The command exited with status {report.command.exit_status}.")
    if lead and lead.is_next_door:
        title = f"Outside the job: {title}"
    parts.insert(0 if lead and not lead.is_next_door else len(parts), title)
    return " ".join(filter(None, [f"{question_sentences.when(stretch)}:", *parts]))


def _then(report: Report, lead: Diagnosis) -> str | None:
    """Return how the previous boot ended, if that was badly and the title does not say so."""
    ids = {each.id for each in report.findings} - {lead.id}
    return next((text for name, text in _BAD_ENDS.items() if name in ids), None)


def _now(report: Report) -> str | None:
    memory = report.memory
    if memory is None or memory.available_bytes is None:
        return None
    return f"Now {share(memory.available_bytes, memory.total_bytes)} is available."


def _is_jobs_memory(lead: Diagnosis | None) -> bool:
    """The job's code is no part of the verdict where somebody else is to blame."""
    pool = lead.sign.pool if lead and lead.sign else None
    blame = culprit.of(pool)
    if pool and pool.ran_out not in ("host", "cgroup", "heap", "address-space", "commit", None):
        return False
    return not (blame and (blame.share.holder.in_job is False or blame.share.is_of_a_kind))


def outcome(command: Command) -> str:
    """Return a sentence on how the job ended, and on its peak."""
    peaked = "had a peak of at least" if command.peak_is_lower_bound else "peaked at"
    peak = f"{peaked} {size(command.peak_bytes)}"
    if command.exit_status is None:
        return f"The job {peak}." if command.peak_bytes else "The job was not measured."
    has_failed = command.exit_status or command.killed_by == "stop-below"
    ending = f"exited with status {command.exit_status}" if has_failed else "succeeded"
    if command.peak_bytes:
        return f"The command {ending} and {peak}."
    return f"The command {ending}, and its memory was not measured."


def _limit(report: Report) -> str | None:
    """Only a job that did all its work shows what it needs."""
    sizing, command = report.sizing, report.command
    if not (sizing and sizing.limit_bytes and command) or command.exit_status != 0 or report.fit:
        return None
    may_be_its = (kill.victim.in_job is not False and not kill.earlier for kill in report.kills)
    if report.verdict.ran_out == "cgroup" or any(may_be_its):
        return None
    more = " or more" if sizing.at_least else ""
    heap = f", and a heap of {size(sizing.heap_bytes)}" if sizing.heap_bytes else ""
    return f"Give it a RAM limit of {size(sizing.limit_bytes)}{more}{heap}."


def _cut_off(tests: list[Test]) -> str | None:
    running = [each for each in tests if each.peak_is_lower_bound]
    if len(running) > 1:
        names = at_most((each.name for each in running), 4)
        return f"The tests {listing(names)} were running."
    if running:
        growth = running[0].growth_bytes
        return f"The test {running[0].name} was running" + (
            f", and had grown by at least {size(growth)}." if growth is not None else "."
        )
    return None


def _no_diagnosis(report: Report, blind: list[BlindSpot]) -> str:
    memory = report.memory
    if report.vgpu and memory is None:
        used = sum(device.used_bytes for region in report.vgpu for device in region.devices)
        slots = plural(sum(region.live_slots or 0 for region in report.vgpu), "live vGPU slot")
        is_torn = any(each.error for each in report.vgpu)
        torn = " A region is torn, so its figures may be off." if is_torn else ""
        return f"{slots} with {size(used)} in use, and no quota is near.{torn}"
    if memory is None:
        if report.source.kind != "log":
            return "The host's memory was not measured, so there is no verdict on it."
        return " ".join([*(each.title for each in report.findings[:1]), _NOTHING_FOUND])
    if memory.available_bytes is None:
        return (
            f"This meminfo is incomplete: it shows {size(memory.total_bytes)} of RAM, but not how"
            " much was available."
        )
    available = f"{share(memory.available_bytes, memory.total_bytes)} was available"
    available = f"at least {available}" if report.poll_count > 1 else available
    if blind:
        # The host's own figures are whole, however little of the cgroups is in view.
        is_whole = set(blind) <= {"cgroups", "outer-limits"}
        start = "The host's memory is healthy:" if is_whole else "Nothing in view is wrong, and"
        return f"{start} {available}; but {BLIND_SPOTS[blind[0]]}."
    uses = "" if report.command else largest_uses(memory.buckets)
    return f"The host's memory is healthy: {available}. {uses}".rstrip()
