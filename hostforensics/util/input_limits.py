"""How much a stranger's file may ask of us. docs/privacy.md lists these."""

from typing import NamedTuple

from hostforensics.errors import HostforensicsError
from hostforensics.util.units import GIB, MIB, size


class Limit(NamedTuple):
    """A bound, with the name that its error gives."""

    name: str
    most: int
    in_bytes: bool = False

    def check(self, count: int) -> None:
        """Refuse a count that is over the limit."""
        if count > self.most:
            most = size(self.most) if self.in_bytes else f"{self.most:,}"
            raise HostforensicsError(f"it is over the {self.name} limit of {most}")


UNPACKED_BYTES = Limit("unpacked size", 16 * GIB, in_bytes=True)
LINE_BYTES = Limit("line length", 64 * MIB, in_bytes=True)
# A zip or a spool that is itself packed, or comes through a pipe, is held in memory.
INNER_BYTES = Limit("inner archive size", 128 * MIB, in_bytes=True)
REPORT_BYTES = Limit("JSON report size", 128 * MIB, in_bytes=True)
ZIP_MEMBERS = Limit("members", 10_000)
# An sos report has some tens of thousands, most of them from /proc and /sys.
TAR_MEMBERS = Limit("members", 150_000)
NESTING = Limit("nesting", 4)
KEYS = Limit("distinct keys", 1000)
RATIO = Limit("compression ratio", 300)


def check_unpacked(count: int, packed: int, unchecked_bytes: int = 256 * MIB) -> None:
    """Refuse a size that is too large, or that only a bomb reaches from so few bytes."""
    UNPACKED_BYTES.check(count)
    if count > unchecked_bytes and count > RATIO.most * packed:
        raise HostforensicsError(
            f"its unpacked size of {size(count)} is over the {RATIO.name} limit of {RATIO.most}"
            " to 1"
        )
