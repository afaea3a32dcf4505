"""A kill in one sentence: who died, where memory ran out, and who held it."""

from hostforensics.analysis.words import HOLDERS, share, where
from hostforensics.parsers.cgroup_path import owner
from hostforensics.records.report import Holder, Kill
from hostforensics.units import size

_KINDS = {
    "shmem": "shared memory",
    "slab": "kernel memory",
    "hugetlb": "huge pages",
    "page-tables": "page tables",
    "unaccounted": "memory that no process or counter shows",
}


def victim_name(kill: Kill) -> str:
    """Return the best name that the input has for who died."""
    victim = kill.victim
    if kill.killer == "systemd-oomd" and victim.cgroup:
        return f"Everything in {owner(victim.cgroup)}"
    return victim.name or (
        f"Process {victim.pid}" if victim.pid else f"A process{where(victim.cgroup)}"
    )


def describe(holder: Holder, inside: str | None = None) -> str:
    """Return `14 cc1plus processes in container bbbbbbbbbbbb`, or the like."""
    place = where(holder.cgroup) if holder.cgroup != inside else ""
    if holder.kind == "process":
        return f"{holder.name}{place}"
    if holder.kind == "processes":
        return f"{holder.count} {holder.name} processes{place}"
    if holder.kind == "cgroup":
        return f"{holder.count} processes{place}, led by {holder.name},"
    if holder.name in HOLDERS and holder.kind != "shmem":
        return HOLDERS[holder.name] + place
    return _KINDS[holder.kind] + (f" ({holder.name})" if holder.name else "") + place


def is_among_holders(kill: Kill) -> bool:
    """Say whether the victim is the holder, or one of its processes."""
    holder, victim = kill.holder, kill.victim
    if holder is None or holder.count is None:
        return False
    if holder.kind == "process":
        return holder.pid == victim.pid
    same_place = None in (holder.cgroup, victim.cgroup) or holder.cgroup == victim.cgroup
    return same_place and (holder.name == victim.name or holder.kind == "cgroup")


def shortage(kill: Kill) -> str:
    """Return where memory ran out, to follow `was killed`."""
    if kill.killer == "systemd-oomd":
        return "by systemd-oomd under memory pressure"
    if kill.killer == "earlyoom":
        return "by earlyoom as the host ran short"
    if kill.scope == "cgroup":
        limit = f"{size(kill.total_bytes)} " if kill.total_bytes else "memory "
        return (
            f"when {owner(kill.limited_cgroup) if kill.limited_cgroup else 'its cgroup'} reached"
            f" its {limit}limit"
        )
    if kill.scope in ("cpuset", "mempolicy"):
        return "when the allowed NUMA nodes ran out" + (
            " though the host had room" if kill.cause == "node-limit" else ""
        )
    return "in a host-wide shortage" if kill.scope == "global" else "for lack of memory"


def held(kill: Kill, holder: Holder) -> str:
    """Return `12 cc1 processes held 600 MiB (64% of RAM)`."""
    of = "the limit" if kill.scope == "cgroup" else "RAM"
    amount = (
        share(holder.bytes, kill.total_bytes, of)
        if kill.total_bytes and kill.killer != "systemd-oomd"
        else size(holder.bytes)
    )
    verb = ("likely " if holder.certainty == "likely" else "") + (
        "held" if holder.count else "took"
    )
    if is_among_holders(kill) and holder.kind == "process":
        return f"it {verb} the most itself, {amount}"
    if is_among_holders(kill) and holder.kind == "processes":
        return f"it was one of {describe(holder, kill.limited_cgroup)} that {verb} {amount}"
    return f"{describe(holder, kill.limited_cgroup)} {verb} {amount}"


def sentence(kill: Kill) -> str:
    """Return the verdict on one kill."""
    weight = f" ({size(kill.victim.rss_bytes)})" if kill.victim.rss_bytes else ""
    killed = (
        f"{victim_name(kill)}{weight} was {'likely ' if kill.certainty == 'likely' else ''}killed"
    )
    if kill.cause == "manual":
        return f"{killed} on request, through SysRq, and not because memory ran out."
    if kill.cause == "fragmentation":
        return f"{killed} because memory was fragmented, not because it was short."
    if kill.holder is None:
        anon = (kill.buckets or {}).get("anon") or 0
        if kill.total_bytes and 2 * anon > kill.total_bytes:
            return (
                f"{killed} {shortage(kill)}. Processes held {size(anon)}, but the input does not"
                " show which."
            )
        return f"{killed} {shortage(kill)}. The input does not show who held the memory."
    is_named = kill.victim.name is not None and kill.cause != "unknown"
    # Inside a limit, the victim may well have made the files or the kernel objects itself.
    is_bystander = is_named and not is_among_holders(kill) and kill.scope != "cgroup"
    return (
        f"{killed} {'as a bystander ' if is_bystander else ''}{shortage(kill)}:"
        f" {held(kill, kill.holder)}."
    )
