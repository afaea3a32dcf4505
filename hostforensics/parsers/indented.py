"""Keys and values that nest by their indentation, as in YAML, JSON and `kubectl describe`.

A parser of YAML or JSON would refuse an output that is cut short, or pasted between other text.
"""

import re
from collections.abc import Iterable

_LINE = re.compile(
    r'(?P<indent>[\s>]*)(?:(?P<dash>- +)?"?(?P<key>[\w./-][\w ./-]{0,99})"?:(?!\S)|(?P<brace>\{$))?'
)


class Node:
    """A key with its value and what is nested in it. An item of a list has the empty key."""

    def __init__(self, key: str = "", value: str = "") -> None:
        self.key, self.value = key, value
        self.children: list[Node] = []

    def __getitem__(self, key: str) -> "Node":
        """Return the first child with a key, or else an empty node."""
        return next((each for each in self.children if each.key == key), None) or Node()


def parse(lines: Iterable[str]) -> Node:
    """Return the tree of a text. A line with no key is left out."""
    root = Node()
    above: list[tuple[float, Node]] = [(-1, root)]

    def add(depth: float, node: Node) -> None:
        while above[-1][0] >= depth:
            above.pop()
        above[-1][1].children.append(node)
        above.append((depth, node))

    for line in map(str.rstrip, lines):
        if match := _LINE.match(line):
            depth = match.end("indent")
            if match["dash"] or match["brace"]:
                # YAML need not indent a list's items below their key.
                add(depth + 0.5, Node())
            if match["key"]:
                value = line[match.end() :].strip().removesuffix(",").strip("\"'")
                add(depth + len(match["dash"] or ""), Node(match["key"], value))
    return root
