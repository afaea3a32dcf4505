"""A pasted `ps`, `top` or `smem` shows the largest processes, and not whether memory was short."""

from collections.abc import Iterator

from hostforensics.analysis.diagnosis import Diagnosis, Rank, Words
from hostforensics.analysis.evidence import seen_pools
from hostforensics.analysis.measures import program_statements
from hostforensics.analysis.measures.core import Measures
from hostforensics.analysis.wording.terms import listing
from hostforensics.records.statements import (
    ListedProcess,
)
from hostforensics.util.units import size

_MOST_NAMED = 3


class ProcessList(Diagnosis):
    """`families` are the rows of each name, the name with the most summed RSS first."""

    ids = ("process-list",)
    rank = Rank.LISTING

    families: list[list[ListedProcess]]
    shows_host: bool

    @classmethod
    def find(cls, measures: Measures) -> Iterator[Diagnosis]:
        names: dict[str, dict[int, ListedProcess]] = {}
        for row in program_statements.shown(measures, ListedProcess):
            names.setdefault(row.name, {})[row.pid] = row
        families = [list(rows.values()) for rows in names.values()]
        families.sort(key=lambda rows: -sum(row.rss_bytes for row in rows))
        if families:
            yield cls(
                families[:_MOST_NAMED],
                seen_pools.host(measures) is not None,
                severity="info",
                is_news=True,
            )

    def words(self) -> Words:
        return Words(
            "The largest of the listed processes, by RSS:"
            f" {listing(list(map(_family, self.families)))}.",
            [
                "RSS counts shared pages in each process that maps them, as with a database's"
                " buffers or forked workers, so a sum may be too high. VSZ and VIRT are only"
                " address space.",
            ],
            "A list of processes does not show whether memory was short: `free -m` does. "
            * (not self.shows_host)
            + "`sudo hostforensics collect` counts shared pages once.",
        )


def _family(rows: list[ListedProcess]) -> str:
    largest = max(rows, key=lambda row: row.rss_bytes)
    if len(rows) > 1:
        return f"{len(rows)} {largest.name} processes (up to {size(largest.rss_bytes)} each)"
    of_ram = f", {largest.percent_of_ram:g}% of RAM" if largest.percent_of_ram else ""
    return f"{largest.name} ({size(largest.rss_bytes)}{of_ram})"
