"""What a bundle holds, and the manifest that lists it."""

import msgspec

from hostforensics.bundle.spool_format import POLL_KINDS, Kind, kind_of
from hostforensics.records.stream import Observation

MANIFEST = "manifest.json"
FORMAT = "hostforensics-bundle"
# Events come first: they hold the host record, which the rest is read against.
OBSERVATIONS = {
    "events.jsonl": (Kind.EVENT,),
    "polls.jsonl": POLL_KINDS,
    "scans.jsonl": (Kind.SCAN,),
    "gpus.jsonl": (Kind.GPU,),
}
REPORTS = {"summary.md": "md", "report.json": "json", "report.html": "html"}


class Member(msgspec.Struct):
    """A file in the bundle, unpacked."""

    bytes: int
    sha256: str


class Identity(msgspec.Struct):
    """The part of the manifest that every format version has."""

    format: str
    format_version: int


class Manifest(Identity):
    """What a bundle is, and what it holds."""

    written_by: str
    members: dict[str, Member]


def member_of(record: Observation) -> str:
    """Return the name of the member that holds a record."""
    return next(name for name, kinds in OBSERVATIONS.items() if kind_of(record) in kinds)
