"""How much a stranger's file may ask of us. docs/privacy.md lists these."""

from typing import NamedTuple

from hostforensics.errors import HostforensicsError
from hostforensics.units import GIB, MIB, size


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
LINE_BYTES = Limit("line length", 16 * MIB, in_bytes=True)
REPORT_BYTES = Limit("JSON report size", 128 * MIB, in_bytes=True)
ZIP_MEMBERS = Limit("members", 10_000)
TAR_MEMBERS = Limit("members", 2_000_000)
NESTING = Limit("nesting", 4)
