"""Who held the most? "The most" is a claim about everybody, so what was not seen is a rival too."""

import collections
import math

from hostforensics.analysis.evidence import cause as causes
from hostforensics.analysis.evidence.cause import Shares
from hostforensics.analysis.measures import ledger_at_poll
from hostforensics.analysis.measures.bounds import Figure, exceeds
from hostforensics.analysis.measures.cgroup_usage import innermost
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.kills.tally import Family, Tally
from hostforensics.parsers.cgroup_path import is_within, owner
from hostforensics.records.oom import UNNAMED
from hostforensics.records.report.kills import Cause, Holder
from hostforensics.records.report.memory import Memory, ShmemHolder
from hostforensics.records.report.verdict import Certainty

# A process with this share of its family is named alone.
_ALONE_SHARE = 0.85
# A cgroup of several programs is named if it holds this much more than that of the largest one.
_CGROUP_LEAD = 1.2
# Every host has some of each kind, so among many small processes a kind needs this share to count.
_KIND_SHARE = 0.25
# A poll's sizes are of another moment than the kill, so a lead of this share there is a tie.
_POLL_ERROR_SHARE = 0.05
# A tmpfs also counts its swapped pages, but one this much above Shmem is from another moment.
_STALE_SCAN = 1.5


@cached
def at_poll(measures: Measures, poll: int, limited: str | None) -> Holder | None:
    """Return who held the most of a cgroup's memory at a poll, or with None of the host's."""
    case = gather.at_poll(measures, poll, limited)
    split = causes.shares(case)
    return find(measures, case, causes.judge(case, split)[0], split)


def find(measures: Measures, case: KillCase, cause: Cause, split: Shares) -> Holder | None:
    """Return the family of processes, or the kind of memory, that outweighs all the others."""
    tally, blind = case.tally, Figure(0, split.blind_bytes, split.blind_bytes)
    families = [(held(case, each), each) for each in (tally.families if tally else [])]
    top, family = max(families, key=lambda each: each[0].best, default=(Figure.exact(0), None))
    kind = max(split.kinds, key=lambda each: split.kinds[each].best)
    figure, unlisted = split.kinds[kind], unlisted_bytes(measures, case, split)
    apart = sorted(in_no_row(measures, case), key=lambda e: -e.bytes)
    # Where rows are RSS, the locker's own row has the locked pages too.
    rows = [size.best for size, each in families if not (apart and each.name == apart[0].name)]
    if apart and apart[0].bytes > max(*rows, figure.best, unlisted, blind.best):
        return apart[0]
    # Each rival is credited with all the unattributed memory. The leader must still be larger.
    error = _POLL_ERROR_SHARE * top.best * case.from_poll
    rivals = [
        size.plus(Figure(0, more + error, more + error))
        for size, each in families
        for more in [unlisted + case.moment.unseen_bytes * any(r.has_ended for r in each.rows)]
    ]
    unnamed = [blind, Figure(0, unlisted, unlisted)]
    is_large = kind == cause or figure.best >= _KIND_SHARE * (case.moment.total_bytes or math.inf)
    if is_large and figure.best > top.best:
        others = [each for name, each in split.kinds.items() if name != kind]
        # No family holds more than all processes together.
        processes = [split.processes] if kind == cause else rivals
        certainty = exceeds(figure, [*others, *processes, *unnamed])
        return certainty and of_kind(measures, case, kind, figure, certainty)
    if not (tally and family) or family.name == UNNAMED:
        return None
    del rivals[next(index for index, each in enumerate(families) if each[1] is family)]
    # On a full NUMA node, the ledger of the whole host says nothing about the rivals.
    kinds = [] if cause == "node-limit" else [k._replace(best=0) for k in split.kinds.values()]
    certainty = exceeds(top, [*rivals, *kinds, *unnamed])
    if (
        certainty == "likely"
        and tally.other_split
        and tally.other_split[tally.families.index(family)] < max(tally.other_split)
    ):
        return None
    return certainty and _of_processes(measures, case, tally, family, certainty)


def in_no_row(measures: Measures, case: KillCase) -> list[Holder]:
    """Return the cache that may not be reclaimed, and the cgroups whose processes are hidden."""
    pinned = [
        Holder(kind, name, path, count, "likely", None, pid, workload=measures.workloads.of(path))
        for kind, count, name, path, pid in case.moment.pinned
    ]
    return pinned + _unseen_cgroups(measures, case)


