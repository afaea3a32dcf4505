"""What only an overview of several recordings has."""

from msgspec import Struct

from hostforensics.records.report.verdict import Severity


class HostSummary(Struct):
    """One host of a fleet. The headline is that of its worst recording."""

    label: str
    headline: str
    total_bytes: int | None
    least_available_bytes: int | None
    kill_count: int
    recording_count: int = 0
    worst_recording: str | None = None
    # The gravest finding of that recording, and what to do about it.
    severity: Severity | None = None
    advice: str | None = None
    snippet: str | None = None
    # The kills of one shortage are one incident. In `host_incident_count`, the whole host ran out.
    incident_count: int = 0
    host_incident_count: int = 0
    victims: list[str] = []


class Recurring(Struct):
    """A `victim` of several kills, or the `holder` in several incidents."""

    role: str
    name: str
    count: int
    hosts: list[str]
    first: str | None
    last: str | None
