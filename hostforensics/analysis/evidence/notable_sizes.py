"""When is a part of some memory worth a word, and when a warning? Size alone is no fault."""

from hostforensics.domain import shortage
from hostforensics.records.report.memory import Memory
from hostforensics.records.report.verdict import Severity
from hostforensics.util.units import MIB

# Less is never worth a word, unless the host is so small that this share of it is less still.
_LEAST_BYTES, _LEAST_SHARE = 256 * MIB, 0.05
# The driver keeps a few per cent for itself, so a GPU is full some way below its total.
FULL_GPU_SHARE = 0.9


def is_tight(memory: Memory) -> bool:
    """Say whether little memory is available."""
    available = memory.available_bytes
    return available is not None and available < shortage.ROOMY_SHARE * memory.total_bytes


def is_notable(memory: Memory, count: int, share: float) -> bool:
    """Say whether a part is above a share of RAM, and large enough to mention."""
    total = memory.total_bytes
    return count > max(share * total, min(_LEAST_BYTES, _LEAST_SHARE * total))


def severity(memory: Memory, count: int, share: float) -> Severity:
    """Return `warning` for a part above a share of RAM, or above half of that where it is tight."""
    least = memory.total_bytes * share / (2 if is_tight(memory) else 1)
    return "warning" if count > least else "info"
