"""The tables that follow the answer at once: the code, every cure, and who holds the RAM."""

from hostforensics.records.report import Report
from hostforensics.render.sections.job_tables import allocations
from hostforensics.render.sections.ledger_tables import holders
from hostforensics.render.table import Cell, Table, table


def beside_answer(report: Report) -> list[Table]:
    """Return those that have rows. Where something was killed, its own ledger leads instead."""
    found = [allocations(report), _cures(report)]
    found += [] if any(not each.earlier for each in report.kills) else [holders(report)]
    return [each for each in found if each.rows]


def _cures(report: Report) -> Table:
    """One cure with no setting would only repeat the fix."""
    return table(
        "cures",
        "Cures",
        "Best first. Those after the first are alternatives, or mend other findings.",
        "Action|For|What to do",
        [
            [each.action, each.finding or "the job", Cell(each.advice, is_sentence=True)]
            for each in report.cures
            if len(report.cures) > 1 or each.setting or each.finding != report.verdict.finding
        ],
    )
