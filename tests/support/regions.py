"""HAMi regions, laid out by ctypes from field lists, so that no offset is shared with the parser."""

import ctypes as c

U64, I32 = c.c_uint64, c.c_int32
LAYOUTS = ("v0", "v1.1", "v1.2", "shifted")
UUID = "GPU-00000000-1111-2222-3333-{:012}"


def _struct(*fields):
    return type("Struct", (c.Structure,), {"_fields_": [field for field in fields if field]})


def _region_type(layout):
    new = layout != "v0"
    spare = ("spare", U64 * 3) if new else None
    memory = _struct(
        *((name, U64) for name in ("context", "module", "buffer", "offset", "total")), spare
    )
    use = _struct(("decoder", U64), ("encoder", U64), ("sm", U64), spare)
    slot = _struct(
        ("pid", I32), ("hostpid", I32), ("seqlock", U64) if layout == "shifted" else None,
        ("used", memory * 16), ("monitor", U64 * 16), ("use", use * 16), ("status", I32),
        ("seqlock", U64) if layout in ("v1.1", "v1.2") else None, ("spare", U64 * 2) if new else None,
    )  # fmt: skip
    return _struct(
        ("magic", I32), ("version", I32 * 2) if new else None, ("sm_init", I32), ("owner", U64),
        ("semaphore", U64 * (8 if layout == "shifted" else 4)), ("count", U64),
        ("uuids", c.c_char * 96 * 16), ("limit", U64 * 16), ("sm_limit", U64 * 16),
        ("slots", slot * 1024), ("procnum", I32), ("switches", I32 * 3),
        ("tail", U64 * 5) if new else None,
    )  # fmt: skip


def region(slots, layout="v1.2", limits=(8 << 30,), procnum=None, torn=False):
    """`slots` are (status, host pid, bytes). Device n holds n + 1 times that, split 1:2:4:1."""
    made = _region_type(layout)(
        magic=19920718, count=len(limits), procnum=len(slots) if procnum is None else procnum
    )
    if layout != "v0":
        made.version[:] = 1, 2 if layout == "v1.2" else 1
    for index, limit in enumerate(limits):
        made.uuids[index].value, made.limit[index] = UUID.format(index).encode(), limit
    for slot, (status, pid, count) in zip(made.slots, slots, strict=False):
        slot.status, slot.pid, slot.hostpid = status, pid, pid
        for index in range(len(limits)):
            used, eighth = slot.used[index], count * (index + 1) // 8
            used.context, used.module, used.buffer, used.offset, used.total = (
                eighth,
                2 * eighth,
                4 * eighth,
                eighth,
                8 * eighth,
            )
            slot.use[index].sm = 7
        if torn:
            slot.seqlock = 3
    return bytes(made) + b"\0"
