"""The job's peak and the limit to set, in words."""

from msgspec.structs import replace

from hostforensics.analysis.facts import Resources, Sized
from hostforensics.analysis.wording import pod_sentences, settings
from hostforensics.analysis.wording.terms import at_most, listing
from hostforensics.records.report.job import Sizing
from hostforensics.util.units import MIB, duration, size

_HEAP_OPTIONS = {"jvm": ("The JVM", "-Xmx{}m"), "node": ("Node", "--max-old-space-size={}")}
# What held less of the peak than this share is not named.
_NAMED_SHARE = 0.1
# Any small process has a large share in the kernel, which is no news.
_NAMED_KERNEL_BYTES = 4 * MIB


def with_sentences(sized: Sized) -> Sizing:
    """Return the sizing with its setting and its advice."""
    sizing = sized.sizing
    if sizing.limit_bytes is None:
        return sizing
    setting = settings.on("cgroup", sized.platform, sizing.limit_bytes)
    advice = f"Set {setting}."
    if sized.was_cut_short:
        advice = f"Try {setting}: a kill cut the job short, so it may need more."
    elif sizing.at_least:
        advice = f"Set {setting}, or more, since a higher peak may have been missed."
    if sized.own_heap:
        runtime, heap_bytes, limit_bytes = sized.own_heap
        name, option = _HEAP_OPTIONS[runtime]
        advice += (
            f" {name} takes only a share of that for its heap; with"
            f" `{option.format(heap_bytes // MIB)}`, {size(limit_bytes)} is enough."
        )
    if sized.maps_data:
        advice += (
            f" It also mapped {size(sizing.mapped_bytes)} of files, which the kernel can drop. Add"
            " that if it reads them again and again."
        )
    if sized.recorder_bytes:
        advice += f" Add {size(sized.recorder_bytes)} if hostforensics runs under it too."
    snippet = pod_sentences.snippet(
        Resources(sized.workload, sizing.limit_bytes, sizing.limit_bytes)
    )
    return replace(sizing, setting=setting, advice=advice, snippet=snippet)


def moment(sizing: Sizing) -> str | None:
    """Return a sentence on when the job peaked, and on what ran then."""
    if sizing.peak_seconds is None or not sizing.peak_bytes:
        return None
    holders = [
        f"{size(each.bytes)} in {f'{each.count} ' if each.count > 1 else ''}{each.name}"
        for each in sizing.at_peak
        if each.bytes >= _NAMED_SHARE * sizing.peak_bytes
    ]
    held = f", with {listing(at_most(holders, 3))}" if holders else ""
    said = f"The peak came after {duration(sizing.peak_seconds)}{held}."
    if (sizing.kernel_bytes or 0) >= max(_NAMED_SHARE * sizing.peak_bytes, _NAMED_KERNEL_BYTES):
        said += f" Kernel stacks and page tables took {size(sizing.kernel_bytes)} of it."
    return said


def largest_step(sizing: Sizing) -> str | None:
    """Return a sentence on the job's largest step."""
    if not sizing.steps:
        return None
    step = sizing.steps[0]
    subject = f" on {step.subject}" if step.subject else ""
    return f"Its largest step was {step.name}{subject}, at {size(step.peak_bytes)}."
