"""A test's name: the part that source code gives it stays, since runs are compared by it.

Its parameters may come from anywhere, and only their harmless part stays. A name must be the same
on every host, so the files and programs of this one do not count as harmless here.
"""

import re

from hostforensics.privacy.harmless import MASK, harmless_part
from hostforensics.privacy.identities import Identities, Numbering
from hostforensics.records.measured_tests import TestRun

# A doctest, a thread's name that the kernel cut short, or a path.
_RUST = r"\S+\.rs - .*\(line \d+\)$|[\w:]+…$|(?:r#)?\w+(?:::(?:r#)?\w+)*"
_FROM_SOURCE = {
    "pytest": r"[^\[]*",
    "go": r"[^/]*",
    "gtest": r"(?:\w+/)?\w+(?:/\w+)?\.\w+",
    "libtest": _RUST,
    "nextest": _RUST,
}
# Of any other runner: a file's test, or an identifier. One that goes on with an equals sign, a
# colon or an at sign is a parameter itself.
_IDENTIFIER = r"(?:[\w./-]+\.\w+(?:::\w+)+|\w+(?:(?:::|\.)\w+)*)(?=$|[\[/ ])"
_NUMBER = re.compile(r"#\d+$")


def _split(name: str, runner: str | None) -> tuple[str, str, str]:
    """Return a name's part from source code, its parameters, and the bracket that closes them."""
    source = re.match(rf"(?:{_FROM_SOURCE.get(runner or '', _IDENTIFIER)})[\[/ ]?", name)
    head = source[0] if source else ""
    close = "]" if head.endswith("[") and name.endswith("]") else ""
    return head, name[len(head) :].removesuffix(close), close


def unnumbered(name: str, runner: str | None) -> str:
    """Return a stored name as it is masked today, and without the number that tells twins apart."""
    head, parameters, close = _split(_NUMBER.sub("", name) if MASK in name else name, runner)
    return head + harmless_part(parameters) + close


class MaskedNames:
    """Tests that differ only in what is masked are numbered in their order.

    A digest of the masked text would tell them apart too, but would confirm a guess at it.
    """

    def __init__(self, identities: Identities) -> None:
        self._identities = identities
        self._numberings: dict[str, Numbering] = {}

    def __call__(self, name: str, test: TestRun) -> str:
        head, parameters, close = _split(name, test.runner)
        allowed = harmless_part(parameters)
        shown = self._identities.hide_in_homes(head) + self._identities.hide(allowed) + close
        if MASK not in allowed:
            return shown
        return shown + self._numberings.setdefault(shown, Numbering("", "#{}"))(name)
