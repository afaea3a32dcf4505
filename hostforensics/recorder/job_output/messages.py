"""Finding the registry's messages in a stream of output, as fast as a job can write it.

Hyperscan finds the literals, a few lines around each hit say whether it is a message, and only then
is the text around it read for figures. No line leaves this file.
"""

import bisect
import collections
from typing import NamedTuple

from hostforensics.domain import process_kinds
from hostforensics.parsers import find_statements, registry, runners, scanner
from hostforensics.parsers.decoding import decode
from hostforensics.parsers.log import prefixes, unwrap
from hostforensics.parsers.printout import regex
from hostforensics.records.refusals import Printed
from hostforensics.records.statements import Statement

# Output is searched once this much has gathered, or else by `MessageReader.flush`.
_BATCH_BYTES = 1 << 17
# A message's figures stand within this distance of it.
_NEAR_BYTES = 4096
# A wording reaches no further than this from its literal, on a line that has no end.
_REACH_BYTES = 600
# A program in a loop says the same without end. After this many of a kind, only the latest counts.
_FIRST_FEW = 10
# The job waits for us. So where a batch is full of hits, only this many at each end are judged with
# their neighbours and without their prefixes, and the others as they stand.
_CAREFUL_HITS = 20
_MOST_REMEMBERED = 10_000


class _Hit(NamedTuple):
    """A message whose figures have yet to be read. `place` counts from the start of the stream."""

    place: int
    t: float
    before: bytes
    after: bytes


class Literals:
    """The search for every literal at once. Only the process that reads the output makes one."""

    def __init__(self) -> None:
        self.wordings = registry.wordings()
        self.of_several_lines = registry.wordings_of_several_lines()
        self.find = scanner.Scanner(self.wordings).find


class MessageReader:
    """Reads one stream, wherever its chunks are cut. What it recognises gathers in `records`."""

    def __init__(self, literals: Literals) -> None:
        self._literals = literals
        self.records: list[Printed] = []
        self.bytes = 0
        # The end of the stream, from the place `_start`. Hits up to `_done` have been dealt with.
        self._chunks: list[bytes] = []
        self._start = self._done = self._flushed = 0
        # Where each of those chunks ends, and when it came.
        self._arrivals: list[tuple[int, float]] = []
        self._judged = scanner.Judgements[list[str]](_MOST_REMEMBERED)
        self._counts = collections.Counter[str]()
        self._latest: dict[str, _Hit] = {}
        self._recorded: dict[tuple[str, int], Printed] = {}

    def feed(self, chunk: bytes, t: float) -> None:
        """Take the next chunk."""
        self._chunks.append(chunk)
        self.bytes += len(chunk)
        self._arrivals.append((self.bytes, t))
        if self.bytes - self._done >= _BATCH_BYTES:
            self._search(b"".join(self._chunks))

    def flush(self, is_last: bool = False) -> None:
        """Read all that has come. Its end is read again later, when more figures may follow."""
        if self.bytes > self._flushed or is_last:
            self._flushed, text = self.bytes, b"".join(self._chunks)
            # Half a line may end in half a figure.
            whole = len(text) if is_last else max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
            self._search(text, whole)
            for kind, hit in self._latest.items():
                self._read(kind, hit)
            self._latest.clear()

    def _search(self, text: bytes, until: int = 0) -> None:
        """Deal with the hits that have enough text after them, or with all before `until`."""
        first = self._done - self._start
        settled = max(len(text) - _NEAR_BYTES, first)
        known, last = (text[:until], until) if until > settled else (text, settled)
        latest: dict[str, int] = {}
        hits = [each for each in self._literals.find(known) if first < each[1] <= last]
        for number, (literal, end) in enumerate(hits):
            is_hurried = _CAREFUL_HITS <= number < len(hits) - _CAREFUL_HITS
            for kind in self._kinds_at(known, literal, end, is_hurried):
                if self._counts[kind] < _FIRST_FEW:
                    self._counts[kind] += (kind, self._start + end) not in self._recorded
                    self._read(kind, self._hit(known, end))
                else:
                    latest[kind] = end
        self._latest |= {kind: self._hit(known, end) for kind, end in latest.items()}
        self._done = self._start + settled
        dropped = max(settled - _NEAR_BYTES, 0)
        self._chunks, self._start = [text[dropped:]], self._start + dropped
        self._recorded = {key: each for key, each in self._recorded.items() if key[1] > self._done}
        del self._arrivals[: bisect.bisect_left(self._arrivals, (self._done,))]

    def _hit(self, text: bytes, end: int) -> _Hit:
        place = self._start + end
        t = self._arrivals[bisect.bisect_left(self._arrivals, (place,))][1]
        return _Hit(place, t, text[max(end - _NEAR_BYTES, 0) : end], text[end : end + _NEAR_BYTES])

    def _kinds_at(self, text: bytes, literal: bytes, end: int, is_hurried: bool) -> list[str]:
        """Return the kinds of message that a literal is part of, where it stands."""
        low, high = max(end - _REACH_BYTES, 0), end + _REACH_BYTES
        start = max(text.rfind(b"\n", low, end), low)
        # Where the literal ends its line, the next line may be the rest of the message.
        stop = text.find(b"\n", end + 2, high)
        line = text[start : stop if stop >= 0 else high]
        sentence = literal + line
        wordings = self._literals.wordings[literal]
        if (found := self._judged.get(sentence)) is None:
            if is_hurried:
                return _matching(wordings, decode(line).strip())
            found = _matching(wordings, _plain(line))
            # A message may have been wrapped.
            around = b"" if found else scanner.lines_around(text, end, 3, 2, _REACH_BYTES)
            if around and (wrapped := _matching(wordings, _plain(around))):
                return wrapped
            # At the end of the text, the rest of the message may be still to come.
            if found or high <= len(text):
                self._judged.keep(sentence, found)
        # Other lines decide for these, so a line may be harmless once and not the next time.
        if not is_hurried and (long := self._literals.of_several_lines.get(literal)):
            return sorted({*found, *_matching(long, decode(text[low:high]))})
        return found

    def _read(self, kind: str, hit: _Hit) -> None:
        text = _plain(hit.before + hit.after)
        place = len(_plain(hit.before))
        same = find_statements.find(text, kind)
        if not same:
            return
        _, found = min(same, key=lambda each: (each[0] > place, abs(each[0] - place)))
        # Any other name is a word of the job's output, which is not ours to keep.
        name = found.name if found.name and process_kinds.is_compiler(found.name) else None
        has_passed = runners.is_in_passed_test(hit.before, hit.after)
        record = Printed(hit.t, Statement(found.kind, found.figures, name), has_passed)
        if self._recorded.get((kind, hit.place)) != record:
            self._recorded[kind, hit.place] = record
            self.records.append(record)


def _matching(wordings: list[tuple[str, str]], text: str) -> list[str]:
    return [kind for kind, pattern in wordings if regex(pattern).search(text)]


def _plain(raw: bytes) -> str:
    """Return lines as the registry's patterns expect them, without colours, dates or margins."""
    bodies = (prefixes.split_margin(line)[1] for line in unwrap.physical_lines(decode(raw)))
    return "\n".join(prefixes.strip(body)[0].text.strip() for body in bodies if body.strip())
