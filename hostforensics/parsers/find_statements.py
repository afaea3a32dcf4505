"""Finding the registry's printouts and tables in a text, and merging the echoes among them."""

import re
from collections.abc import Callable, Iterable, Iterator

from hostforensics.parsers import mentions, registry
from hostforensics.parsers.printout import Printout, fill, regex
from hostforensics.records.statements import Snapshot, Statement

# A wording reaches no further than this from its literal, nor its figures from the wording.
_REACH = 600
_NEAR = 3000
# A program in a loop says the same without end. The first few and the last few tell it all.
_FEW = 10


def find(text: str, kind: str | None = None) -> list[tuple[int, Statement]]:
    """Return the statements of a text in order, each with the place where it starts.

    With `kind`, only its wordings are tried. What follows one can still make it another kind.
    """
    unwrapped = text.replace("\n", " ")
    found = []
    for printout in (each for each in registry.printouts() if kind in (None, each.kind)):
        for literal, pattern in printout.patterns():
            matches = [
                match
                for match in _matches(text, unwrapped, literal, pattern)
                # A script that sets a limit is as good a witness as its output.
                if printout.outcome == "setting" or not mentions.is_mention(text, match.start())
            ]
            kept = [*range(len(matches))[:_FEW], *range(_FEW, len(matches))[-_FEW:]]
            found += [(matches[n].start(), _statement(printout, matches, n)) for n in kept]
    return sorted(found, key=lambda each: each[0])


def snapshots(text: str, as_saved: Callable[[], str]) -> list[Snapshot]:
    """Return the rows of each known table in a text, whose lines have lost their indentation."""
    return [
        row
        for table in registry.tables()
        if any(literal in text for literal in table.literals)
        for row in table.read(as_saved() if table.is_nested else text)
    ]


def merged(statements: Iterable[Statement]) -> list[Statement]:
    """Return the statements in order. One that agrees with an earlier one adds to it."""
    kinds: dict[str, list[tuple[int, Statement]]] = {}
    for place, new in enumerate(statements):
        known = kinds.setdefault(new.kind, [])
        if old := next((each for _, each in reversed(known) if _agree(each, new)), None):
            old.figures = new.figures | old.figures
            fill(old, {"name": new.name, "workload": new.workload, "unit": new.unit})
        else:
            known.append((place, new))
            del known[_FEW:-_FEW]
    placed = (each for known in kinds.values() for each in known)
    return [statement for _, statement in sorted(placed, key=lambda each: each[0])]


def _agree(one: Statement, other: Statement) -> bool:
    pairs = [
        (one.name, other.name),
        (one.workload, other.workload),
        (one.unit, other.unit),
        *((value, other.figures.get(key)) for key, value in one.figures.items()),
    ]
    return all(first == second or None in (first, second) for first, second in pairs)


def _matches(text: str, unwrapped: str, literal: str, pattern: str) -> Iterator[re.Match[str]]:
    """Try the pattern only around its literal, so that its cost does not grow with the text."""
    done = 0
    hit = unwrapped.find(literal)
    while hit >= 0:
        # The search ends with a line, where it can, so that it cuts no figure in two.
        end = text.find("\n", hit + _REACH, hit + 4 * _REACH)
        end = end if end >= 0 else hit + 4 * _REACH
        if match := regex(pattern).search(text, max(done, hit - _REACH), end):
            yield match
            done = max(match.end(), hit + 1)
            hit = unwrapped.find(literal, done)
        else:
            hit = unwrapped.find(literal, hit + _REACH // 2)


def _statement(printout: Printout, matches: list[re.Match[str]], index: int) -> Statement:
    match = matches[index]
    statement = fill(Statement(printout.kind), match.groupdict())
    start = max(matches[index - 1].end() if index else 0, match.start() - _NEAR)
    end = match.end() + _NEAR
    end = min(matches[index + 1].start(), end) if index + 1 < len(matches) else end
    for pattern in printout.before:
        for detail in list(regex(pattern).finditer(match.string, start, match.start()))[-1:]:
            fill(statement, detail.groupdict())
    for pattern in printout.after:
        if following := regex(pattern).search(match.string, match.start(), end):
            fill(statement, following.groupdict())
    if printout.complete:
        printout.complete(statement, match)
    return statement
