"""A runtime's heap against its cap. The report and a live recorder both judge it here."""

from hostforensics.records.composition import Heap, Inside
from hostforensics.util.units import GIB, MIB

# A runtime that sizes its own heap takes at least this much, however small its limit is. The JVM's
# is half of a limit below twice that.
SMALLEST_DEFAULT_BYTES = {"jvm": 126 * MIB, "node": 259 * MIB}
# V8 takes this much of the memory that it sees: up to 2 GiB, or from 15 GiB on twice that.
NODE_PERCENT = 50
_NODE_MOST_BYTES, _NODE_LARGE_HOST_BYTES = 2 * GIB, 15 * GIB
# From the first share of its cap, there is still time for a heap dump. From the second, a heap is
# full: a collector needs some of it for itself.
NEAR_SHARE, FULL_SHARE = 0.8, 0.9
# This share has to have outlived a collection, or the heap may only be full of garbage. The old
# generation of Serial and Parallel is two thirds of the heap.
_RETAINED_SHARE = 0.6


def cap_bytes(heap: Heap, ram_bytes: int | None) -> int | None:
    """Return a heap's cap. Node's default is estimated from its RAM, or its cgroup's limit."""
    if heap.limit_bytes or heap.runtime != "node" or not ram_bytes:
        return heap.limit_bytes
    most = _NODE_MOST_BYTES * (2 if ram_bytes >= _NODE_LARGE_HOST_BYTES else 1)
    return max(min(ram_bytes * NODE_PERCENT // 100, most), SMALLEST_DEFAULT_BYTES["node"])


def kept_bytes(inside: Inside) -> int:
    """Return what a heap holds, less its garbage where counters show that."""
    heap = inside.heap
    return (heap.retained_bytes or 0) if heap and heap.collections else inside.heap_bytes


def is_filling(inside: Inside) -> bool:
    """Say whether a heap holds so much of a known cap that it is worth reading often."""
    cap = inside.heap and inside.heap.limit_bytes
    return bool(cap and kept_bytes(inside) >= _RETAINED_SHARE * cap)


def has_reached(inside: Inside, cap: int, share: float = FULL_SHARE, gained: int = 0) -> bool:
    """Say whether a heap held a share of its cap. The process has `gained` bytes since."""
    heap = inside.heap
    if heap and heap.runtime == "jvm":
        is_retained = heap.collections and kept_bytes(inside) >= _RETAINED_SHARE * cap
        return bool(is_retained and (heap.used_bytes or 0) + gained >= share * cap)
    # Growth beyond what was seen in the heap may have been in Buffers.
    used = inside.heap_bytes + min(gained, inside.heap_bytes)
    return used >= share * cap


def seconds_until_full(readings: list[tuple[float, Inside]], cap: int, now: float) -> float | None:
    """Return when a heap reaches its cap, at the pace of the later half of its readings."""
    if len(readings) < 2:
        return None
    (last_t, last), middle = readings[-1], (readings[0][0] + readings[-1][0]) / 2
    first_t, first = next(each for each in reversed(readings[:-1]) if each[0] <= middle)
    kept, gained = kept_bytes(last), kept_bytes(last) - kept_bytes(first)
    if gained <= 0:
        return None
    return max((cap - kept) * (last_t - first_t) / gained - (now - last_t), 0)
