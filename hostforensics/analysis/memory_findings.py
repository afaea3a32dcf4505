"""Is anything wrong with the host's memory? Cache is never a problem, and neither is size alone."""

from collections.abc import Iterator

from hostforensics.analysis import remedies
from hostforensics.analysis.context import Context
from hostforensics.analysis.words import (
    BUCKETS,
    describe_hidden,
    describe_shmem,
    largest_buckets,
    listing,
    sentence,
    share,
)
from hostforensics.records.report import Finding, Kill, Memory, Severity
from hostforensics.units import MIB, duration, plural, size

_LOW_SHARE, _TIGHT_SHARE = 0.05, 0.25
_MANY_DYING_CGROUPS = 1000


class _Host:
    def __init__(self, context: Context, memory: Memory) -> None:
        self.context, self.memory, self.total = context, memory, memory.total_bytes
        available = memory.available_bytes
        self.is_tight = available is not None and available < _TIGHT_SHARE * self.total
        self.is_paste = context.recording.kind == "meminfo"

    def bucket(self, name: str) -> int:
        return self.memory.buckets.get(name) or 0

    def is_notable(self, count: int, least_share: float = 0.02) -> bool:
        return count > max(least_share * self.total, min(256 * MIB, self.total / 20))

    def severity(self, count: int, warn_share: float) -> Severity:
        """Half of that share is enough where memory is tight."""
        return (
            "warning" if count > self.total * warn_share * (0.5 if self.is_tight else 1) else "info"
        )

    def advice(self, text: str) -> str:
        return (
            f"Run `{remedies.RECORD}` on that host to name the holder. {text}"
            if self.is_paste
            else text
        )


def findings(context: Context, memory: Memory, kills: list[Kill]) -> list[Finding]:
    """Return what stands out at the tightest poll, the largest first."""
    host = _Host(context, memory)
    sized = [*_remainder(host), *_shmem(host), *_kernel(host)]
    found = [finding for _, finding in sorted(sized, key=lambda each: -each[0])]
    ran_out = any(
        kill.earlier is False and kill.scope == "global" and kill.holder for kill in kills
    )
    low = [] if ran_out else list(_low_memory(host))
    # A shortage leads, unless something that no process shows is the larger part of it.
    leads = max((count for count, _ in sized), default=0) < host.bucket("anon")
    return [*(low if leads else []), *found, *([] if leads else low), *_pressure(context)]


def _remainder(host: _Host) -> Iterator[tuple[int, Finding]]:
    memory, total = host.memory, host.total
    remainder, left = host.bucket("unaccounted"), memory.unexplained_bytes or 0
    evidence = [f"MemTotal less every counter leaves {size(remainder)}."]
    for holder in memory.unaccounted_holders:
        if host.is_notable(holder.bytes):
            likely = "likely " if holder.certainty == "likely" else ""
            title = (
                f"{share(holder.bytes, total)} that no process shows is {likely}in"
                f" {describe_hidden(holder)}."
            )
            notes = [sentence(holder.overlaps)] if holder.overlaps else []
            # These are caches or settings, and matter only when memory is short.
            benign = holder.name in ("zfs_arc", "zram", "zswap", "ttm_pool") and not host.is_tight
            severity = "info" if benign else host.severity(holder.bytes, 0.1)
            yield (
                holder.bytes,
                Finding(
                    f"hidden-{holder.name.replace('_', '-')}",
                    severity,
                    title,
                    evidence + notes,
                    remedies.for_hidden(holder.name),
                ),
            )
    if host.is_notable(left):
        evidence += [
            f"{size(each.bytes)} of it is in {describe_hidden(each)}."
            for each in memory.unaccounted_holders[:3]
        ]
        evidence += [
            f"Largest allocation site: {each.name}, {size(each.bytes)}."
            for each in memory.allocation_sites[:2]
        ]
        if host.is_paste and "HugePages_Total" not in host.context.recording.meminfo:
            evidence.append(
                "The paste has no lines on huge pages. If they were cut off, it may be those."
            )
        evidence.append(
            "A large remainder alone does not prove a leak: busy, healthy hosts show 5% and more."
        )
        title = (
            f"{share(left, total)} is in use but unaccounted: no counter or known holder"
            " explains it."
        )
        yield (
            left,
            Finding(
                "unaccounted",
                host.severity(left, 0.2),
                title,
                evidence,
                remedies.UNSEEN if host.is_paste else remedies.UNEXPLAINED,
            ),
        )
    elif remainder < -max(0.01 * total, MIB):
        title = (
            f"The counters add up to {size(-remainder)} more than MemTotal, so some memory is"
            " counted twice."
        )
        yield (
            0,
            Finding(
                "double-counted",
                "info",
                title,
                evidence,
                "Read the ledger as approximate. The file may be edited or emulated.",
            ),
        )


def _shmem(host: _Host) -> Iterator[tuple[int, Finding]]:
    memory, count = host.memory, host.bucket("shmem")
    top = remedies.largest_shmem(memory)
    evidence = [
        f"{size(each.bytes)} is in {describe_shmem(each)}." for each in memory.shmem_holders[:4]
    ]
    if (left := memory.shmem_unexplained_bytes or 0) > count / 10:
        evidence.append(f"{size(left)} of it has no known holder.")
    if host.is_notable(count, 0.1):
        title = f"{share(count, host.total)} is shared memory" + (
            f", mostly {describe_shmem(top)}."
            if top
            else ", which is counted as cache but cannot be dropped."
        )
        # Databases keep a quarter of RAM or more there on purpose.
        severity = host.severity(count, 0.5)
        advice = host.advice(remedies.for_shmem(top, host.total / 10))
        yield (
            count,
            Finding("shmem", severity, title, evidence or [f"Shmem is {size(count)}."], advice),
        )
    for holder in memory.shmem_holders:
        if (
            holder.abandoned
            and holder.bytes >= 16 * MIB
            and not (holder is top and host.is_notable(count, 0.1))
        ):
            title = f"{size(holder.bytes)} is in {describe_shmem(holder)}."
            yield (
                holder.bytes,
                Finding(
                    "abandoned-sysv",
                    "info",
                    title,
                    ["No process is attached to it."],
                    remedies.for_shmem(holder, 0),
                ),
            )


