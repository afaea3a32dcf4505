"""What the job printed about its memory while it was recorded, and when."""

from msgspec.structs import replace

from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.parsers import statements
from hostforensics.records.refusals import Printed
from hostforensics.records.statements import Statement


@cached
def printed(measures: Measures) -> list[Printed]:
    """Return the job's messages in order of time, with their echoes."""
    if found := measures.recording.all(Printed):
        return sorted(found, key=lambda each: each.t)
    # A recording from before `--read-output` has the job's messages about a GPU as log lines.
    return [
        Printed(event.stamp.t or 0, statement)
        for event in measures.recording.log.events
        if event.stamp.source == "job"
        for _, statement in statements.find(event.text)
    ]


def merged(measures: Measures) -> list[Statement]:
    """Return the job's statements without their echoes."""
    return statements.merged(replace(each.statement) for each in printed(measures))


def times_of(measures: Measures, kind: str) -> list[float]:
    """Return when the job printed a kind of message."""
    return [each.t for each in printed(measures) if each.statement.kind == kind]
