"""Fits processes that share pages to the total that the kernel counted for them all."""

from collections.abc import Sequence
from typing import NamedTuple

# Libraries and counters that lag make the rows exceed their total by up to this share of it.
SLACK_SHARE = 0.15


class FamilySum(NamedTuple):
    """Bytes of one program's processes: their plain sum, the largest, and the most inherited."""

    summed: int
    largest: int
    inherited: float


def fit(families: Sequence[FamilySum], total: int) -> tuple[list[float], list[float] | None]:
    """Return each family's bytes with a shared page counted once, and a second fit if in doubt.

    The excess over the total is taken first off what is known to be inherited. Then, since workers
    tend to share nearly all or nearly nothing, off the family whose repeats come nearest to it.
    """
    excess: float = max(sum(each.summed for each in families) - total, 0)
    repeats = [each.summed - each.largest for each in families]
    inherited = [min(each.inherited, most) for each, most in zip(families, repeats, strict=True)]
    sizes = _less([each.summed for each in families], excess, inherited)
    room = [size - each.largest for each, size in zip(families, sizes, strict=True)]
    excess = max(excess - sum(inherited), 0)
    evenly, is_clear, slack = _less(sizes, excess, room), True, SLACK_SHARE * total
    while excess > slack and 2 * max(room) > slack:
        index = min(range(len(room)), key=lambda each: (not room[each], abs(room[each] - excess)))
        taken = min(room[index], excess)
        is_clear &= room[index] - taken <= slack
        sizes[index], excess, room[index] = sizes[index] - taken, excess - taken, 0
    return _less(sizes, excess, room), None if is_clear else evenly


def _less(sizes: Sequence[float], excess: float, most: Sequence[float]) -> list[float]:
    """Take an excess off some sizes, each by the same share of the most that it may lose."""
    share = min(excess / (sum(most) or 1), 1)
    return [size - share * each for size, each in zip(sizes, most, strict=True)]
