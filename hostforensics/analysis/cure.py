"""What is to be done, with its figure and without its words."""

import dataclasses
from typing import Literal

from hostforensics.analysis.pools import Pool, Share
from hostforensics.records.report.verdict import Action

# What a figure rests on. It is a `guess`; the `peak` of a job that was seen to its end; what the
# pool `held`; what a holder had `asked` for, or what its `peers` took; the `copies` that a fork
# can cause; the `earlier` size of a lowered limit; or the limits of the `heaps` inside.
Basis = Literal["guess", "peak", "held", "asked", "peers", "copies", "earlier", "heaps"]
# These change the pool, whichever share called for them.
_OF_POOL = ("raise", "set-limit", "cap")


@dataclasses.dataclass
class Plan:
    """A change to a `pool`, or to one `share` of it. `size` is in the pool's unit."""

    action: Action
    pool: Pool
    share: Share | None = None
    size: int | None = None
    basis: Basis | None = None
    _: dataclasses.KW_ONLY
    workers: int | None = None
    # How long this size would last against a leak.
    lasts_seconds: float | None = None
    # The pool around it has too little room for this size.
    exceeds_outer: bool = False
    # For a container that was over its request: the request to set, with `size` as its limit.
    request: int | None = None
    # The runtime, and the heap that has to be set for this size to be enough.
    heap: tuple[str, int] | None = None

    @property
    def own_size(self) -> int | None:
        """The size to write down. Of a pod's limit, that is the one container's part."""
        return None if self.size is None else self.size - self.pool.others_bytes

    @property
    def target(self) -> str | None:
        """The process, the cgroup, the mount or the device to change."""
        if self.share is None or self.action in _OF_POOL:
            return self.pool.name
        holder = self.share.holder
        is_of_cgroup = holder.kind in ("cgroup", "protected-cache")
        return holder.cgroup if is_of_cgroup else holder.name or holder.kind

    @property
    def setting(self) -> tuple[object, ...]:
        """What two plans that change one setting have in common."""
        pool = self.pool
        if self.share and self.action not in _OF_POOL:
            return self.action, self.target
        # A message may name no cgroup, and then only its platform tells two apart.
        is_named = pool.kind == "host" or (pool.name or "").startswith("/")
        where = pool.name, None if is_named else pool.platform
        return pool.kind, where, pool.workload, self.action in ("free", "inspect") and self.action
