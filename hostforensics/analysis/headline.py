"""The verdict in a sentence or two. Only a host that was measured is called healthy."""

from hostforensics.analysis import job, tests
from hostforensics.analysis.words import largest_buckets, listing, share
from hostforensics.records.report import Report
from hostforensics.units import plural, size


def of(report: Report) -> str:
    """Return the headline of a report that is otherwise complete."""
    lead = next((each for each in report.findings if each.severity != "info"), None)
    parts = [lead.title] if lead else [_all_is_well(report)]
    parts += filter(None, [tests.cut_off(report.tests)])
    if report.command and not (lead and lead.id.startswith("job-")):
        parts.append(job.outcome(report.command))
        if (
            lead
            and lead.id == "oom-kill"
            and not any(kill.victim.in_job is not False for kill in report.kills)
        ):
            parts.append("No victim was the job's.")
    earlier = sum(bool(kill.earlier) for kill in report.kills)
    if earlier and not lead:
        parts.append(
            f"The log also has {plural(earlier, 'earlier OOM kill')}, from before the recording."
        )
    return " ".join(parts)


def _all_is_well(report: Report) -> str:
    memory, kind = report.memory, report.source.kind
    if report.vgpu and memory is None:
        used = sum(device.used_bytes for region in report.vgpu for device in region.devices)
        slots = sum(region.live_slots or 0 for region in report.vgpu)
        torn = (
            " A region is torn, so its figures may be off."
            if any(each.error for each in report.vgpu)
            else ""
        )
        return (
            f"{plural(slots, 'live vGPU slot')} with {size(used)} in use, and no quota is"
            f" near.{torn}"
        )
    if memory is None:
        if kind == "log":
            return "No OOM kill is in this text." + (
                f" {report.findings[0].title}" if report.findings else ""
            )
        return "The host's memory was not measured, so there is no verdict on it."
    if memory.available_bytes is None:
        return (
            f"This meminfo is incomplete: it shows {size(memory.total_bytes)} of RAM, but not how"
            " much was available."
        )
    available = f"{share(memory.available_bytes, memory.total_bytes)} was available"
    available = f"at least {available}" if report.poll_count > 1 else available
    if memory.buckets.get("unaccounted") is None:
        why = next(
            each.why for each in report.not_measured if each.what == "the unaccounted remainder"
        )
        return f"Nothing in view is wrong, and {available}; but {why}."
    held = listing(largest_buckets(memory.buckets))
    most = f" The most was in {held}." if held and report.command is None else ""
    return f"The host's memory is healthy: {available}.{most}"