def _unseen_cgroups(measures: Measures, case: KillCase) -> list[Holder]:
    """Return the cgroups that hold memory, and of whose processes none is in view."""
    if measures.sees_host or not case.from_poll or case.poll is None or not case.tally:
        return []
    anon = measures.cgroups.at(case.poll)["anon"].dropna()
    homes = {row.cgroup or "/" for row in case.tally.table.rows}
    return [
        Holder("cgroup", owner(path).name, path, int(anon[path]), "likely", in_job=False)
        for path in innermost(list(anon.index))
        if is_within(path, case.logged.limited_cgroup or "/")
        and not any(is_within(home, path) for home in homes)
    ]


def unlisted_bytes(measures: Measures, case: KillCase, split: Shares) -> float:
    """Return what the processes that no row shows may have held, in RAM and in a full swap."""
    tally, moment = case.tally, case.moment
    if tally and tally.table.complete:
        # A poll reads the total first, and so has no row for a process that exited meanwhile.
        return tally.unlisted_bytes if case.from_poll and "anon" in moment.buckets else 0
    listed = sum(each.swap_bytes for each in tally.families) if tally else 0
    swapped = max((moment.swapped_bytes or 0) - listed, 0) if moment.swap_is_full else 0
    if "anon" not in moment.buckets:
        return split.blind_bytes + swapped
    placed = sum(each.bytes for each in _unseen_cgroups(measures, case))
    return max((tally.unlisted_bytes if tally else split.processes.best) - placed, 0) + swapped


def held(case: KillCase, family: Family) -> Figure:
    """Return a family's size. Swap counts toward a holder only when it had run out too."""
    size, is_full = family.ram, case.moment.swap_is_full
    if case.from_poll:
        size = Figure(0, size.best + sum(row.gained_bytes for row in family.rows), math.inf)
    elif case.logged.killer != "kernel":
        size = size._replace(least=0)  # Its figure is RSS, which counts cache too.
    if is_full is False:
        return size
    swapped = [row.swap_bytes for row in family.rows]
    least = max(swapped) if is_full and not case.from_poll else 0
    return size.plus(Figure(least, family.swap_bytes, sum(swapped)))


def _of_processes(
    measures: Measures, case: KillCase, tally: Tally, top: Family, certainty: Certainty
) -> Holder:
    by_cgroup = collections.defaultdict(list)
    for family in tally.families:
        by_cgroup[family.cgroup].append(family)
    sums = {path: sum(held(case, each).best for each in same) for path, same in by_cgroup.items()}
    path = max(sums, key=sums.__getitem__)
    if (
        tally.table.has_cgroups
        and path not in (None, "/")
        and sums[path] > _CGROUP_LEAD * sums[top.cgroup]
    ):
        inside = by_cgroup[path]
        top = max(inside, key=lambda each: each.ram.best)
        count, ram = sum(len(each.rows) for each in inside), sum(each.ram.best for each in inside)
        return _placed(measures, case, Holder("cgroup", top.name, path, int(ram), "likely", count))
    return of_family(measures, case, top, certainty)


def of_family(measures: Measures, case: KillCase, top: Family, certainty: Certainty) -> Holder:
    """Return the processes of one name as a holder, or the one that is nearly all of them."""
    holder = Holder("processes", top.name, top.cgroup, int(top.ram.best), certainty)
    holder.count = sum(bool(row.rss_bytes or row.swap_bytes) for row in top.rows) or len(top.rows)
    sizes = {row: row.own_bytes + row.swap_bytes for row in top.rows}
    largest = max(sizes, key=sizes.__getitem__)
    if sizes[largest] >= _ALONE_SHARE * sum(sizes.values()):
        holder.kind, holder.count, holder.pid = "process", 1, largest.pid
        if case.marked_bytes and largest.pid == case.logged.pid:
            holder.bytes = case.marked_bytes - (largest.rss_bytes - largest.own_bytes)
    if case.from_poll:
        holder.bytes = min(holder.bytes, case.moment.total_bytes or holder.bytes)
    if case.moment.swap_is_full is not False:
        holder.swap_bytes = top.swap_bytes or None
    return _placed(measures, case, holder)


