"""Each limit that a message can mean, against the text's figures: shown, ruled out or open."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from hostforensics.analysis.evidence import seen_pools
from hostforensics.analysis.evidence.stated_limits import StatedLimits
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.measures.program_statements import ParsedMessage
from hostforensics.analysis.pools import Pool
from hostforensics.analysis.signs import UNKNOWN, Claim
from hostforensics.domain.shortage import AT_LIMIT_SHARE
from hostforensics.records.statements import HostMemory
from hostforensics.util.units import GIB

# The text points at the limit for one of these reasons,
Shown = Literal[
    "limited", "32-bit", "strict", "full", "short", "over-size", "over-room", "heap-over-size"
]
# or rules it out,
Struck = Literal["unlimited", "had-room", "loose", "overcommitted", "no-kill", "too-high"]
# or gives none of its figures, or only some.
Open = Literal["unseen", "sized", "roomy-later", "unreported", "windows"]

# Twice the RAM of the largest machines, and half of what x86-64 lets a process address.
IMPOSSIBLE_BYTES = 64 << 40
DEFAULT_MAPPINGS = 65530
# A process that is out of mappings is refused even this little, which any working host has.
SMALL_REQUEST_BYTES = 4 << 20
# A user's processes run out of RAM or of pids before they reach so many.
UNREACHABLE_TASKS = 100_000
# `ulimit -u` counts all that a user runs, and an ordinary session can fill so few.
FEW_TASKS = 4096
# One process cannot have much more of a host: the kernel and the daemons need the rest.
HOST_PEAK_SHARE = 0.85


class Candidate(NamedTuple):
    """A limit that a message can mean, and what the text's figures say of it.

    `asked` is the request, the peak or the heap's cap that was held against the pool.
    """

    pool: Pool
    reason: Shown | Struck | Open
    asked: int | None = None

    @property
    def is_struck(self) -> bool:
        """Whether the text rules it out."""
        return self.reason in get_args(Struck)

    @property
    def is_open(self) -> bool:
        """Whether the text neither points at it nor rules it out."""
        return self.reason in get_args(Open)


def shown(candidates: list[Candidate]) -> Candidate | None:
    """Return the limit that the text points at. No other matters beside a request over its size."""
    found = [each for each in candidates if not (each.is_struck or each.is_open)]
    found.sort(key=lambda each: each.reason != "over-size")
    return found[0] if found else None


def claim(candidates: list[Candidate]) -> Claim:
    """Return the limit that the text points at, or else the only one that it leaves."""
    left = [each for each in candidates if not each.is_struck]
    found = shown(candidates) or (left[0] if len(left) == 1 else None)
    return Claim(found.pool.ran_out, "likely") if found and found.pool.ran_out else UNKNOWN


def of_refusal(measures: Measures, failure: ParsedMessage) -> list[Candidate]:
    """Return what can refuse a request for memory. A container's limit kills instead."""
    stated, figures = StatedLimits(measures, failure), failure.statement.figures
    asked = figures.get("requested_bytes")
    space, host = _address_space(stated, asked), _host_for_request(stated, asked)
    if "is_on_windows" in figures and not stated.of("address-space"):
        found = [Candidate(Pool("commit"), "windows"), Candidate(Pool("address-space"), "windows")]
        return [space] if space.reason == "32-bit" else found
    commit = _commit(measures, stated, asked)
    found = [space, _rlimit(stated, "data"), commit, host, _mappings(stated)]
    # These two are rare, and are named only once a usual cause is out of the way.
    is_narrowed = failure.printout.kind == "jvm-map-file" or 0 < (asked or 0) <= SMALL_REQUEST_BYTES
    is_narrowed = is_narrowed or any(each.is_struck for each in (space, commit, host))
    return [
        each
        for each in found
        if each.reason != "unseen"
        or {"data": space.is_struck, "mappings": is_narrowed}.get(each.pool.kind, True)
    ]


def of_thread(measures: Measures, failure: ParsedMessage) -> list[Candidate]:
    """Return what can refuse a thread. Its stack takes address space, and that gives EAGAIN too."""
    stated = StatedLimits(measures, failure)
    user, tasks = _rlimit(stated, "user-tasks"), _rlimit(stated, "tasks")
    if user.pool.size and user.pool.size > FEW_TASKS:
        user = user._replace(reason="too-high" if user.pool.size >= UNREACHABLE_TASKS else "sized")
    if allowed := tasks.pool.size:
        if tasks.pool.used is not None and _is_full(tasks.pool):
            tasks = tasks._replace(reason="full")
        elif tasks.pool.used is not None and stated.is_of_the_moment:
            tasks = tasks._replace(reason="had-room")
        elif allowed > FEW_TASKS:
            tasks = tasks._replace(reason="sized")
    space = _address_space(stated, None)
    if space.reason in ("limited", "32-bit") and not (user.is_struck and tasks.is_struck):
        space = space._replace(reason="sized" if space.pool.size else "unseen")
    return [tasks, user, space]


def of_kill(measures: Measures, failure: ParsedMessage) -> list[Candidate]:
    """Return the limits behind a SIGKILL. None is ever all that is left: anybody can send one."""
    stated = StatedLimits(measures, failure)
    return [_container_for_kill(stated), _host_for_kill(stated)]


def heap_over(measures: Measures, failure: ParsedMessage, limit: int | None) -> Iterator[Candidate]:
    """Yield a container's limit if the heap inside it was allowed all of it."""
    heap = StatedLimits(measures, failure).pool("heap")
    if limit and heap and (heap.size or 0) >= AT_LIMIT_SHARE * limit:
        yield Candidate(Pool("cgroup", None, limit), "heap-over-size", heap.size)


