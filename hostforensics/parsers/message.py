"""How a program's message is declared. The declarations are in `programs/`, one file a program.

A pattern holds only literal text and figures, apart from the named groups that `parts` declares.
That is what lets a line be rebuilt without anything that somebody else wrote into it.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping
from typing import Literal

import msgspec

from hostforensics.records.oom import Line
from hostforensics.records.text_kinds import TextKind

# Decides what becomes of a text of a given kind: itself, a pseudonym, or nothing.
Policy = Callable[[TextKind, str], str]
# A group holds one kind of text, or has a function that takes it apart further.
Part = TextKind | Callable[[str, Policy], str]
Fields = dict[str, str]

NUMBER = r"\d{1,20}"
PID = r"\d{1,8}"
# The kernel keeps no more of a process's name.
NAME_BYTES = 15


@dataclasses.dataclass(eq=False)
class Message:
    """One shape of line in a system log. Vendors backport, so a shape never goes by version."""

    kind: str
    # A string that every such line holds. The pattern is tried, and compiled, only after it.
    literal: str
    # It is searched for, so that a prefix of no known shape costs only its date.
    pattern: str
    parts: Mapping[str, Part] = dataclasses.field(default_factory=dict)
    _: dataclasses.KW_ONLY
    # What finds it in a large log, if not the literal. With none, its neighbours must find it.
    anchors: tuple[str, ...] | None = None
    # The syslog identifier under which a recorder looks for it and stores it, if it does.
    source: str | None = None
    # Where two shapes fit one line, the lower rank wins, and then the earlier in its file.
    rank: int = 0
    # What the flight recorder takes it for.
    trouble: Literal["oom-kill", "gpu-fault", "eviction"] | None = None
    # Whether the line may go on in the next one. If it is longer than any wrapping width,
    # `ending` is the pattern of how it ends when it is whole.
    may_wrap: bool = False
    ending: str | None = None
    # Rebuilds the whole line, where the pattern covers only a part of what is read from it.
    whole_line: Callable[[str, Policy], str] | None = None

    @functools.cached_property
    def regex(self) -> re.Pattern[str]:
        """The compiled pattern."""
        return re.compile(self.pattern, re.DOTALL)


class Fact(msgspec.Struct, gc=False):
    """A recognised line. `text` is the part that was recognised, as it stands."""

    kind: str
    fields: Fields
    text: str
    line: Line
    message: Message

    def rebuild(self, policy: Policy) -> str:
        """Return the pattern's own text and figures, with each declared part as `policy` has it."""
        if self.message.whole_line:
            return self.message.whole_line(self.line.text, policy)
        match = self.message.regex.search(self.text)
        if match is None:
            return ""
        pieces, done = [], match.start()
        for name in sorted(self.message.parts, key=match.start):
            if (text := match[name]) is not None:
                part = self.message.parts[name]
                rebuilt = policy(part, text) if isinstance(part, TextKind) else part(text, policy)
                pieces += [self.text[done : match.start(name)], rebuilt]
                done = match.end(name)
        return "".join([*pieces, self.text[done : match.end()]])

    def quote(self) -> str:
        """Return the line as a report may show it: with its names, and without free text."""
        return self.rebuild(lambda kind, text: "" if kind is TextKind.FREE else text)

    def declared_fields(self) -> Fields:
        """Return the fields that are figures, or that hold one kind of text that is not free."""
        kinds = {name: self.message.parts.get(name, TextKind.WORD) for name in self.fields}
        return {
            name: self.fields[name]
            for name, kind in kinds.items()
            if isinstance(kind, TextKind) and kind is not TextKind.FREE
        }


def only(pattern: str) -> Callable[[str, Policy], str]:
    """Return a part that keeps what `pattern` finds in it, with the separators before each."""

    def keep(text: str, policy: Policy) -> str:
        kept, done = "", 0
        for match in re.finditer(rf"(?P<separators>[\s,:]{{0,40}})(?:{pattern})", text):
            # A space stands for what is left out, so that a second rebuilding finds the same.
            kept += " " * (match.start() > done and not match["separators"]) + match[0]
            done = match.end()
        return kept

    return keep


def from_source(source: str, messages: list[Message]) -> list[Message]:
    """Return the messages, as those that are logged under one syslog identifier."""
    return [dataclasses.replace(message, source=source) for message in messages]
