"""The output of `jcmd PID GC.class_histogram`."""

import collections
import re

from hostforensics.parsers.decoding import decode
from hostforensics.records.profiles import Place

_ROW = re.compile(r"^ *\d+: +(\d{1,15}) +(\d{1,15}) +(\[*)(\S+)", re.MULTILINE)
_PRIMITIVES = {
    "B": "byte", "C": "char", "D": "double", "F": "float", "I": "int", "J": "long", "S": "short",
    "Z": "boolean",
}  # fmt: skip
_PLATFORM = ("java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala.")


def parse(raw: bytes) -> list[Place]:
    """Return the classes as Java's source spells them, the largest first."""
    objects, sizes = collections.Counter[str](), collections.Counter[str]()
    for count, size, brackets, name in _ROW.findall(decode(raw)):
        if brackets:
            name = _PRIMITIVES.get(name, name[1:-1])
        # A hidden class, such as a lambda's, ends in an address.
        name = name.partition("/")[0] + "[]" * len(brackets)
        objects[name] += int(count)
        sizes[name] += int(size)
    return [Place(size, type=name, objects=objects[name]) for name, size in sizes.most_common()]


def is_of_program(name: str) -> bool:
    """Say whether a class is the program's or a library's, and not the platform's."""
    return not (name.startswith(_PLATFORM) or name.rstrip("[]") in _PRIMITIVES.values())