def around_heap(measures: Measures, failure: ParsedMessage) -> Pool | None:
    """Return the container or the host that a larger heap would have to fit in."""
    stated = StatedLimits(measures, failure)
    if (container := stated.container()) and container.size:
        return Pool("cgroup", None, container.size, None, container.platform)
    host = stated.host()
    return Pool("host", None, host.total_bytes) if host and host.is_unit_known else None


def _is_full(pool: Pool, more: int | None = None) -> bool:
    return (pool.used or 0) + (more or 0) >= AT_LIMIT_SHARE * (pool.size or 0)


def _rlimit(
    stated: StatedLimits, kind: Literal["address-space", "data", "tasks", "user-tasks"]
) -> Candidate:
    if (pool := stated.pool(kind)) is None:
        return Candidate(Pool(kind), "unseen")
    return Candidate(pool, "limited" if pool.size else "unlimited")


def _address_space(stated: StatedLimits, asked: int | None) -> Candidate:
    found = _rlimit(stated, "address-space")
    if stated.has("32-bit") and (found.pool.size or math.inf) >= 2 * GIB:
        return Candidate(Pool("address-space", is_fixed=True), "32-bit")
    if found.pool.size and found.pool.used and asked and not _is_full(found.pool, asked):
        return Candidate(found.pool, "had-room", asked)
    return found


def _commit(measures: Measures, stated: StatedLimits, asked: int | None) -> Candidate:
    info = program_statements.meminfo_lines(measures)
    pool = Pool("commit", None, info.get("CommitLimit"), info.get("Committed_AS"))
    mode = next((each.statement.kind for each in stated.of("commit")), None)
    if mode == "loose-overcommit":
        return Candidate(pool, "loose")
    if pool.size and pool.used:
        # Only strict overcommit keeps the promises under their limit. Otherwise they pass it.
        if pool.used > pool.size and not mode:
            return Candidate(pool, "overcommitted")
        if _is_full(pool):
            return Candidate(pool, "strict")
        if stated.is_of_the_moment and asked and not _is_full(pool, asked):
            return Candidate(pool, "had-room", asked)
    return Candidate(pool, "strict" if mode else "unseen")


def _mappings(stated: StatedLimits) -> Candidate:
    limit, count = stated.pool("mappings"), stated.used("mappings")
    pool = Pool("mappings", None, (limit and limit.size) or DEFAULT_MAPPINGS, count)
    if count is None:
        return Candidate(pool, "sized" if limit else "unseen")
    # More than the default allows shows only that the limit had been raised.
    if not limit and count > DEFAULT_MAPPINGS / AT_LIMIT_SHARE:
        return Candidate(Pool("mappings"), "unseen")
    return Candidate(pool, "full" if _is_full(pool) else "had-room")


def _host_pool(view: HostMemory | None) -> Pool:
    """RAM and swap together."""
    if view is None or not view.is_unit_known:
        return Pool("host", is_fixed=True)
    size, swapped = view.total_bytes + (view.swap_total_bytes or 0), view.swap_used_bytes or 0
    used = None if view.available_bytes is None else view.total_bytes - view.available_bytes
    return Pool("host", None, size, None if used is None else used + swapped, is_fixed=True)


def _host_for_request(stated: StatedLimits, asked: int | None) -> Candidate:
    pool = _host_pool(view := stated.host())
    if asked and pool.size and asked > pool.size:
        return Candidate(pool, "over-size", asked)
    if asked and pool.room is not None and asked > pool.room:
        return Candidate(pool, "over-room", asked)
    # A crash report's summary gives only free memory, which a full cache keeps low.
    if seen_pools.is_short(view) and view and (view.tool != "hs_err" or not view.swap_total_bytes):
        return Candidate(pool, "short")
    if pool.room is None:
        return Candidate(pool, "unseen")
    return Candidate(pool, "had-room" if asked else "roomy-later", asked)


def _container_for_kill(stated: StatedLimits) -> Candidate:
    pool = stated.container() or Pool("cgroup")
    if stated.has("no-oom-kill"):
        return Candidate(pool, "no-kill")
    otherwise: Open = "sized" if pool.size else "unseen"
    otherwise = "unreported" if stated.has("kubernetes-error") else otherwise
    if not pool.size:
        return Candidate(pool, otherwise)
    pool.used = max(pool.used or 0, stated.used("peak") or 0) or None
    if _is_full(pool):
        return Candidate(pool, "full")
    if (heap := stated.pool("heap")) and (heap.size or 0) >= AT_LIMIT_SHARE * pool.size:
        return Candidate(pool, "heap-over-size", heap.size)
    return Candidate(pool, otherwise)


def _host_for_kill(stated: StatedLimits) -> Candidate:
    pool = _host_pool(view := stated.host())
    if seen_pools.is_short(view):
        return Candidate(pool, "short")
    if not (view and pool.size):
        return Candidate(pool, "unseen")
    if (peak := stated.used("peak") or 0) >= HOST_PEAK_SHARE * view.total_bytes:
        return Candidate(Pool("host", None, view.total_bytes, peak, is_fixed=True), "full")
    if (heap := stated.pool("heap")) and (heap.size or 0) >= pool.size:
        return Candidate(pool, "heap-over-size", heap.size)
    # The victim's memory is free again by the time that anybody looks.
    return Candidate(pool, "unseen" if pool.room is None else "roomy-later")
