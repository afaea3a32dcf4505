"""Cures for the RAM of a host or a cgroup. What ends the cause comes before what makes room."""

from collections.abc import Iterator

from hostforensics.analysis import culprit as culprits
from hostforensics.analysis.cure import Basis, Plan
from hostforensics.analysis.cures import needed_limit
from hostforensics.analysis.measures.job_steps import Parallel
from hostforensics.analysis.measures.pod_usage import Use
from hostforensics.analysis.pools import Pool, Share
from hostforensics.analysis.signs import Event, Sign
from hostforensics.domain import shortage
from hostforensics.parsers import cgroup_path
from hostforensics.parsers.cgroup_path import is_within

# A cap leaves this share of the pool to the others, beyond what they used.
_HEADROOM = 0.1
# A cap on a cgroup would kill a bystander in it that holds this share of it.
BYSTANDER_SHARE = 0.25
# A limit that can rise by less than this share is not worth bounding by the room around it.
_WORTHWHILE = 0.25
# A peak of this share of a limit leaves that limit its margin.
_OF_FIRST_TRY = 0.8


def plans(sign: Sign, pool: Pool) -> list[Plan]:
    """Return the cures for a sign at such a pool, best first."""
    if sign.event == Event.GREW:
        return [plan for each in pool.shares for plan in _for_growth(pool, each)]
    blame = culprits.of(pool)
    share = blame.share if blame else None
    higher = _higher(sign, pool, share)
    if pool.is_lowered:
        return [higher] if higher else []
    found = list(filter(None, _in_order(sign, pool, share, higher)))
    capped = {each.pool.name for each in found if each.action == "cap"}
    found += [_request(each) for each in pool.over_request if each.path not in capped]
    return found or [Plan("free", pool)] * pool.is_fixed


def make_room(every: list[Plan]) -> None:
    """Lift each raised pool far enough for the raised ones inside it."""
    raised = {each.pool.key: each for each in every if each.action == "raise" and each.size}
    for inner in raised.values():
        outer = inner.pool.outer
        if inner.exceeds_outer and outer and (around := raised.get(outer.key)):
            need = (outer.used or 0) + (inner.size or 0) - (inner.pool.size or 0)
            if (enough := needed_limit.for_peak(need, None)) > (around.size or 0):
                around.size, around.basis = enough, "guess" if inner.basis == "guess" else "held"


def _for_growth(pool: Pool, share: Share) -> Iterator[Plan]:
    """Forks that copy their parent are no leak: their number bounds them."""
    if not (workers := share.workers):
        yield Plan("fix-leak", pool, share)
        return
    most = needed_limit.MOST_WORKERS
    fit = needed_limit.workers_under(workers, pool.size, most) if pool.size else None
    is_enough = fit is not None and fit >= workers.workers
    if fit and not is_enough:
        yield Plan("fewer-workers", pool, share, None, "peers", workers=fit)
    yield Plan("free", pool, share, None, "copies", workers=fit if is_enough else None)


