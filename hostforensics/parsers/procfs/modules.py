"""/proc/modules."""

import re

# A module's taint flags end its line, and O stands for out of tree.
_OUT_OF_TREE = re.compile(rb"^([\w-]{1,64}) .*\([A-Z]*O[A-Z+-]*\)$", re.MULTILINE)


def out_of_tree(raw: bytes) -> list[str]:
    """Return the names of the loaded modules that were built outside the kernel's tree."""
    return sorted(name.decode() for name in _OUT_OF_TREE.findall(raw))
