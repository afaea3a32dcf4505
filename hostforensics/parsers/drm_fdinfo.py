"""A DRM client's fdinfo."""

import re
from typing import NamedTuple

from hostforensics.parsers.decoding import decode

_FIELD = re.compile(rb"^drm-([\w-]+):\s*([^\n]*?)\s*$", re.MULTILINE)
_SIZE = re.compile(r"(\d{1,18})(?: ?([KMG])iB)?")
_DEVICE_REGION = re.compile(r"(?:resident|memory|total)-((?:vram|local)\d*)")
_HOST_REGION = re.compile(r"(?:resident|memory|total)-(gtt|system\d*)")


class Client(NamedTuple):
    """One open of a device. Several descriptors, in several processes, can share it."""

    pci: str
    id: str
    device_bytes: int | None
    host_bytes: int | None


def client(raw: bytes) -> Client | None:
    """Return a client's memory, or None if the driver says nothing."""
    fields = {key.decode(): decode(value) for key, value in _FIELD.findall(raw)}
    if "pdev" not in fields or "client-id" not in fields:
        return None
    sizes = (_sum(fields, _DEVICE_REGION), _sum(fields, _HOST_REGION))
    return Client(fields["pdev"], fields["client-id"], *sizes)


def _sum(fields: dict[str, str], pattern: re.Pattern[str]) -> int | None:
    """A region is listed under up to three names, which overlap: take the best one."""
    sizes = []
    for region in {match[1] for key in fields if (match := pattern.fullmatch(key))}:
        names = (f"{prefix}-{region}" for prefix in ("resident", "memory", "total"))
        if size := _SIZE.fullmatch(next(fields[name] for name in names if name in fields)):
            sizes.append(int(size[1]) * 1024 ** " KMG".index(size[2] or " "))
    return min(sum(sizes), 2**62) if sizes else None
