"""Finding the registry's literals in many bytes at once: a job's output, or a large log."""

import re
from collections.abc import Iterable
from typing import Generic, TypeVar

_Judgement = TypeVar("_Judgement")
# Ordinary output repeats a few harmless sentences with other times and ids.
_VARYING = re.compile(rb"\d\d:\d\d:\d\d|[0-9a-f]{8,}|\d{4,}")


class Scanner:
    """Searches for every literal in one pass."""

    def __init__(self, literals: Iterable[bytes]) -> None:
        import hyperscan  # A bundle never needs it, and the recorder only with `--read-output`.

        self._literals, self._database = list(literals), hyperscan.Database()
        self._database.compile(self._literals, ids=list(range(len(self._literals))), literal=True)
        self._new_scratch = hyperscan.Scratch

    def find(self, text: bytes) -> list[tuple[bytes, int]]:
        """Return each literal in a text, with the place where it ends."""
        found: list[tuple[bytes, int]] = []
        self._database.scan(
            text,
            lambda number, start, end, *_: found.append((self._literals[number], end)),
            scratch=self._new_scratch(self._database),  # Two threads may not share one.
        )
        return found


class Judgements(Generic[_Judgement]):
    """What sentences with a literal turned out to be, so that each is parsed only once."""

    def __init__(self, most: int) -> None:
        self._most, self._known = most, dict[bytes, _Judgement]()

    def get(self, sentence: bytes) -> _Judgement | None:
        """Return the judgement on this sentence, or on one that differs only in times and ids."""
        return self._known.get(_VARYING.sub(b"0", sentence))

    def keep(self, sentence: bytes, judgement: _Judgement) -> None:
        """Remember one. When there are too many, the earlier ones are forgotten."""
        if len(self._known) >= self._most:
            self._known.clear()
        self._known[_VARYING.sub(b"0", sentence)] = judgement


def lines_around(text: bytes, place: int, above: int, below: int, reach: int) -> bytes:
    """Return the line at a place with so many neighbours, within `reach` bytes on each side."""
    before = text[max(place - reach, 0) : place].rsplit(b"\n", above + 1)[-above - 1 :]
    after = text[place : place + reach].split(b"\n", below + 1)[: below + 1]
    return b"\n".join(before) + b"\n".join(after)
