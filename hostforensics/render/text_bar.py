"""A bar as lines of ASCII, which any terminal, CI log and code block shows alike."""

import itertools
from typing import NamedTuple

from hostforensics.render.charts.bars import Bar, Part

_WIDTH = 60
_FILLS, _CULPRIT, _FREE, _LIMIT = "=+*:%o", "#", ".", "|"
# A smaller part of the whole gets no line.
_LEAST_SHARE = 0.005


class Run(NamedTuple):
    """A stretch of a line. `tone` is that of its part of the bar, if it has one."""

    text: str
    tone: str | None = None


def lines(bar: Bar) -> list[list[Run]]:
    """Return the bar, with its limit marked, and then a line for each part."""
    shown = [each for each in bar.parts if each.bytes >= _LEAST_SHARE * bar.length]
    shown += [each for each in bar.parts if each.tone == "holder" and each not in shown]
    fills, cells, total = itertools.cycle(_FILLS), list[Run](), 0
    signs = {
        each: Run({"holder": _CULPRIT, "free": _FREE}.get(each.tone) or next(fills), each.tone)
        for each in shown
    }
    for part in bar.parts:
        total += part.bytes
        if part in signs:
            cells += [signs[part]] * max(round(_WIDTH * total / bar.length) - len(cells), 1)
    cells += [Run(" ")] * (_WIDTH - len(cells))
    if bar.limit_bytes:
        is_passed = total > bar.limit_bytes and any(each.label == "requested" for each in shown)
        place = round(len(cells) * bar.limit_bytes / bar.length)
        cells.insert(min(place, len(cells) - is_passed), Run(_LIMIT))
        limit = Part(bar.limit_label, bar.limit_bytes, "")
        shown.append(limit)
        signs[limit] = Run(_LIMIT)
    width = max((len(bar.amount(each.bytes)) for each in shown), default=0)
    drawn = [Run(run.text * len(list(same)), run.tone) for run, same in itertools.groupby(cells)]
    return [
        drawn,
        *([signs[e], Run(f" {bar.amount(e.bytes):>{width}}  {e.label}")] for e in shown),
    ]
