"""When a costly scan is worth its price: when the memory that only a scan explains has moved."""

from hostforensics.records.poll import Poll
from hostforensics.util.token_bucket import TokenBucket
from hostforensics.util.units import MIB

_SMALL_MOVE_BYTES = 2 * MIB
_LARGE_MOVE_BYTES = 16 * MIB
# Scans may take this share of the time, and may run ahead of it by so many seconds.
_SHARE, _CREDIT_SECONDS = 0.005, 10.0
_REST_SECONDS = 0.9
_COUNTED = (
    "MemFree", "AnonPages", "Cached", "Buffers", "Slab", "PageTables", "KernelStack", "Hugetlb",
)  # fmt: skip


class ScanSchedule:
    """Compares each poll with the one at the last scan."""

    def __init__(self) -> None:
        self._at_scan: dict[str, int] | None = None
        self._now: dict[str, int] = {}
        self._shmem_at_tmpfs = 0
        self._anon: dict[int, int] = {}
        self._anon_at_scan: dict[int, int] = {}
        self._outgrown: dict[int, int] = {}
        self._cpu, self._t = TokenBucket(_SHARE, _CREDIT_SECONDS), 0.0
        self._moving = False
        self.scanned_at = 0.0

    def wanted(self, poll: Poll, anon_bytes: dict[int, int], gpu_unlisted_bytes: int) -> str | None:
        """Return `all`, `processes`, `tmpfs` or None. `anon_bytes` is by process."""
        get = poll.meminfo.get
        counted = sum(get(key, 0) for key in _COUNTED) + (poll.per_cpu_free_bytes or 0)
        before, self._now = self._now, {
            "shmem": get("Shmem", 0),
            "remainder": get("MemTotal", 0) - counted,
            "slab": get("Slab", 0),
            "page_tables": get("PageTables", 0),
            "hugetlb": get("Hugetlb", 0),
            # Pages that forked processes share, which only PSS apportions.
            "shared": max(sum(anon_bytes.values()) - get("AnonPages", 0), 0),
            "gpu": gpu_unlisted_bytes,
        }  # fmt: skip
        credit, self._t = self._cpu.balance(poll.t), poll.t
        self._anon = anon_bytes
        has_new_peak = self._has_new_peak(poll)
        if self._at_scan is None:
            return "all"
        # Counters on a large host are noisier, since each CPU holds some back.
        large = max(_LARGE_MOVE_BYTES, get("MemTotal", 0) // 1000)
        moved = _distance(self._now, self._at_scan)
        # One more scan when a movement stops, so that its last stretch is not missed.
        settled = self._moving and _distance(self._now, before) < _SMALL_MOVE_BYTES <= moved
        if credit > 0 and poll.t - self.scanned_at >= _REST_SECONDS and (moved >= large or settled):
            self._moving = moved >= large
            return "all"
        shmem_moved = abs(self._now["shmem"] - self._shmem_at_tmpfs) >= MIB
        if shmem_moved and credit > -_CREDIT_SECONDS:
            return "tmpfs"
        return "processes" if has_new_peak and self.has_time_to_spare else None

    @property
    def has_time_to_spare(self) -> bool:
        """Whether a scan that nothing urgent depends on may run."""
        return self._cpu.balance(self._t) > _CREDIT_SECONDS / 2

    def _has_new_peak(self, poll: Poll) -> bool:
        """PSS is wanted at a process's peak: once it has outgrown the last scan, and stopped."""
        rising = {
            usage.id
            for usage in poll.usage
            if usage.anon_bytes > 2 * _LARGE_MOVE_BYTES
            and usage.anon_bytes > (then := self._anon_at_scan.get(usage.id, 0)) + _LARGE_MOVE_BYTES
            and usage.anon_bytes > 1.04 * then
            and usage.anon_bytes > 1.02 * self._outgrown.get(usage.id, 0)
        }
        self._outgrown = {
            key: self._anon[key] for key in (*self._outgrown, *rising) if key in self._anon
        }
        return len(self._outgrown) > len(rising)

    def started(self, request: str) -> None:
        """Note that what `wanted` returned is now running."""
        if request != "processes":
            self._shmem_at_tmpfs = self._now["shmem"]
        if request != "tmpfs":
            self._anon_at_scan, self._outgrown = dict(self._anon), {}
        if request == "all":
            self._at_scan, self.scanned_at = self._now, self._t

    def spent(self, seconds: float) -> None:
        """Charge the time that a scan took."""
        self._cpu.spend(self._t, seconds)


def _distance(one: dict[str, int], other: dict[str, int]) -> int:
    return max(abs(value - other.get(key, 0)) for key, value in one.items())
