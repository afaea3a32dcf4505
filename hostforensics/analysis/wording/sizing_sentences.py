"""The job's peak and the limit to set, in words."""

from hostforensics.analysis.cure import Plan
from hostforensics.analysis.wording import cure_sentences
from hostforensics.analysis.wording.terms import at_most, listing
from hostforensics.records.report.job import Sizing
from hostforensics.util.units import MIB, duration, size

# What held less of the peak than this share is not named.
_NAMED_SHARE = 0.1
# Any small process has a large share in the kernel, which is no news.
_NAMED_KERNEL_BYTES = 4 * MIB


def advice(job: Plan, sizing: Sizing, recorder_bytes: int, is_inline: bool = True) -> str:
    """Return the sentences on the job's limit."""
    text = cure_sentences.sentence(job, is_inline)
    if job.basis != "peak":
        return text
    if sizing.at_least:
        text += " It may need more, since a higher peak may have been missed."
    if (sizing.mapped_bytes or 0) > (job.size or 0):
        text += (
            f" It also mapped {size(sizing.mapped_bytes)} of files, which the kernel can drop. Add"
            " that if it reads them again and again."
        )
    if recorder_bytes >= _NAMED_SHARE / 2 * (job.size or 0):
        text += (
            f" hostforensics ran under the same limit, and took {size(recorder_bytes)} that this"
            " leaves out."
        )
    return text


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


def workers(sizing: Sizing) -> str | None:
    """Return a sentence on the limit for each number of workers."""
    if not sizing.workers:
        return None
    kind = "threads" if sizing.workers_are_threads else "processes"
    rows = ", ".join(f"{size(each.limit_bytes)} for {each.count}" for each in sizing.workers)
    return f"The limit by the number of {sizing.worker_name} {kind}: {rows}."


def largest_step(sizing: Sizing) -> str | None:
    """Return a sentence on the job's largest step."""
    if not sizing.steps:
        return None
    step = sizing.steps[0]
    subject = f" on {step.subject}" if step.subject else ""
    return f"Its largest step was {step.name}{subject}, at {size(step.peak_bytes)}."
