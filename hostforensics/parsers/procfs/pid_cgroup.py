"""/proc/PID/cgroup."""

from hostforensics.parsers.decoding import decode


def path(raw: bytes | None, controller: bytes = b"memory") -> str | None:
    """Return the process's path in the hierarchy that has a controller."""
    unified = None
    for line in (raw or b"").split(b"\n"):
        _, _, rest = line.partition(b":")
        controllers, colon, name = rest.partition(b":")
        if controller in controllers.split(b","):
            return decode(name)
        if colon and not controllers:
            unified = decode(name.removesuffix(b" (deleted)"))
    return unified
