"""Figures that know how well they are known, and the certainty that follows from that."""

from collections.abc import Iterable
from typing import NamedTuple

from hostforensics.records.report.verdict import Certainty


class Figure(NamedTuple):
    """A number of bytes: no less than `least`, no more than `most`, and most likely `best`."""

    least: float
    best: float
    most: float

    @classmethod
    def exact(cls, count: float) -> "Figure":
        """Return a figure that was read at the very moment that it is about."""
        return cls(count, count, count)

    def plus(self, other: "Figure") -> "Figure":
        """Return the sum of two disjoint figures."""
        return Figure(self.least + other.least, self.best + other.best, self.most + other.most)


def exceeds(figure: Figure, rivals: Iterable[Figure]) -> Certainty | None:
    """Return how sure it is that a figure is above all its rivals, or None if it is not."""
    rivals = list(rivals)
    if any(figure.best <= each.best for each in rivals):
        return None
    is_proven = figure.least > 0 and all(figure.least >= each.most for each in rivals)
    return "measured" if is_proven else "likely"
