"""How far a figure may move and still be the same."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from hostforensics.records.comparison import Verdict
from hostforensics.util.units import MIB


class Tolerance(NamedTuple):
    """A change has to pass both. The absolute one covers the sampling error of up to 10 MiB."""

    relative: float = 0.2
    absolute_bytes: int = 12 * MIB

    def verdict(self, baselines: Sequence[int], new: int) -> Verdict:
        """Judge a figure. With several baselines it has to pass their spread as well."""
        middle = statistics.median(baselines)
        margin = max(
            self.absolute_bytes, self.relative * abs(middle), max(baselines) - min(baselines)
        )
        return (
            "same" if abs(new - middle) <= margin else "regressed" if new > middle else "improved"
        )
