"""A holder in words."""

from hostforensics.analysis.measures.leaks import Proof
from hostforensics.analysis.pools import Share
from hostforensics.analysis.wording.terms import (
    HOLDERS,
    capitalised,
    pace,
    share,
    tmpfs_name,
    where,
)
from hostforensics.parsers.cgroup_path import EMPTY_DIR, is_dev_shm
from hostforensics.records.report.kills import Holder
from hostforensics.records.report.verdict import Culprit
from hostforensics.util.units import duration, size

_KINDS = {
    "shmem": "shared memory",
    "slab": "kernel memory",
    "hugetlb": "huge pages",
    "page-tables": "page tables",
    "locked": "locked files",
    "protected-cache": "cache under a memory.min",
    "unaccounted": "memory that no process or counter shows",
}
WITHOUT_HUGE_PAGES = (
    "To decide whether they inflate it, write madvise to"
    " /sys/kernel/mm/transparent_hugepage/enabled, or never if it is that already, and run it"
    " again."
)
_PROOFS: dict[Proof, str] = {
    "lasting": "",
    "namesakes": ", while its namesakes stayed as they were",
    "replaced": ", and went on once a killed worker had been replaced",
    "beneath": ", beneath the repeated peaks of another program",
}


def describe(holder: Holder, inside: str | None = None) -> str:
    """Return `14 cc1plus processes in container bbbbbbbbbbbb`, or the like."""
    place = where(holder.cgroup, holder.workload) if holder.cgroup != inside else ""
    if holder.kind == "process":
        return f"{holder.name}{place}"
    if holder.kind == "processes":
        return f"{holder.count} {holder.name} processes{place}"
    if holder.kind == "locked" and holder.name:
        return f"files that {holder.name}{place} had locked"
    if holder.kind == "protected-cache":
        return _KINDS[holder.kind] + place
    if holder.kind == "cgroup" and holder.count is None:
        return f"processes out of view{where(holder.cgroup, holder.workload)}"
    if holder.kind == "cgroup":
        return f"{holder.count} processes{place}, led by {holder.name},"
    if holder.name in HOLDERS and holder.kind != "shmem":
        return HOLDERS[holder.name] + place
    if holder.workload and (EMPTY_DIR.search(holder.name or "") or is_dev_shm(holder.name)):
        return tmpfs_name(holder.name, holder.workload)
    return _KINDS[holder.kind] + (f" ({holder.name})" if holder.name else "") + place


def named(holder: Holder) -> str:
    """Return `python3 (pid 7)`, or the name alone for several processes."""
    return f"{holder.name} (pid {holder.pid})" if holder.pid else holder.name or holder.kind


def verb(holder: Holder) -> str:
    """Return `held`, `likely took`, or the like."""
    return ("likely " if holder.certainty == "likely" else "") + (
        "held" if holder.count or holder.kind == "cgroup" else "took"
    )


def amount(holder: Holder, whole: int | None, of: str) -> str:
    """Return `600 MiB (64% of RAM)`, and its swap. A limit that was lowered is no whole."""
    text = share(holder.bytes, whole, of) if whole and holder.bytes <= whole else size(holder.bytes)
    return text + (f" and {size(holder.swap_bytes)} of swap" if holder.swap_bytes else "")


def grew(part: Share, inside: str | None, whole: int | None, of: str) -> str:
    """Return `agent had grown by 120 MiB, to 126 MiB (42% of the limit)`."""
    holder = part.holder
    who = named(holder) if holder.kind == "process" else describe(holder, inside)
    who += where(holder.cgroup, holder.workload) * (
        holder.kind == "process" and holder.cgroup != inside
    )
    by = f" by {size(part.grew_bytes)}," if part.steady_bytes else ""
    return f"{who} had grown{by} to {amount(holder, whole, of)}"


def blamed(culprit: Culprit, is_shared: bool) -> str:
    """Return `agent (pid 7) in unit agent.service: it grew by 120 MiB (likely)`.

    Unless the limit `is_shared`, it is the culprit's own, and being the largest says nothing.
    """
    name = None if culprit.name == culprit.kind and not culprit.count else culprit.name
    holder = Holder(culprit.kind, name, culprit.cgroup, culprit.bytes, culprit.certainty)
    holder.count, holder.workload = culprit.count, culprit.workload
    if culprit.kind == "process":
        holder.pid = culprit.pid
        holder.name = named(holder)
    who, they = describe(holder).rstrip(","), "they" if (culprit.count or 0) > 1 else "it"
    why = {
        "largest": ": the largest holder" * is_shared,
        "grew": f": {they} grew by {size(culprit.grew_bytes)}",
        "protected": ": the kernel cannot reclaim that",
    }[culprit.reason]
    return f"{who if culprit.count else capitalised(who)}{why} ({culprit.certainty})"


def leak(part: Share) -> str:
    """Return the sentence on what shows a leak."""
    assert part.leak
    proof, rate, seconds, _ = part.leak
    if not (seconds and rate):
        return f"{part.holder.name} had filled the swap with pages that it does not use."
    if proof == "sampled":
        return f"{part.holder.name} likely leaked: no other process was large enough for the climb."
    climb = f"grew steadily for {duration(seconds)}, at {pace(rate)}"
    return f"{part.holder.name} {climb}{_PROOFS[proof]}."


def huge_pages(count: int) -> str:
    """Return the hint on transparent huge pages."""
    return (
        f"{size(count)} was in transparent huge pages, which are resident whole however little of"
        " them is used."
    )


def held(holder: Holder, inside: str | None, whole: int | None, of: str) -> str:
    """Return `12 cc1 processes held 600 MiB (64% of RAM)`."""
    return f"{describe(holder, inside)} {verb(holder)} {amount(holder, whole, of)}"
