"""Who is at fault in a pool: who is protected or who changed, before who is largest."""

from typing import NamedTuple

from hostforensics.analysis.pools import Pool, Share
from hostforensics.records.report.verdict import Culprit, Reason

# With less than this share of the pool, the largest is only one among many.
HOLDER_SHARE = 0.25
# Less growth than this share of the pool is any program's warming up.
GREW_SHARE = 0.1
# Two that differ by less than this factor are of like size, and either could be blamed.
LEAD = 1.3
PROTECTED_KINDS = ("locked", "protected-cache")


class Blame(NamedTuple):
    """A share, and why it is the culprit."""

    share: Share
    reason: Reason

    def shown(self) -> Culprit:
        """Return it as a report gives it. A leak is inferred, so it is never measured."""
        holder, leak = self.share.holder, self.share.leak
        return Culprit(
            holder.name or holder.kind,
            holder.cgroup,
            holder.bytes,
            self.reason,
            holder.kind,
            "likely" if leak else holder.certainty,
            holder.count,
            holder.pid,
            self.share.grew_bytes if self.reason == "grew" else None,
            holder.workload,
        )


def of(pool: Pool | None) -> Blame | None:
    """Return the culprit, or None if nobody stands out."""
    if not (pool and pool.shares):
        return None
    whole, largest = pool.size or sum(each.bytes for each in pool.shares), pool.shares[0]
    leaks = [each for each in pool.shares if each.leak and each.bytes >= GREW_SHARE * whole]
    if leaks:
        return Blame(max(leaks, key=lambda each: each.grew_bytes), "grew")
    for each in pool.shares:
        if each.holder.kind in PROTECTED_KINDS and each.bytes >= HOLDER_SHARE * whole:
            return Blame(each, "protected")
    grower = _grower(pool, whole)
    if grower and not _is_squeezed(grower, largest):
        # All of a program that began during the recording is growth, which is then no news.
        is_news = grower.steady_bytes or any(
            each is not grower and each.bytes >= HOLDER_SHARE * whole for each in pool.shares
        )
        return Blame(grower, "grew" if is_news or grower is not largest else "largest")
    rival = max([pool.unseen_bytes / LEAD, *(each.bytes for each in pool.shares[1:2])])
    if largest.bytes >= max(HOLDER_SHARE * whole, LEAD * rival):
        return Blame(largest, "largest")
    return None


def _grower(pool: Pool, whole: int) -> Share | None:
    """Return the one that grew more than all the others together."""
    first, *others = sorted(pool.shares, key=lambda each: -each.grew_bytes)
    rest = sum(each.grew_bytes for each in others) + pool.unseen_bytes
    return first if first.grew_bytes >= max(GREW_SHARE * whole, LEAD * rest) else None


def _is_squeezed(grower: Share, largest: Share) -> bool:
    """A job's growth is its work. It is not to blame beside a neighbour that is much larger."""
    is_jobs = bool(grower.holder.in_job) and not largest.holder.in_job
    return is_jobs and largest.bytes >= LEAD * grower.bytes
