"""A saved mail, whose body and attachments may each be in base64, and packed."""

import email
import io
import re
from collections.abc import Iterator

from hostforensics.inputs import byte_streams, find_bundles

_HEADERS = re.compile(
    rb"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?(?:MIME-Version|Content-Transfer-Encoding):",
    re.IGNORECASE,
)


def is_mail(head: bytes) -> bool:
    """Say whether a text starts with the headers of a MIME message."""
    return bool(_HEADERS.match(head, 0, 64 << 10))


def utf8_chunks(stream: byte_streams.Stream) -> Iterator[bytes]:
    """Yield the text of each part."""
    for part in email.message_from_bytes(find_bundles.in_memory(stream)).walk():
        if isinstance(content := part.get_payload(decode=True), bytes):
            text = byte_streams.unpacked(byte_streams.Stream(io.BytesIO(content)))
            yield from byte_streams.utf8_chunks(text)
            yield b"\n"
