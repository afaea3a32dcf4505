"""The tables of a comparison."""

from collections.abc import Callable

from hostforensics.analysis.wording.terms import BUCKETS
from hostforensics.compare.verdicts import exit_status
from hostforensics.records.comparison import Change, Comparison
from hostforensics.render.charts import bars
from hostforensics.render.digest import Digest
from hostforensics.render.table import Cell, Table, bounded, sized, table
from hostforensics.util.units import size

# The rows of a short comparison: of one with a regression, of a clean one, and of a full one.
_BAD_ROWS, _CLEAN_ROWS, _FULL_ROWS = 20, 4, 1000


def digest(found: Comparison, full: bool = True) -> Digest:
    """Return a comparison as it is shown. The short form has only what changed."""
    rule = (
        f"A regression passes both {found.relative_tolerance:.0%} and"
        f" {size(found.absolute_tolerance_bytes)}"
        + (", and the spread of the baselines." if found.baselines > 1 else ".")
    )
    tests = table(
        "tests",
        "Tests",
        f"Growth is a test's peak less its size at its start. {rule}",
        "Test|Verdict|Growth before|Growth now|Peak before|Peak now",
        [
            [
                Cell(each.name, whole=True),
                each.verdict,
                sized(each.baseline_growth_bytes),
                bounded(each.growth_bytes, each.peak_is_lower_bound),
                sized(each.baseline_bytes),
                bounded(each.peak_bytes, each.peak_is_lower_bound),
            ]
            for each in found.tests
            if full or each.peak_is_lower_bound or each.verdict not in ("same", "unmeasured")
        ],
    )
    tables = [
        tests,
        _changes(
            "job", "The job", "" if found.tests else rule, [found.job] if found.job else [], str
        ),
        _changes(
            "groups",
            "Largest processes, by name",
            "Summed RSS, at each group's peak.",
            found.process_groups,
            str,
        ),
        _changes(
            "buckets",
            "The host's memory",
            "At the poll with the least available.",
            found.buckets,
            lambda name: BUCKETS[name].label if name in BUCKETS else name,
        ),
    ]
    is_bad = bool(exit_status(found))
    whole = Digest(
        "Comparison", found.headline, is_bad, found.warnings, tables, found, _FULL_ROWS
    )._replace(chart=bars.of_comparison(found))
    if full:
        return whole
    # The host's processes explain a regression, and are all that there is without a job.
    shown = tables[: 3 if found.regressed or not (found.job or found.tests) else 2]
    return whole._replace(
        tables=[each._replace(note="") for each in shown],
        most_rows=_BAD_ROWS if found.regressed else _CLEAN_ROWS,
        footer=f"{rule} `compare --full` gives the rest.",
    )


def _changes(
    name: str, title: str, note: str, changes: list[Change], label: Callable[[str], str]
) -> Table:
    return table(
        name,
        title,
        note,
        "Name|Verdict|Before|Now",
        [
            [
                label(each.name),
                each.verdict,
                bounded(each.baseline_bytes, each.baseline_is_lower_bound),
                bounded(each.peak_bytes, each.peak_is_lower_bound),
            ]
            for each in changes
        ],
    )
