"""Other people's text, made harmless for a terminal or a log."""


def printable(text: str) -> str:
    """Return text in which line ends, escapes and direction marks show as `\\n` or `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
