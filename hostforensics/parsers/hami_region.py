"""HAMi's shared region: one file per container, which the tenant can write.

Nothing in it is trusted: counts are clamped, uuids are checked, and the layout follows the size.
"""

import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from hostforensics.records.gpu import VgpuDevice, VgpuRegion, VgpuSlot

MAGIC = (19920718).to_bytes(4, "little")
TORN = "torn: it was read during an update, or its writer was killed in one"
_MAX_SLOTS, _MAX_DEVICES = 1024, 16
_UUID_BYTES = 96
_LARGEST = 2**62


class _Layout(NamedTuple):
    name: str
    # Offsets in the region. The uuids, memory limits, SM limits and slots follow the count.
    device_count: int
    slot_bytes: int
    # Offsets and strides in a slot.
    memory: int
    memory_stride: int
    utilisation: int
    utilisation_stride: int
    status: int
    seqlock: int | None

    @property
    def slots(self) -> int:
        return self.device_count + 8 + _MAX_DEVICES * (_UUID_BYTES + 16)


# By the size of the struct. The writer appends one byte. The shifted layout, which HAMi 2.8.1
# ships, has the same version number as the ordinary one.
_LAYOUTS = {
    1_197_896: _Layout("v0", 48, 1168, 8, 40, 776, 24, 1160, None),
    2_008_952: _Layout("v1", 56, 1960, 8, 64, 1160, 48, 1928, 1936),
    2_008_984: _Layout("v1", 88, 1960, 16, 64, 1168, 48, 1936, 8),
}
_BEFORE_V0 = 804_680


class RegionError(ValueError):
    """The file is not a region that can be read."""


class Snapshot(NamedTuple):
    """The parts of a region that matter. Two equal snapshots in a row were not torn."""

    layout: _Layout
    head: bytes
    procnum: int
    slots: bytes


def has_region_size(size: int) -> bool:
    """Say whether a file has the size of some layout."""
    return any(size - known in (0, 1) for known in (*_LAYOUTS, _BEFORE_V0))


def snapshot(size: int, read: Callable[[int, int], bytes]) -> Snapshot:
    """Take what matters from a file of `size` bytes, through `read(length, offset)`."""
    head = read(2048, 0)
    if len(head) >= 4 and head[:4] != MAGIC:
        hint = ": its writer is still initialising it" if head[:4] == bytes(4) else ""
        raise RegionError(f"bad magic number {int.from_bytes(head[:4], 'little')}{hint}")
    layout = _LAYOUTS.get(size) or _LAYOUTS.get(size - 1)
    if size - _BEFORE_V0 in (0, 1):
        raise RegionError("unsupported layout, from before HAMi 2.4 (or truncated to that size)")
    if layout is None:
        why = "an unknown layout" if size > max(_LAYOUTS) else "truncated, or an unknown layout"
        raise RegionError(f"its size of {size:,} bytes fits no version: {why}")
    version = struct.unpack_from("<II", head.ljust(12), 4)
    if layout.name == "v1" and version[0] != 1:
        raise RegionError(f"unsupported version {version[0]}.{version[1]}")
    if layout.name == "v0" and version in ((1, 1), (1, 2)) and head[48:56] == bytes(8):
        raise RegionError("a v1 region, truncated to the size of a v0 one")
    tail = read(4, layout.slots + _MAX_SLOTS * layout.slot_bytes)
    procnum = int.from_bytes(tail, "little", signed=True)
    length = min(max(procnum, 0), _MAX_SLOTS) * layout.slot_bytes
    slots = read(length, layout.slots)
    if len(tail) < 4 or len(slots) < length or len(head) < layout.slots:
        raise RegionError("truncated while it was being read")
    if layout.name == "v1" and version[1] < 2 and layout.seqlock != 8:
        layout = layout._replace(seqlock=None)
    # The lock and its owner, before the device count, change all the time and mean nothing here.
    return Snapshot(layout, head[layout.device_count : layout.slots], procnum, slots)


def is_mid_update(taken: Snapshot) -> bool:
    """Say whether a live slot's sequence lock is odd. A killed writer can leave it so."""
    layout = taken.layout
    return layout.seqlock is not None and any(
        taken.slots[start + layout.seqlock] & 1
        and struct.unpack_from("<i", taken.slots, start + layout.status)[0]
        for start in range(0, len(taken.slots), layout.slot_bytes)
    )


def region(taken: Snapshot) -> VgpuRegion:
    """Return the limits, and the sums over the live slots."""
    layout, head = taken.layout, taken.head
    count = min(struct.unpack_from("<Q", head)[0], _MAX_DEVICES)
    limits = struct.unpack_from(f"<{count}Q", head, 8 + _MAX_DEVICES * _UUID_BYTES)
    # For each device: context, module, buffer, offset, used, SM utilisation and stale bytes.
    sums = [[0] * 7 for _ in range(count)]
    live, exited = [], 0
    for start in range(0, len(taken.slots), layout.slot_bytes):
        (status,) = struct.unpack_from("<i", taken.slots, start + layout.status)
        used = []
        for index, total in enumerate(sums):
            place = start + layout.memory + index * layout.memory_stride
            figures = struct.unpack_from("<5Q", taken.slots, place)
            used.append(min(figures[4], _LARGEST))
            if not status:
                total[6] += figures[4]
                continue
            place = start + layout.utilisation + index * layout.utilisation_stride + 16
            for column, value in enumerate(
                (*figures, *struct.unpack_from("<Q", taken.slots, place))
            ):
                total[column] += value
        if status:
            pid, host_pid = struct.unpack_from("<ii", taken.slots, start)
            live.append(VgpuSlot(pid, host_pid, used))
        else:
            exited += 1
    devices = []
    for index, total in enumerate(sums):
        context, module, buffer, offset, used_bytes, sm, stale = (min(v, _LARGEST) for v in total)
        uuid = re.match(rb"[\w/-]{1,95}(?=\0)", head[8 + index * _UUID_BYTES :][:_UUID_BYTES])
        devices.append(
            VgpuDevice(
                index, uuid[0].decode() if uuid else None, min(limits[index], _LARGEST),
                used_bytes, context, module, buffer, offset, sm, stale,
            )
        )  # fmt: skip
    return VgpuRegion(
        layout=layout.name,
        devices=devices,
        slots=live,
        exited_slots=exited,
        bad_procnum=None if 0 <= taken.procnum <= _MAX_SLOTS else taken.procnum,
    )
