"""Other people's text, made harmless for a terminal or a log."""

import re


def printable(text: str) -> str:
    """Return text in which line ends, escapes and direction marks show as `\\n` or `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def for_log(line: str) -> str:
    """Return a line that no CI runner takes for a command of its own."""
    line = re.sub(r"##(?=(?:vso)?\[|teamcity)", "# #", line)
    return line.replace("::", ": :", 1) if line.lstrip().startswith("::") else line
