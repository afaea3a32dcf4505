"""A program's statement in words: its own sentences, and ours for what it leaves open."""

import string
from collections.abc import Iterable, Iterator

from hostforensics.analysis.diagnosis import Words
from hostforensics.parsers.printout import Printout
from hostforensics.records.statements import Statement
from hostforensics.util.units import size

KERNELS_LOG = "sudo journalctl -k | hostforensics report -"


def filled(templates: Iterable[str], statement: Statement) -> Iterator[str]:
    """Yield each sentence whose slots the statement can all fill."""
    slots = {
        key.removesuffix("_bytes"): size(value) if key.endswith("_bytes") else f"{value:,}"
        for key, value in statement.figures.items()
    }
    names = {"name": statement.name, "workload": statement.workload, "unit": statement.unit}
    slots |= {key: name for key, name in names.items() if name}
    for template in templates:
        if all(slot in slots for _, slot, _, _ in string.Formatter().parse(template) if slot):
            yield template.format_map(slots)


def of(statement: Statement, printout: Printout, count: int = 1) -> Words:
    """Return what the program's file declares, for a statement that came `count` times."""
    titles = [printout.title] if isinstance(printout.title, str) else printout.title
    evidence = [
        statement.logged_at and f"When: {statement.logged_at}.",
        *filled(printout.evidence, statement),
        "The text has more such messages." if count > 1 else None,
    ]
    return Words(
        next(filled(titles, statement), "A program reported a memory failure."),
        evidence if any(evidence) else ["This rests on the message alone."],
        printout.advice,
    )


def extended(
    words: Words, title: str = "", evidence: str = "", first: str = "", then: str = ""
) -> Words:
    """Return the words with more to the title and the evidence, and advice before and after."""
    return Words(
        " ".join(filter(None, (words.title, title))),
        [*words.evidence, evidence],
        " ".join(filter(None, (first, words.advice, then))),
    )
