"""Stage 3: put wrapped lines together again, and yield each message as a Fact.

A line with a prefix starts a message. One without either starts a message of a known shape, or
continues the line above. Whether a space was lost at the break is judged from the whole text.
"""

import collections
import itertools
import re
from collections.abc import Iterator

import msgspec

from hostforensics.parsers import registry
from hostforensics.parsers.log import prefixes
from hostforensics.parsers.message import NAME_BYTES, Fact
from hostforensics.records.oom import Line, Stamp

# Nobody wraps text narrower than this.
_NARROWEST = 40
_MOST_PIECES = 8
_NAME_A_VICTIM = ("earlyoom", "oomd", "chosen", "group")
_ROW_START = re.compile(r"\[ *\d+\]")


class Piece(msgspec.Struct, gc=False):
    """A physical line. `body` is the line without its quoting."""

    raw: str
    width: int
    body: str
    line: Line
    prefixed: bool
    fact: Fact | None


class _Wrapping(msgspec.Struct):
    """How a text was wrapped: at which width, and whether inside words."""

    width: int
    mid_word: bool
    keeps_spaces: bool

    def glue(self, left: Piece, right: str) -> str:
        if self.keeps_spaces or left.body[-1:].isspace() or right[:1].isspace():
            return ""
        if re.search(r"[a-z]-$", left.body[-2:]) and right[:1].isalpha():
            return ""
        word = left.body.rpartition(" ")[2] + right.partition(" ")[0]
        inside_word = self.mid_word or len(word) > self.width - (left.width - len(left.body))
        # A line beyond the width is one long word that was left whole.
        return "" if self.width <= left.width <= self.width + 2 and inside_word else " "


def without_prefixes(physical_lines: list[str]) -> list[Piece]:
    """Return the lines that are not blank, each taken apart."""
    bodies = prefixes.without_outer_dates([prefixes.split_margin(raw)[1] for raw in physical_lines])
    return [
        _piece(raw, body) for raw, body in zip(physical_lines, bodies, strict=True) if body.strip()
    ]


def facts(pieces: list[Piece]) -> Iterator[Fact]:
    """Yield the recognised messages of a run of lines.

    One without a prefix takes the last stamp.
    """
    wrapping = _wrapping(pieces)
    stamp, index = Stamp(), 0
    while index < len(pieces):
        head = last = pieces[index]
        fact, body, index = head.fact, head.body, index + 1
        indent = head.body[: len(head.body) - len(head.body.lstrip())]
        while wrapping and index < len(pieces) and len(body) < registry.MAX_MESSAGE:
            following = pieces[index]
            if not _may_continue(head, last, fact, following):
                break
            # Under a line without quoting, what looks like a line number is part of the message.
            rest = (following.raw if head.raw == head.body else following.body).removeprefix(indent)
            longer, joined = _join(body, wrapping.glue(last, rest), rest)
            if (fact or following.fact) and not joined:
                break
            if fact and joined and joined.kind == "row" and _name_is_overlong(joined):
                break
            fact, body, last, index = joined, longer, following, index + 1
        if head.prefixed:
            stamp = (fact or head).line.stamp
        elif fact:
            # Only the time carries over: an unmarked line may be from any program.
            fact.line.stamp = msgspec.structs.replace(stamp, source=None)
        if fact:
            yield fact


def _recognised(text: str) -> Fact | None:
    return registry.recognise(prefixes.strip(text)[0])


def _join(body: str, glue: str, rest: str) -> tuple[str, Fact | None]:
    """Join two parts. The judgement of the wrapping gives way if only the other one makes sense."""
    for each in (glue, "" if glue else " "):
        if fact := _recognised(body + each + rest):
            return body + each + rest, fact
    return body + glue + rest, None


def _piece(raw: str, body: str) -> Piece:
    line, prefixed = prefixes.strip(body)
    return Piece(raw, len(raw), body, line, prefixed, registry.recognise(line))


