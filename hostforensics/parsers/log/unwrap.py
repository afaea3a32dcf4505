"""Stage 1: undo what terminals, mailers and web pages do to text."""

import html
import quopri
import re

from hostforensics.parsers.text import decode

_QUOTED_PRINTABLE = re.compile(
    rb"[a-z]=3D[\w(/]|(?i:Transfer-Encoding: quoted-printable)|^[^\n]{70,}[^=\n]=\r?\n[^\n]",
    re.MULTILINE,
)
_BARE_EQUALS = re.compile(rb"[a-z ]=(?:0x|[a-z(/ ]|\d\b)")
# Colour and cursor sequences, also as rsyslog, `cat -v` and `gh` spell the escape byte.
_TERMINAL = re.compile(
    r"(?:\x1b|#033|\^\[)\[[0-9;?]{0,30}[A-Za-z]|\x1b\][^\x07\n]{0,200}\x07|\x1b\(B"
)
_MARKDOWN_ESCAPE = re.compile(r"\\([\[\]_*<>()#|.+-])")
_LINE_END = re.compile(r"\r*\n\r?|\r|\x85|\u2028|<br ?/?>")
_ENTITY = re.compile(r"&(?:gt|lt|amp|quot|nbsp|#\d{2,3}|#x[0-9a-fA-F]{2});")
_INVISIBLE = re.compile(r"[\x00\u200b\ufeff]|```\w*")
_ODD_SPACE = re.compile(r"[\xa0\u2007\u202f]|\\xa0")


def to_text(block: bytes) -> str:
    """Return a block of a log as text."""
    # A wrapped line can end in `=` too, but quoted-printable text has no other bare one.
    is_encoded = b"=3D" in block or (
        (b"=\n" in block or b"=\r" in block) and not _BARE_EQUALS.search(block)
    )
    if is_encoded and _QUOTED_PRINTABLE.search(block):
        block = quopri.decodestring(block)
    return decode(block)


def physical_lines(text: str) -> list[str]:
    """Return the lines as they were before they were coloured, escaped or saved."""
    text = _ODD_SPACE.sub(" ", _INVISIBLE.sub("", _TERMINAL.sub("", text)))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]).replace("\xa0", " "), text)
    if "\\" in text:
        text = _MARKDOWN_ESCAPE.sub(r"\1", text)
        # A log that was pasted as one string of a program.
        if text.count("\\n") > 2 * text.count("\n") + 2:
            text = text.replace("\\n", "\n")
    return _LINE_END.split(text)
