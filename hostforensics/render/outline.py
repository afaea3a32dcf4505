"""What the text and the Markdown show after the answer, in full or in short."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from hostforensics.analysis.wording import allocation_sentences
from hostforensics.analysis.wording.terms import lines_at_most
from hostforensics.records.report import Report
from hostforensics.records.report.verdict import Finding, is_a_limit
from hostforensics.render import answer, sections
from hostforensics.render.answer import Answer
from hostforensics.render.table import Table

_MOST_ROWS, _LIST_ROWS, _FEW_ROWS, _MOST_PROOFS = 20, 10, 5, 4


class Outline(NamedTuple):
    """`also` has one sentence for each finding that a short form does not tell in full."""

    answer: Answer
    findings: list[Finding]
    tables: list[Table]
    most_rows: int
    also: list[str]
    footer: str
    is_short: bool = False


def whole(report: Report) -> Outline:
    """Return all of a report."""
    tallied = sorted(report.kills, key=lambda kill: (kill.tasks is None, bool(kill.earlier)))
    tables = [
        *sections.fleet(report),
        *sections.beside_answer(report),
        sections.kills(report),
        *(sections.tallies(tallied[0]) if tallied else []),
        *sections.ledger(report),
        *sections.details(report),
    ]
    others = report.findings[1:] if report.verdict.finding else report.findings
    tables = [each for each in tables if each.rows]
    return Outline(answer.of(report), others, tables, _MOST_ROWS, [], sections.about(report))


def short(report: Report) -> Outline:
    """Return the answer, the tables that bear on it, and the titles of the other findings."""
    found = whole(report)
    by_id = {each.id: each for each in found.tables}
    tables = [
        by_id[name].brief(most) for name, most in _telling_tables(report).items() if name in by_id
    ]
    also = allocation_sentences.unanswered(report)
    # The table of allocations has that one.
    also += [each.title for each in found.findings if each.id != "allocated-in"]
    also += [allocation_sentences.cost(report.profiling)] if report.profiling else []
    footer = f"{found.footer} `report --full` gives the rest."
    return Outline(found.answer, found.findings, tables, _LIST_ROWS, also, footer, True)


def _telling_tables(report: Report) -> dict[str, int]:
    """Return their ids, the most telling first, and how many rows of each are worth showing."""
    ran_out, names = report.verdict.ran_out, ["hosts", "allocations"]
    # The findings of fewer incidents fit by themselves.
    if len({each.incident for each in report.kills}) > _FEW_ROWS and not report.hosts:
        names += ["kills"] * (report.command is None)
    if stretch := report.source.stretch:
        names += ["gpus", "gpu-processes"] * (ran_out == "gpu")
        names += ["steps"] if stretch.is_moment else ["tests", "steps", "growth"]
        names += ["holders", "gpus", "gpu-processes"]
    elif ran_out == "gpu" or (report.verdict.finding or "").startswith(("gpu-", "vgpu-")):
        names += ["gpus", "gpu-processes", "vgpu"]
    elif report.sizing and not is_a_limit(ran_out):
        names += ["tests", "steps", "gpus"]
    elif report.command is None and (
        ran_out == "host" or not is_a_limit(ran_out) or any(each.earlier for each in report.kills)
    ):
        names += ["holders", "gpus", "vgpu"]
    return {name: _LIST_ROWS if name in ("hosts", "holders") else _FEW_ROWS for name in names}


def shortened(start: Outline) -> Iterator[Outline]:
    """Yield ever shorter forms. The last still has each row of the answer."""
    titles, fix = start.also, start.answer.fix

    def form(tables: int, rows: int, also: int, proofs: int, steps: int = len(fix)) -> Outline:
        return start._replace(
            answer=start.answer._replace(proof=start.answer.proof[:proofs], fix=fix[:steps]),
            tables=start.tables[:tables],
            most_rows=rows,
            also=lines_at_most(titles, also),
        )

    count = len(start.tables)
    yield from (form(count, _LIST_ROWS, also, _MOST_PROOFS) for also in (3, 2))
    for tables in range(count, 0, -1):
        for rows, proofs in itertools.product(range(_LIST_ROWS, 2, -1), (_MOST_PROOFS, 2)):
            yield form(tables, rows, 1, proofs)
    for also, proofs in ((3, _MOST_PROOFS), (1, _MOST_PROOFS), (1, 2), (0, 2), (0, 1)):
        yield form(0, 0, also, proofs)
    yield from (form(0, 0, 0, 1, steps) for steps in range(len(fix) - 1, 0, -1))