def _is_cut(fact: Fact | None) -> bool:
    return bool(
        fact and fact.message.ending and not re.search(fact.message.ending, fact.text[-200:])
    )


def _wrapping(pieces: list[Piece]) -> _Wrapping | None:
    """Return how the text was wrapped, or None if no known message goes on in the next line."""
    breaks = [
        (left, right)
        for left, right in itertools.pairwise(pieces)
        if not right.prefixed and left.width >= _NARROWEST and not _starts_message(right)
    ]
    if not (
        any(_is_cut(left.fact) for left, _ in breaks) or (breaks and _joins_into_message(pieces))
    ):
        return None
    # Rows all have one shape, so they break at one column however the text was wrapped.
    telling = [pair for pair in breaks if not _ROW_START.match(pair[0].line.text)]
    breaks = telling if len(telling) > 2 else breaks
    widths = collections.Counter(left.width for left, _ in breaks if left.prefixed or left.fact)
    width = max(widths, key=lambda each: (widths[each] > 1, each), default=0)
    width = max((each for each in widths if each <= width + 2), default=0)
    ends_in_space = sum(left.body.endswith(" ") for left, _ in breaks)
    # A terminal breaks at one column, and so falls short of it only where it drops a space.
    at_width = sum(left.width == width for left, _ in breaks)
    near_width = sum(width - 12 <= left.width <= width for left, _ in breaks)
    # A message that makes sense with only one of the two glues settles it.
    votes = sum(
        bool(_recognised(left.body + right.body)) - bool(_recognised(f"{left.body} {right.body}"))
        for left, right in breaks[:200]
        if left.width == width
    )
    return _Wrapping(
        width,
        mid_word=votes > 0
        or (at_width >= 0.6 * near_width and (votes == 0 or at_width == near_width)),
        keeps_spaces=ends_in_space > 0,
    )


def _joins_into_message(pieces: list[Piece]) -> bool:
    """Say whether some message, or the rest of one, shows only once lines are joined."""
    for index, head in enumerate(pieces):
        run = list(
            itertools.takewhile(
                lambda each: not each.prefixed, pieces[index + 1 : index + _MOST_PIECES]
            )
        )
        if not run or _starts_message(run[0]) or not (head.prefixed or head.width >= _NARROWEST):
            continue
        if head.fact and head.fact.kind != "stat":
            if head.fact.kind == "killed" and run[0].body.lstrip().startswith("total-vm"):
                return True
            continue
        for glue in ("", " "):
            whole = glue.join(each.body for each in (head, *run))
            fact = _recognised(whole)
            is_new = fact and not any(
                each.fact
                and each.fact.kind == fact.kind
                and not _is_cut(each.fact)
                and not head.prefixed
                for each in run
            )
            if fact and is_new and (fact.message.ending or fact.kind in _NAME_A_VICTIM):
                return True
    return False


def _starts_message(piece: Piece) -> bool:
    """Say whether a line without a prefix is a message of its own rather than a remainder."""
    fact = piece.fact
    if fact is None or fact.kind in ("pages", "stat"):
        return False
    return not (fact.kind == "killed" and "reason" not in fact.fields) and fact.kind != "invoked"


def _may_continue(head: Piece, last: Piece, fact: Fact | None, following: Piece) -> bool:
    if following.prefixed or (following.fact and following.fact.kind == "hole"):
        return False
    if fact is None or (fact.kind == "stat" and not following.fact):
        # Unrecognised so far: the prefixes may have taken most of the first line.
        return head.prefixed or (last.width >= _NARROWEST and not _starts_message(following))
    if following.fact and not (fact.kind == "cgroup-stats" or _is_cut(fact)):
        return following.fact.kind == "pages" and fact.kind == "pages"
    if _starts_message(following):
        return False
    return fact.message.may_wrap or fact.message.ending is not None


def _name_is_overlong(row: Fact) -> bool:
    name = re.sub(r"^(?:-?\d+\s+)+", "", row.fields["columns"])
    return len(name) > NAME_BYTES
