"""The counters that a JVM keeps in /tmp/hsperfdata_USER/PID. Its owner controls every byte."""

import re
import struct

from hostforensics.records.composition import Heap
from hostforensics.util.units import KIB

_MAGIC = b"\xca\xfe\xc0\xc0"
_HEADER_BYTES, _ENTRY_BYTES = 32, 20
_DEFAULT_PERCENT = 25
_LARGEST = 1 << 50
_FIXED_LIMIT = re.compile(rb"(?:^| )(?:-Xmx|-XX:MaxHeapSize=|-XX:MaxRAM=|MaxHeapSize=)")
_PERCENT = re.compile(rb"MaxRAMPercentage=(\d{1,2})")
# These divide the heap between their generations. The others let each have all of it.
_DIVIDING_POLICIES = (b"Copy:MSC", b"ParScav:MSC")


def _counters(raw: bytes) -> tuple[dict[bytes, int], dict[bytes, bytes]]:
    numbers, texts = dict[bytes, int](), dict[bytes, bytes]()
    order = "<" if raw[4] == 1 else ">"
    offset, count = struct.unpack_from(f"{order}ii", raw, 24)
    for _ in range(count):
        if not 0 <= offset <= len(raw) - _ENTRY_BYTES:
            break
        length, name_at, vector, data_at = struct.unpack_from(f"{order}iii4xi", raw, offset)
        if not (_ENTRY_BYTES <= name_at < data_at <= length):
            break
        entry = raw[offset : offset + length]
        name, data = entry[name_at:data_at].partition(b"\0")[0], entry[data_at:]
        if vector:
            texts[name] = data.partition(b"\0")[0]
        elif len(data) >= 8 and 0 <= (value := struct.unpack_from(f"{order}q", data)[0]) < _LARGEST:
            numbers[name] = value
        offset += length
    return numbers, texts


def heap(raw: bytes) -> Heap | None:
    """Return the heap's figures, or None if the file is something else or is not ready."""
    if len(raw) < _HEADER_BYTES or not raw.startswith(_MAGIC):
        return None
    numbers, texts = _counters(raw)
    numbers = {name: value for name, value in numbers.items() if name.startswith(b"sun.gc.")}

    def each(pattern: bytes) -> list[int]:
        matches = re.compile(rb"sun\.gc\." + pattern).fullmatch
        return [value for name, value in numbers.items() if matches(name)]

    if not (limits := each(rb"generation\.\d\.maxCapacity")):
        return None
    is_divided = texts.get(b"sun.gc.policy.name") in _DIVIDING_POLICIES
    used = sum(each(rb"generation\.\d\.space\.\d\.used"))
    # The arguments can hold secrets. All that is taken from them is how the limit was chosen.
    options = texts.get(b"java.rt.vmArgs", b"") + b" " + texts.get(b"java.rt.vmFlags", b"")
    percent = int([_DEFAULT_PERCENT, *_PERCENT.findall(options)][-1])
    # A JVM that is still starting has not written its arguments yet.
    is_default = b"java.rt.vmArgs" in texts and not _FIXED_LIMIT.search(options)
    return Heap(
        "jvm",
        # G1 pads each of its sizes with a few bytes, so that none is zero.
        limit_bytes=(sum(limits) if is_divided else max(limits)) // KIB * KIB,
        limit_percent=percent if is_default and percent else None,
        used_bytes=used,
        retained_bytes=used - numbers.get(b"sun.gc.generation.0.space.0.used", 0),
        committed_bytes=sum(each(rb"generation\.\d\.capacity")),
        metaspace_bytes=numbers.get(b"sun.gc.metaspace.used"),
        collections=sum(each(rb"collector\.\d\.invocations")),
        is_attachable=texts.get(b"sun.rt.jvmCapabilities", b"").startswith(b"1"),
    )