def _in_order(
    sign: Sign, pool: Pool, share: Share | None, higher: Plan | None
) -> Iterator[Plan | None]:
    if share is None:
        # Of two holders of like size, the kernel's memory or a tmpfs is the one to do without.
        for each in pool.shares[:1]:
            is_large = each.bytes >= max(
                culprits.HOLDER_SHARE * (pool.size or 0), pool.unseen_bytes
            )
            yield _free(pool, each) if is_large and each.is_of_a_kind else None
        # More RAM is a poor first answer where the input does not show who took what there was.
        seen = sum(each.bytes for each in pool.shares)
        is_unexplained = pool.kind == "host" and pool.unseen_bytes >= seen and not pool.is_fixed
        is_out_of_view = pool.kind != "host" and not (pool.name or pool.size) and sign.t is not None
        if is_out_of_view:
            yield from (Plan("raise", pool, basis="guess"), Plan("inspect", pool))
        else:
            yield Plan("inspect", pool) if is_unexplained else None
            yield higher if pool.size or not is_unexplained else None
        return
    holder, cap = share.holder, _cap(sign, pool, share)
    if share.leak:
        yield from (Plan("fix-leak", pool, share), higher if pool.kind != "host" else cap)
    elif share.is_of_a_kind:
        yield _free(pool, share)
        is_in_use = holder.kind in (*culprits.PROTECTED_KINDS, "hugetlb")
        yield higher if pool.kind != "host" or is_in_use else None
    elif sign.event == Event.CAME_NEAR:
        yield from (higher, Plan("free", pool, share) if pool.kind == "host" else None)
    elif pool.kind == "host" or pool.is_fixed:
        is_neighbour = _is_neighbour(sign, share)
        yield from (_fewer(pool, share), *((cap, higher) if is_neighbour else (higher, cap)))
        yield None if share.workers or pool.is_fixed else Plan("free", pool, share)
    else:
        # While more workers may be starting, only a bound on their number is sure to be enough.
        is_bounded = share.workers and share.workers.is_count_known
        both = (higher, _fewer(pool, share))[:: 1 if is_bounded else -1]
        every = filter(None, (*both, cap if _is_neighbour(sign, share) else None))
        # A cap harms its target, so it comes before a guess only to save a wrapped job.
        yield from sorted(
            every,
            key=lambda each: (
                each.action == "cap" and not sign.is_asked_about,
                each.exceeds_outer,
                each.basis == "guess",
            ),
        )


def _free(pool: Pool, share: Share) -> Plan:
    return Plan("free", pool, share, _leaving_room(pool, share) if share.is_mount else None)


def _is_neighbour(sign: Sign, share: Share) -> bool:
    victim, holder = sign.victim, share.holder
    if victim is None:
        return holder.in_job is False
    if None in (victim.cgroup, holder.cgroup):
        return victim.name != holder.name
    return not is_within(victim.cgroup or "", holder.cgroup or "")


def _higher(sign: Sign, pool: Pool, share: Share | None) -> Plan | None:
    """Return the higher limit: by what the holder was still to take, or else as a guess."""
    if pool.is_fixed:
        return None
    plan, used = needed_limit.first_try(pool), pool.used or pool.size or 0
    plan.share = share
    workers = share.workers if share else None
    if pool.earlier_size:
        plan.size, plan.basis = pool.earlier_size, "earlier"
    elif not pool.size:
        return plan
    elif sign.event == Event.CAME_NEAR and pool.kind == "host":
        plan.size, plan.basis = needed_limit.rounded(used / (1 - shortage.ROOMY_SHARE)), "held"
    elif sign.event == Event.CAME_NEAR and not (sign.claim or (share and share.leak)):
        plan.size, plan.basis = needed_limit.for_peak(used, None), "held"
    elif share and share.unmet and sign.event == Event.KILLED:
        plan.size = needed_limit.for_peak(
            pool.size + pool.displaced_bytes + share.unmet.bytes, None
        )
        plan.basis = share.unmet.why
    elif share and workers and workers.is_size_known and workers.is_count_known and not share.leak:
        peak = pool.size + pool.displaced_bytes - share.bytes + workers.peak_with(workers.workers)
        # Not all that is asked for is used, so this stays within a first try for as many workers.
        seen = pool.size + max(
            workers.workers * (workers.seen_bytes or workers.needs[0]) - share.bytes, 0
        )
        most = int(_OF_FIRST_TRY * needed_limit.FIRST_TRY * seen)
        if peak > pool.size:
            plan.size = needed_limit.for_peak(min(peak, most), workers.peak)
            plan.basis = "peers" if peak <= most else "guess"
    assert plan.size
    _bound_by_outer(plan)
    if share and share.leak and share.leak.bytes_per_second and pool.size:
        plan.lasts_seconds = (plan.size - pool.size) / share.leak.bytes_per_second
    return plan if plan.size > (pool.size or 0) else None


