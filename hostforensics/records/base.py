"""What all observations have in common."""

from typing import Annotated

import msgspec

from hostforensics.records.text_kinds import Sentence

# It rises only when the meaning of something changes, since older releases then refuse the file.
# They skip a new type of record, field or value, and say so.
FORMAT_VERSION = 1

# Bounds keep a stranger's bundle from overflowing the analysis.
LARGEST_COUNT = 2**62
Count = Annotated[int, msgspec.Meta(ge=-LARGEST_COUNT, le=LARGEST_COUNT)]
Seconds = Annotated[float, msgspec.Meta(ge=-2e9, le=2e10)]


class Item(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A part of a record. A field that was not measured is None, and is left out when written."""


class Record(
    msgspec.Struct, tag_field="type", omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """One line of a recording. `t` is seconds since its start, on a clock that never steps."""

    t: Seconds


class Missing(Record, tag="missing"):
    """Something that could not be measured, why, and what would allow it."""

    what: Sentence
    why: Sentence
    remedy: Sentence | None = None