def _placed(measures: Measures, case: KillCase, holder: Holder) -> Holder:
    if holder.cgroup is None and case.logged.cgroup == case.logged.limited_cgroup:
        holder.cgroup = case.logged.limited_cgroup
    if holder.cgroup is None and holder.pid and holder.pid == case.logged.pid:
        holder.cgroup = case.logged.cgroup if measures.workloads.of(case.logged.cgroup) else None
    holder.workload = measures.workloads.of(holder.cgroup)
    if case.poll is not None and (job := measures.processes.of_job):
        holder.in_job = any(
            each.name == holder.name
            and (holder.pid in (None, each.pid) or not measures.sees_host)
            and (holder.cgroup in (None, each.cgroup) or not measures.sees_host)
            for each in job
        ) or (holder.pid == case.logged.pid and case.in_job)
    return holder


def memory_before(measures: Measures, case: KillCase) -> Memory | None:
    """Return the host at the poll before a kill."""
    has_poll = case.poll is not None and not measures.ledger.total.empty
    return ledger_at_poll.at(measures, case.poll or 0) if has_poll else None


def of_kind(
    measures: Measures, case: KillCase, kind: Cause, figure: Figure, certainty: Certainty
) -> Holder:
    """Say which part of a kind of memory it was, where one part is most of it."""
    dump, memory = case.logged.dump, memory_before(measures, case)
    in_cgroup = case.moment.is_of_cgroup
    count = min(figure.best, case.moment.total_bytes or math.inf)
    holder = Holder(
        kind, None, case.logged.limited_cgroup if in_cgroup else None, int(count), certainty
    )
    parts: list[tuple[int, str | None, str | None]] = []
    if kind == "slab" and not in_cgroup:
        parts += [(size, name, None) for name, size in (dump.slab_bytes.items() if dump else [])]
        parts += [(each.bytes, each.name, None) for each in (memory.slab_caches if memory else [])]
    elif kind in ("unaccounted", "slab"):
        # The kernel's report has no line for vmalloc, so what is in that shows as unaccounted.
        parts += [
            (each.bytes, each.name, each.cgroup)
            for each in (memory.hidden_holders if memory else [])
            if not in_cgroup or each.cgroup == holder.cgroup
            # The kernel empties the driver's pools before it kills.
            if not (
                each.name == "nvidia_pools" and case.logged.pid and case.logged.killer == "kernel"
            )
        ]
        if dump and not in_cgroup:
            pooled = sum(zone.bytes.get("zspages", 0) for zone in dump.zones)
            parts.append((pooled, _compressor(measures), None))
            ballooned = sum(node.get("Balloon", 0) for node in dump.node_bytes.values())
            parts.append((ballooned, "balloon", None))
    elif kind == "shmem" and case.poll is not None:
        state = measures.cgroups.at(case.poll)
        charged = innermost(list(state.index[2 * state["shmem"] > holder.bytes]))
        holder.cgroup = holder.cgroup or next(iter(charged), None)
        top = largest_shmem(measures, case, holder)
        parts += [(top.bytes, top.name, None)] if top and top.bytes < _STALE_SCAN * count else []
    size, name, cgroup = max(parts, key=lambda part: part[0], default=(0, None, None))
    if 2 * size > holder.bytes:
        holder.name, holder.cgroup = name, holder.cgroup or cgroup
        holder.certainty = "likely" if name == "nvidia_pools" else certainty
    of_mount = measures.workloads.of_mount(holder.name or "")
    holder.workload = of_mount or measures.workloads.of(holder.cgroup)
    return holder


def largest_shmem(measures: Measures, case: KillCase, holder: Holder) -> ShmemHolder | None:
    """Return the greater part of the shared memory. At a pod's limit, only its own can be that."""
    memory, pod = memory_before(measures, case), measures.workloads.of(case.logged.limited_cgroup)
    if pod and pod.pod:
        return ledger_at_poll.largest_shmem_in(memory, pod, holder.bytes)
    return ledger_at_poll.largest_shmem(memory)


def _compressor(measures: Measures) -> str:
    """The zones count zram's pages and zswap's together, so only other lines can tell which."""
    recording = measures.recording
    seen = {each.kind for each in recording.log.events} & {"zram", "zswap"}
    stores = (each for poll in recording.compressed for each in poll if each.ram_bytes)
    seen = {"zswap" if each.name == "zswap" else "zram" for each in stores} or seen
    return seen.pop() if len(seen) == 1 else "zram_or_zswap"