def _bound_by_outer(plan: Plan) -> None:
    """A limit above what the host has to spare would only move the kill to a neighbour."""
    pool, size = plan.pool, plan.pool.size or 0
    room = pool.outer.room if pool.outer else None
    if room is None or (plan.size or 0) <= size + (1 - _HEADROOM) * room:
        return
    if plan.basis == "guess" and room >= _WORTHWHILE * size:
        plan.size = needed_limit.rounded(size + (1 - _HEADROOM) * room, up=False)
    else:
        plan.exceeds_outer = True


def _fewer(pool: Pool, share: Share) -> Plan | None:
    """Return how many workers fit beside all else, fewer than ran."""
    workers, whole = share.workers, pool.used or pool.size
    if not (workers and whole):
        return None
    count = needed_limit.workers_under(beside_the_rest(pool, share), whole, workers.workers - 1)
    if not (count or workers.is_size_known):
        count = 1
    basis: Basis = "peers" if workers.is_size_known else "guess"
    return Plan("fewer-workers", pool, share, None, basis, workers=count) if count else None


def beside_the_rest(pool: Pool, share: Share) -> Parallel:
    """Return a share's workers, with all else that the pool held as their base."""
    assert share.workers
    others = max((pool.used or pool.size or 0) - share.bytes, 0) + pool.displaced_bytes
    return share.workers._replace(base_bytes=share.workers.base_bytes + others)


def _leaving_room(pool: Pool, share: Share) -> int | None:
    """Return the most that a holder may keep, for the others to have room."""
    if not pool.size:
        return None
    yielded = _HEADROOM * pool.size + pool.displaced_bytes
    most = max(share.holder.bytes - yielded, share.holder.bytes / 2)
    return needed_limit.rounded(most, up=False)


def _cap(sign: Sign, pool: Pool, share: Share) -> Plan | None:
    """Return a limit on the culprit's own cgroup. It is never below what that steadily uses."""
    holder, size = share.holder, _leaving_room(pool, share)
    is_victim = sign.victim and holder.pid and sign.victim.pid == holder.pid
    path = holder.cgroup or (sign.victim.cgroup if sign.victim and is_victim else None)
    if (
        size is None
        or share.unmet
        or holder.swap_bytes
        or path == "/"
        or (path and path == pool.name)
    ):
        return None
    beside = sum(
        e.bytes for e in pool.shares if e is not share and path and e.holder.cgroup == path
    )
    use = next((e for e in pool.over_request if path and is_within(path, e.path)), None)
    steady = share.steady_bytes
    if steady is None and (share.workers or use):
        steady = 0  # Without a history, only workers or a pod's request show a lower need.
    if steady is None or size < needed_limit.for_peak(steady, None):
        return None
    if beside >= BYSTANDER_SHARE * (beside + share.bytes) or (pool.is_fixed and not use):
        return None
    # The victim's cgroup is the only sign of what manages this host.
    platform = cgroup_path.platform(path) or ("systemd-run" if pool.platform == "systemd" else None)
    own = Pool("cgroup", use.path if use else path or holder.name, None, None, platform)
    own.workload = holder.workload or (sign.victim.workload if sign.victim and is_victim else None)
    return Plan("cap", own, share, needed_limit.rounded(size + beside, up=False), "held")


def _request(use: Use) -> Plan:
    """The kubelet holds the working set to the request, and the kernel the rest to the limit."""
    held = use.working_set_bytes if use.held_bytes is None else use.held_bytes
    request = needed_limit.rounded(max(use.working_set_bytes, needed_limit.for_peak(held, None)))
    pool = Pool("cgroup", use.path or None, use.limit_bytes, held, "kubernetes", use.workload)
    size = max(request, use.limit_bytes or 0)
    return Plan("set-limit", pool, None, size, "held", request=request)
