"""The report's tables, which every format shows. Empty ones are left out."""

from hostforensics.render.sections.answer_tables import beside_answer
from hostforensics.render.sections.kill_tables import kills, tallies, trigger_place, when
from hostforensics.render.sections.ledger_tables import ledger
from hostforensics.render.sections.source_tables import about, fleet, is_recorded
from hostforensics.render.sections.usage_tables import details
from hostforensics.render.table import place

__all__ = [
    "about",
    "beside_answer",
    "details",
    "fleet",
    "is_recorded",
    "kills",
    "ledger",
    "place",
    "tallies",
    "trigger_place",
    "when",
]
