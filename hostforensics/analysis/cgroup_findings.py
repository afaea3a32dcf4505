"""Which cgroups are at their limit, and is it their processes that fill them?"""

from hostforensics.analysis import remedies
from hostforensics.analysis.words import (
    BUCKETS,
    RECLAIMABLE,
    describe_shmem,
    largest_buckets,
    listing,
    sentence,
)
from hostforensics.records.report import Cgroup, Finding, Kill, Memory
from hostforensics.units import percent, size

_NEAR_SHARE = 0.9
_MOST_FINDINGS = 5
_ADVICE = {
    "shmem": (
        "Files that it wrote to tmpfs, such as /dev/shm or a memory-backed volume, count against"
        " its limit until they are deleted."
    ),
    "sockets": remedies.for_hidden("sockets"),
    "kernel_other": (
        "Full pipes and Unix sockets are the usual cause: find the reader that has stopped."
    ),
    "page_tables": remedies.PAGE_TABLES,
    "slab_unreclaimable": (
        "It holds many kernel objects, such as open files, sockets or tmpfs inodes."
    ),
}


def findings(cgroups: list[Cgroup], kills: list[Kill], memory: Memory | None) -> list[Finding]:
    """Return a finding for each cgroup near its own limit. One with a kill has that instead."""
    killed = {kill.limited_cgroup for kill in kills if not kill.earlier}
    near = [
        (each, each.own_limit_bytes)
        for each in cgroups
        if each.own_limit_bytes
        and each.peak_bytes >= _NEAR_SHARE * each.own_limit_bytes
        and each.path not in killed
    ]
    found = [_finding(cgroup, limit, memory) for cgroup, limit in near]
    return sorted(found, key=lambda finding: finding.severity != "warning")[:_MOST_FINDINGS]


def _finding(cgroup: Cgroup, limit: int, memory: Memory | None) -> Finding:
    held = {name: count or 0 for name, count in cgroup.buckets.items() if name not in RECLAIMABLE}
    reached = sentence(
        f"{cgroup.owner} reached {percent(cgroup.peak_bytes, limit)} of its {size(limit)} limit"
    )[:-1]
    raise_it = (
        f"raise the limit ({remedies.limit_setting(cgroup.path, limit * 1.25, round_up=True)})"
    )
    evidence = [f"Its path is {cgroup.path}."]
    if cgroup.limit_hits:
        evidence.append(f"It ran into the limit {cgroup.limit_hits:,} times during the recording.")
    if not held:
        evidence.append("Its memory.stat was not recorded, so cache cannot be told from the rest.")
        return Finding(
            "cgroup-near-limit", "info", f"{reached}.", evidence, "Read its memory.stat."
        )
    cache = sum(cgroup.buckets.get(name) or 0 for name in RECLAIMABLE)
    evidence.append(
        f"At its fullest poll it held {listing(largest_buckets(cgroup.buckets))}, and {size(cache)}"
        " of cache."
    )
    if (cgroup.usage_bytes or 0) < 0.8 * limit and cache < 0.3 * limit:
        title = f"{reached} between two polls, so what filled it was not seen."
        return Finding("cgroup-spike", "info", title, evidence, "Record with a shorter --interval.")
    if sum(held.values()) < 0.8 * limit:
        title = f"{reached}, but {size(cache)} of that is cache, which the kernel frees on demand."
        return Finding("cgroup-full-of-cache", "info", title, evidence, "Nothing needs doing.")
    largest = max(held, key=lambda name: held[name])
    if largest == "anon":
        title = f"{reached}; its processes hold {size(held['anon'])}."
        return Finding(
            "cgroup-near-limit",
            "warning",
            title,
            evidence,
            sentence(f"{raise_it}, or run less in it"),
        )
    if largest == "shmem" and (top := remedies.largest_shmem(memory)):
        evidence.append(f"The host's largest holder of shared memory is {describe_shmem(top)}.")
    title = (
        f"{reached}, though its processes hold only {size(held['anon'])}: {size(held[largest])} is"
        f" {BUCKETS[largest].label}."
    )
    return Finding(
        "cgroup-near-limit",
        "warning",
        title,
        evidence,
        f"{_ADVICE.get(largest, 'Restart what runs in it.')} Or {raise_it}.",
    )
