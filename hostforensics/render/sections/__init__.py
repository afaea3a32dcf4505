"""The report's tables, which every format shows. Empty ones are left out."""

from hostforensics.render.sections.deaths import kills, tallies, when
from hostforensics.render.sections.memory import ledger
from hostforensics.render.sections.sources import about, fleet
from hostforensics.render.sections.users import details
from hostforensics.render.table import place

__all__ = ["about", "details", "fleet", "kills", "ledger", "place", "tallies", "when"]
