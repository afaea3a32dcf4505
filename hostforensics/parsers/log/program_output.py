"""What other programs printed, among the lines of a log or a paste."""

import bisect
import itertools

from hostforensics.parsers import find_statements
from hostforensics.parsers.log import unwrap
from hostforensics.records.oom import Line
from hostforensics.records.statements import Snapshot, Statement

# A log of `top` can hold tables without end, and the latest matter most.
_MOST_ROWS = 5000
# The widths of terminals. In a copy from one, a line of that width goes on in the next.
_WIDTHS = range(60, 400)


class ProgramOutput:
    """Takes the lines of a text, a block at a time."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.snapshots: list[Snapshot] = []

    def add(self, lines: list[Line], as_printed: list[str], block: bytes) -> None:
        """Read the next block. `as_printed` is its physical lines, with their prefixes."""
        texts = [line.text.strip() for line in lines]
        whole = "\n".join(texts)
        starts = list(itertools.accumulate((len(text) + 1 for text in texts), initial=0))
        found = []
        for place, statement in find_statements.find(whole):
            statement.logged_at = lines[bisect.bisect(starts, place) - 1].stamp.wall_text
            found.append(statement)
        if joined := _joined_inside_words(as_printed):
            found = max(found, [each for _, each in find_statements.find(joined)], key=_detail)
        self.statements = find_statements.merged([*self.statements, *found])
        rows = find_statements.snapshots(whole, lambda: unwrap.to_text(block))
        self.snapshots = [*self.snapshots, *rows][-_MOST_ROWS:]


def _joined_inside_words(texts: list[str]) -> str | None:
    """Return the text as it was before a terminal broke its lines, if one may have."""
    width = max(map(len, texts), default=0)
    # A break after one of these cuts no word, and most likely ends a line of code.
    is_broken = (len(text) == width and not text.endswith((":", ";", "{")) for text in texts[:-1])
    if width not in _WIDTHS or not any(is_broken):
        return None
    return "".join(text if len(text) == width else text.rstrip() + "\n" for text in texts)


def _detail(found: list[Statement]) -> tuple[int, int, int]:
    """Rank two readings of one text. A break inside a message loses figures, or digits of one."""
    figures = [value for each in find_statements.merged(found) for value in each.figures.values()]
    return len(figures), len({each.kind for each in found}), sum(figures)
