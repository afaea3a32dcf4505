"""What the report was made from."""

from msgspec import Struct


class Source(Struct):
    """What the report was made from."""

    kind: str
    label: str | None = None
    started: str | None = None
    duration_seconds: float | None = None
    kernel: str | None = None
    cpus: int | None = None
    page_size: int | None = None
    boot_id: str | None = None
    view: str | None = None
    cgroup_version: str | None = None
    settings: dict[str, str] = {}