def _kernel(host: _Host) -> Iterator[tuple[int, Finding]]:
    memory, total = host.memory, host.total
    caches = [
        f"{each.name}: {size(each.bytes)}" + (f" ({each.meaning})." if each.meaning else ".")
        for each in memory.slab_caches[:3]
    ]
    dying = (
        [f"{plural(memory.dying_cgroups, 'removed cgroup')} still hold pages."]
        if memory.dying_cgroups
        else []
    )
    tables = [
        f"{each.name} (pid {each.pid}): {size(each.bytes)}." for each in memory.page_tables[:3]
    ]
    stale = (
        "Removed cgroups linger until their cache is dropped: `echo 2 > /proc/sys/vm/drop_caches`"
        " frees most. Find what keeps making short-lived ones."
    )
    for name, least, warn, evidence, advice in (
        ("slab_unreclaimable", 0.1, 0.2, caches, remedies.SLAB),
        ("slab", 0.25, 2, caches, remedies.SLAB),
        ("page_tables", 0.05, 0.15, tables, remedies.PAGE_TABLES),
        ("percpu", 0.05, 0.15, dying, stale),
        ("vmalloc", 0.1, 0.2, [], "Find the caller by summing `pages=` in /proc/vmallocinfo."),
        (
            "kernel_stack",
            0.05,
            0.15,
            [],
            "Something has very many threads: `ps -eo nlwp,pid,comm --sort=-nlwp`.",
        ),
        ("balloon", 0.05, 0.2, [], remedies.for_hidden("balloon")),
        ("gpu", 0.1, 0.5, [], remedies.for_hidden("gtt")),
    ):
        if host.is_notable(count := host.bucket(name), least):
            term = BUCKETS[name]
            title = f"{share(count, total)} is in the bucket '{term.label}': {term.meaning}."
            evidence = evidence or [
                f"/proc/meminfo shows {size(count)}, which belongs to no process's RSS."
            ]
            yield (
                count,
                Finding(
                    name.replace("_", "-"), host.severity(count, warn), title, evidence, advice
                ),
            )
    if host.is_notable(count := host.bucket("slab_reclaimable"), 0.15):
        title = (
            f"{share(count, total)} is reclaimable slab: kernel caches that are freed on demand."
        )
        advice = "This is no leak. If reclaim is too slow, raise vm.vfs_cache_pressure."
        yield (
            0,
            Finding(
                "slab-reclaimable",
                "info",
                title,
                caches or [f"SReclaimable is {size(count)}."],
                advice,
            ),
        )
    if host.is_notable(count := memory.hugetlb_unused_bytes or 0, 0.05):
        title = f"{share(count, total)} is set aside as huge pages that nothing uses."
        evidence = [f"The pool is {size(host.bucket('hugetlb'))}."]
        yield (
            count,
            Finding(
                "unused-huge-pages",
                host.severity(count, 0.2),
                title,
                evidence,
                remedies.for_huge_pages(count),
            ),
        )
    if (memory.dying_cgroups or 0) >= _MANY_DYING_CGROUPS:
        evidence = [f"Per-CPU memory, much of which is theirs, is {size(host.bucket('percpu'))}."]
        yield 0, Finding("dying-cgroups", "info", dying[0], evidence, stale)


def _low_memory(host: _Host) -> Iterator[Finding]:
    memory, context = host.memory, host.context
    if memory.available_bytes is None or memory.available_bytes >= _LOW_SHARE * host.total:
        return
    title = (
        f"Memory was nearly exhausted: only {share(memory.available_bytes, host.total)} was"
        f" available. The most was in {listing(largest_buckets(memory.buckets))}."
    )
    evidence = ["Available memory is what is free, plus the caches that can be dropped."]
    advice = (
        "See the largest processes with `ps -eo rss,pid,comm --sort=-rss | head`, or run `"
        + remedies.RECORD
        + "`."
    )
    if groups := [each for each in context.processes.groups("name")[:3] if each.name]:
        evidence += [
            f"{each.name} ({plural(each.count, 'process')}) peaked at {size(each.peak_rss_bytes)}"
            " of RSS."
            for each in groups
        ]
        advice = "Cap or move the largest holder before the kernel kills something, or add RAM."
    yield Finding("low-memory", "warning", title, evidence, advice)


def _pressure(context: Context) -> Iterator[Finding]:
    polls = context.recording.polls
    if "memory_full" not in polls or len(polls) < 2:
        return
    stalled = polls["memory_full"].diff().clip(lower=0) / 1e6
    heavy = stalled > 0.2 * polls["t"].diff()
    if (seconds := stalled[heavy].sum()) >= 3:
        span = duration(polls["t"].diff()[heavy].sum())
        yield Finding(
            "thrashing",
            "warning",
            f"The host was thrashing: for {span}, work stalled waiting for memory.",
            [
                f"Every running task was stalled for {duration(seconds)} of that time"
                " (/proc/pressure/memory)."
            ],
            "What runs does not fit in RAM, or in its cgroup's limit. Run less at once, or raise"
            " the limit.",
        )
