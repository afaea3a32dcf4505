"""The RAM of a host or a cgroup as a pool: at a kill, at a poll, or as a tool showed it."""

from hostforensics.analysis.evidence import holder as holders
from hostforensics.analysis.evidence import shares
from hostforensics.analysis.facts import JudgedKill
from hostforensics.analysis.measures import buckets
from hostforensics.analysis.measures.cgroup_usage import ancestors
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import gather, last_poll
from hostforensics.analysis.pools import Pool
from hostforensics.parsers import cgroup_path


@cached
def at_poll(measures: Measures, poll: int, path: str | None, with_shares: bool = True) -> Pool:
    """Return a cgroup's pool at a poll, or with None the host's."""
    size, room = (
        last_poll.ledger(measures, poll, path).total_bytes,
        last_poll.room(measures, poll, path),
    )
    pool = Pool("cgroup" if path else "host", path, size)
    pool.used = size - room if size and room is not None else None
    if path:
        pool.platform = measures.platform(path) or measures.platform("/")
        pool.workload, pool.outer = measures.workloads.of(path), _outer(measures, poll, path)
    if with_shares:
        case, holder = gather.at_poll(measures, poll, path), holders.at_poll(measures, poll, path)
        pool.shares, pool.unseen_bytes = shares.of(measures, case, holder)
        pool.huge_bytes = case.moment.huge_bytes
    return pool


def _outer(measures: Measures, poll: int, path: str | None) -> Pool | None:
    """Return the pool with the least room among the host and the limits above a cgroup."""
    # A pod's limit is the sum of its containers', and rises with theirs.
    above = [e for e in ancestors(path or "/")[1:] if not cgroup_path.ids(e).pod]
    above = [each for each in above if measures.cgroups.limit_at(each, poll)]
    pools = [at_poll(measures, poll, each, False) for each in (None, *above)]
    return min((e for e in pools if e.room is not None), key=lambda e: e.room or 0, default=None)


def at_kill(measures: Measures, judged: JudgedKill) -> Pool | None:
    """Return the pool that ran out at a kill, unless it may have been any of several."""
    kill, case, claim = judged.kill, judged.case, judged.claim
    is_cgroup = claim.ran_out == "cgroup" or (kill.scope, kill.killer) == ("cgroup", "kernel")
    if not (is_cgroup or claim.ran_out == "host"):
        return None
    pool = Pool("cgroup" if is_cgroup else "host", size=kill.total_bytes, platform=judged.platform)
    if case.tally or kill.buckets:
        pool.shares, pool.unseen_bytes = shares.of(measures, case, kill.holder)
        pool.huge_bytes = case.moment.huge_bytes
    if kill.cause == "node-limit" or judged.doubt == "idle":
        # The ledger is not that of the memory that ran out.
        pool.shares = [each for each in pool.shares if each.holder is kill.holder]
        pool.size = kill.total_bytes if is_cgroup else None
    pool.is_fixed = kill.cause == "node-limit" or judged.platform == "kubelet"
    if not is_cgroup:
        # What the kernel keeps free for itself was not to be had either.
        pinned = sum(each.bytes for each in case.moment.pinned)
        spare = 0 if case.from_poll else buckets.reclaimable(kill.buckets or {}) - pinned
        pool.used = pool.size and pool.size - spare
        return _on_node(judged, pool)
    pool.name, pool.workload = kill.limited_cgroup, kill.limited_workload
    pool.used = max(judged.held_bytes, pool.size or 0) or None
    pool.is_lowered, pool.earlier_size = judged.was_lowered, judged.earlier_limit_bytes
    if case.poll is not None:
        pool.outer = _outer(measures, case.poll, pool.name)
    if kill.level == "pod":
        _narrow_to_container(measures, judged, pool)
    return _on_node(judged, pool)


def _on_node(judged: JudgedKill, pool: Pool) -> Pool:
    if judged.pod:
        pool.over_request = judged.pod.at_fault
        pool.is_fixed |= judged.pod.is_holder_within_request
    return pool


def _narrow_to_container(measures: Measures, judged: JudgedKill, pool: Pool) -> None:
    """A pod's limit is the sum of its containers', so it is the victim's that has to rise."""
    path = judged.kill.victim.cgroup or ""
    described = measures.workloads.described_container(path)
    own = described.limit_bytes if described else measures.cgroups.limit_at(path, None)
    pool.workload = judged.kill.victim.workload or pool.workload
    pool.others_bytes = pool.size - own if own and pool.size else 0


def named(path: str | None, size: int | None, used: int | None = None) -> Pool:
    """Return a pool of which a line of text gives only the figures. None is the host."""
    return Pool("cgroup" if path else "host", path, size, used, cgroup_path.platform(path))
