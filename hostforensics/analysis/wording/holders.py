"""A holder in words."""

from hostforensics.analysis.wording.terms import HOLDERS, is_dev_shm, share, tmpfs_name, where
from hostforensics.parsers.cgroup_path import EMPTY_DIR
from hostforensics.records.report.kills import Holder
from hostforensics.util.units import size

_KINDS = {
    "shmem": "shared memory",
    "slab": "kernel memory",
    "hugetlb": "huge pages",
    "page-tables": "page tables",
    "unaccounted": "memory that no process or counter shows",
}


def describe(holder: Holder, inside: str | None = None) -> str:
    """Return `14 cc1plus processes in container bbbbbbbbbbbb`, or the like."""
    place = where(holder.cgroup, holder.workload) if holder.cgroup != inside else ""
    if holder.kind == "process":
        return f"{holder.name}{place}"
    if holder.kind == "processes":
        return f"{holder.count} {holder.name} processes{place}"
    if holder.kind == "cgroup":
        return f"{holder.count} processes{place}, led by {holder.name},"
    if holder.name in HOLDERS and holder.kind != "shmem":
        return HOLDERS[holder.name] + place
    if holder.workload and (EMPTY_DIR.search(holder.name or "") or is_dev_shm(holder.name)):
        return tmpfs_name(holder.name, holder.workload)
    return _KINDS[holder.kind] + (f" ({holder.name})" if holder.name else "") + place


def verb(holder: Holder) -> str:
    """Return `held`, `likely took`, or the like."""
    return ("likely " if holder.certainty == "likely" else "") + (
        "held" if holder.count else "took"
    )


def amount(holder: Holder, whole: int | None, of: str) -> str:
    """Return `600 MiB (64% of RAM)`, and its swap. A limit that was lowered is no whole."""
    text = share(holder.bytes, whole, of) if whole and holder.bytes <= whole else size(holder.bytes)
    return text + (f" and {size(holder.swap_bytes)} of swap" if holder.swap_bytes else "")


def held(holder: Holder, inside: str | None, whole: int | None, of: str) -> str:
    """Return `12 cc1 processes held 600 MiB (64% of RAM)`."""
    return f"{describe(holder, inside)} {verb(holder)} {amount(holder, whole, of)}"
