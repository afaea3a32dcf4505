"""The tables of a comparison."""

from collections.abc import Callable

from hostforensics.analysis.wording.terms import BUCKETS
from hostforensics.records.comparison import Change, Comparison
from hostforensics.render.digest import Digest
from hostforensics.render.table import Table, bounded, sized, table
from hostforensics.units import size


def digest(found: Comparison) -> Digest:
    """Return a comparison as it is shown."""
    rule = (
        f"A regression passes both {found.relative_tolerance:.0%} and"
        f" {size(found.absolute_tolerance_bytes)}"
        + (", and the spread of the baselines." if found.baselines > 1 else ".")
    )
    tests = table(
        "tests",
        "Tests",
        f"Growth is a test's peak less the RSS at its start. {rule}",
        "Test|Verdict|Growth before|Growth now|Peak before|Peak now",
        [
            [
                each.name,
                each.verdict,
                sized(each.baseline_growth_bytes),
                bounded(each.growth_bytes, each.peak_is_lower_bound),
                sized(each.baseline_bytes),
                bounded(each.peak_bytes, each.peak_is_lower_bound),
            ]
            for each in found.tests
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
    return Digest("Comparison", found.headline, found.regressed, found.warnings, tables, found)


def _changes(
    name: str, title: str, note: str, changes: list[Change], label: Callable[[str], str]
) -> Table:
    return table(
        name,
        title,
        note,
        "Name|Verdict|Before|Now",
        [
            [label(each.name), each.verdict, sized(each.baseline_bytes), sized(each.peak_bytes)]
            for each in changes
        ],
    )
