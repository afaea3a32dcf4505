"""Which of a baseline's tests is which of the new run's, where their parameters are masked.

Such tests are numbered in their order, which a shuffle or one more parameter changes. An older
release also masked less.
"""

import collections
import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from hostforensics.compare.tolerance import Tolerance
from hostforensics.privacy.harmless import MASK
from hostforensics.privacy.pseudonyms import is_pseudonym
from hostforensics.privacy.testnames import unnumbered
from hostforensics.records.report.job import Test

# The growth of each test that has one masked name, in the order in which they ran.
_Twins = dict[str, int]


def renamed(old: list[Test], new: list[Test], tolerance: Tolerance) -> list[Test]:
    """Return a baseline's tests under the names that they have, or would have, in the new run."""
    taken = {each.name for each in new}
    masked = _twins([each for each in new if MASK in each.name])
    unmatched = [each for each in old if MASK in each.name or each.name not in taken]
    names: dict[str, str] = {}
    for stem, twins in _twins(unmatched).items():
        pairs = _pairs(twins, masked.get(stem, {}), tolerance)
        numbered = itertools.chain([stem], (f"{stem}#{n}" for n in itertools.count(2)))
        free = (each for each in numbered if each not in taken)
        names |= {name: pairs.get(name) or next(free) for name in twins}
    return [replace(each, name=names[each.name]) if each.name in names else each for each in old]


def _twins(tests: list[Test]) -> dict[str, _Twins]:
    found: dict[str, _Twins] = collections.defaultdict(dict)
    for test in sorted(tests, key=lambda each: each.start_seconds or 0):
        if not is_pseudonym(test.name) and MASK in (stem := unnumbered(test.name, test.runner)):
            found[stem][test.name] = test.growth_bytes or 0
    return found


def _pairs(old: _Twins, new: _Twins, tolerance: Tolerance) -> dict[str, str]:
    """Pair twins by their order, unless another order or count explains their figures."""

    def any_is(pairs: dict[str, str], *verdicts: str) -> bool:
        return any(tolerance.verdict([old[a]], new[b]) in verdicts for a, b in pairs.items())

    by_size = dict(_of_like_size(old, new, tolerance))
    paired = set(by_size.values())
    by_size |= zip(
        [name for name in sorted(old, key=old.__getitem__) if name not in by_size],
        [name for name in sorted(new, key=new.__getitem__) if name not in paired],
        strict=False,
    )
    if len(old) != len(new):
        return by_size
    by_order = dict(zip(old, new, strict=True))
    is_reordered = any_is(by_order, "regressed") and not any_is(by_size, "regressed")
    return by_size if is_reordered else by_order


def _of_like_size(old: _Twins, new: _Twins, tolerance: Tolerance) -> Iterator[tuple[str, str]]:
    before, now = (sorted(each, key=each.__getitem__) for each in (old, new))
    while before and now:
        verdict = tolerance.verdict([old[before[-1]]], new[now[-1]])
        if verdict == "same":
            yield before.pop(), now.pop()
        else:
            (now if verdict == "regressed" else before).pop()
