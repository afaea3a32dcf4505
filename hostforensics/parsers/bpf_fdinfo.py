"""The fdinfo of a BPF map: how much RAM the map takes, and which counter of meminfo has that."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hostforensics.records.scan import BpfBucket, BpfMaps

_FIELD = re.compile(rb"^(\w+):\s+(0x[0-9a-f]{1,16}|0|[1-9]\d{0,17})$", re.MULTILINE)
# From `enum bpf_map_type`.
_ARRAY, _PER_CPU_ARRAY, _TRIE = 2, 6, 11
_HASHES, _PER_CPU_HASHES, _RINGS = (1, 9), (5, 10), (27, 31)
_NO_PREALLOCATION = 1
# struct htab_elem before its key, struct bucket, and a pointer.
_ELEMENT_BYTES, _BUCKET_BYTES, _POINTER_BYTES = 48, 16, 8


class Map(NamedTuple):
    """`id` is None before Linux 4.19, whose fdinfo cannot tell two descriptors of one map apart."""

    id: int | None
    parts: list[BpfMaps]


def parse(raw: bytes, cpus: int, page_size: int) -> Map:
    """Return a map's bytes in each bucket. `cpus` is the number of possible CPUs."""
    fields = {key.decode(): int(value, 0) for key, value in _FIELD.findall(raw)}
    parts = _parts(fields, cpus, page_size)
    return Map(fields.get("map_id"), [each for each in parts if each.bytes > 0])


def _aligned(count: int, to: int = 8) -> int:
    return -(-count // to) * to


def _parts(fields: dict[str, int], cpus: int, page_size: int) -> Iterator[BpfMaps]:
    kind, key, value, entries, flags, memlock = (
        fields.get(name, 0)
        for name in ("map_type", "key_size", "value_size", "max_entries", "map_flags", "memlock")
    )
    if kind in _RINGS:
        yield BpfMaps("unaccounted", entries)
        return
    is_per_cpu = kind in (_PER_CPU_ARRAY, *_PER_CPU_HASHES)
    values = _aligned(value) * (cpus if is_per_cpu else 1)
    grows = bool(flags & _NO_PREALLOCATION) or kind == _TRIE
    # From Linux 5.11 to 6.3 `memlock` is this formula, which can be off by a factor of five.
    formula = _aligned(entries * _aligned(key + (values if is_per_cpu else value)), page_size)
    is_formula, is_hash = memlock == formula, kind in _HASHES + _PER_CPU_HASHES
    table = (1 << max(entries - 1, 0).bit_length()) * _BUCKET_BYTES * is_hash
    if is_formula and kind in (_ARRAY, _PER_CPU_ARRAY):
        memlock = entries * (values + _POINTER_BYTES * is_per_cpu)
    elif is_formula and is_hash:
        element = _ELEMENT_BYTES + _aligned(key) + _POINTER_BYTES * is_per_cpu
        memlock = table + entries * (element + values)
    if grows:
        # Before Linux 6.4 the figure is that of a full map, however few entries it has. A kernel
        # that has not yet got the formula has no `map_extra` either.
        bucket: BpfBucket = "percpu" if is_per_cpu else "slab_unreclaimable"
        yield BpfMaps("vmalloc", table)
        yield BpfMaps(bucket, memlock - table, is_formula or "map_extra" not in fields)
    else:
        per_cpu = min(entries * values, memlock) * is_per_cpu
        yield BpfMaps("percpu", per_cpu)
        yield BpfMaps("vmalloc", memlock - per_cpu)
