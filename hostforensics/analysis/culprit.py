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
# A leak is a side issue beside one that grew this many times as much.
_DWARFED = 2
# Transparent huge pages may be the cause from this share of the pool.
HUGE_SHARE = 0.5
PROTECTED_KINDS = ("locked", "protected-cache")


class Blame(NamedTuple):
    """A share, and why it is the culprit."""

    share: Share
    reason: Reason

    def shown(self) -> Culprit:
        """Return it as a report gives it. A leak or an estimated size is never measured."""
        holder, leak = self.share.holder, self.share.leak
        return Culprit(
            holder.name or holder.kind,
            holder.cgroup,
            holder.bytes,
            self.reason,
            holder.kind,
            "likely" if leak or self.share.is_estimated else holder.certainty,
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
    # Neither a leak nor a protected holder answers for a runaway that is much larger.
    most = max(each.grew_bytes for each in pool.shares)
    for each in sorted(pool.shares, key=_leaked, reverse=True)[:1]:
        if _leaked(each) >= max(GREW_SHARE * whole, most / _DWARFED):
            return Blame(each, "largest" if each.steady_bytes is None else "grew")
    for each in pool.shares:
        is_large = each.bytes >= max(HOLDER_SHARE * whole, most / LEAD)
        if is_large and each.holder.kind in PROTECTED_KINDS:
            return Blame(each, "protected")
    grower = _grower(pool, whole)
    if grower and not _is_squeezed(grower, largest):
        # All of a program that began during the recording is growth, which is then no news.
        is_news = grower.steady_bytes or any(
            each is not grower and each.bytes >= HOLDER_SHARE * whole for each in pool.shares
        )
        return Blame(grower, "grew" if is_news or grower is not largest else "largest")
    rival = max([pool.unseen_bytes, *(each.bytes for each in pool.shares[1:2])])
    if largest.bytes >= max(HOLDER_SHARE * whole, LEAD * rival):
        return Blame(largest, "largest")
    return None


def inflated_bytes(pool: Pool | None) -> int:
    """Return the transparent huge pages that may have inflated a single culprit, or else 0."""
    if not (pool and pool.size and pool.huge_bytes >= HUGE_SHARE * pool.size):
        return 0
    blame = of(pool)
    is_of_one = blame and blame.share.holder.count == 1 and not blame.share.leak
    return pool.huge_bytes if is_of_one else 0


def _leaked(share: Share) -> float:
    if share.leak is None:
        return 0
    rate, seconds = share.leak.bytes_per_second, share.leak.seconds
    return rate * seconds if rate and seconds else share.bytes


def _grower(pool: Pool, whole: int) -> Share | None:
    """Return the one that grew more than all the others together."""
    first, *others = sorted(pool.shares, key=lambda each: -each.grew_bytes)
    # One whose history is not known may have grown by all that it has.
    rest = pool.unseen_bytes + sum(
        each.bytes if each.steady_bytes is None else each.grew_bytes for each in others
    )
    return first if first.grew_bytes >= max(GREW_SHARE * whole, LEAD * rest) else None


def _is_squeezed(grower: Share, largest: Share) -> bool:
    """A job's growth is its work. It is not to blame beside a neighbour that is much larger."""
    is_jobs = bool(grower.holder.in_job) and not largest.holder.in_job
    return is_jobs and largest.bytes >= LEAD * grower.bytes
