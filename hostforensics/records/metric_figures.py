"""What the analysis hands back to a running recorder, for its metrics."""

from msgspec import Struct

from hostforensics.records.workload import Workload


class Conclusions(Struct):
    """The kills of a stretch by cause, and the holders' bytes by kind at its end."""

    kills: dict[str, int] = {}
    unaccounted: dict[str, int] = {}
    shmem: dict[str, int] = {}
    # The same kills by the victim's container, where that has a name.
    victims: list[tuple[Workload, int]] = []
