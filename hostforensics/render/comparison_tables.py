"""The tables of a comparison."""

from collections.abc import Callable

from hostforensics.analysis.wording.terms import BUCKETS
from hostforensics.compare import host_sentences
from hostforensics.compare.verdicts import exit_status
from hostforensics.records.comparison import Amount, Change, Comparison, Difference, Fact, Holdings
from hostforensics.render.charts import bars
from hostforensics.render.digest import Digest
from hostforensics.render.table import Cell, Table, bounded, sized, table
from hostforensics.util.units import size

# The rows of a short comparison: of one with a regression, of a clean one, and of a full one.
_BAD_ROWS, _CLEAN_ROWS, _FULL_ROWS = 20, 4, 1000
# With this many rows in all its tables, a short comparison of hosts fits 40 lines.
_HOST_ROWS = 15


def digest(found: Comparison, full: bool = True) -> Digest:
    """Return a comparison as it is shown. The short form has only what changed."""
    rule = (
        f"A regression passes both {found.relative_tolerance:.0%} and"
        f" {size(found.absolute_tolerance_bytes)}"
        + (", and the spread of the baselines." if found.baselines > 1 else ".")
    )
    if found.host_memory:
        return _of_hosts(found, found.host_memory, rule, full)
    facts = _facts("The hosts differ", [each for each in found.host_facts if each.differs])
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
        facts,
        _groups(found),
        _changes(
            "buckets",
            "The host's memory",
            "At the poll with the least available.",
            found.buckets,
            _bucket,
        ),
    ]
    is_bad = bool(exit_status(found))
    whole = Digest(
        "Comparison", found.headline, is_bad, found.warnings, tables, found, _FULL_ROWS
    )._replace(chart=bars.of_comparison(found))
    if full:
        return whole
    # The host's processes explain a regression, and are all that there is without a job.
    shown = tables[: 4 if found.regressed or not (found.job or found.tests) else 3]
    return whole._replace(
        tables=[each._replace(note="") for each in shown],
        most_rows=_BAD_ROWS if found.regressed else _CLEAN_ROWS,
        footer=f"{rule} `compare --full` gives the rest.",
    )


def _of_hosts(found: Comparison, held: Holdings, rule: str, full: bool) -> Digest:
    decides = f"Only the summed RSS of the largest programs decides the exit status. {rule}"
    facts = [each for each in found.host_facts if full or each.differs]
    tables = [
        _facts("Kernel, RAM and settings", sorted(facts, key=lambda each: not each.differs)),
        _differences(
            "buckets",
            "The host's memory",
            "At the poll with the least available, without hostforensics's own processes.",
            "Bucket",
            [(_bucket(each.name), each) for each in held.buckets if full or each.differs],
        ),
        _differences(
            "programs",
            "Programs",
            "Anonymous memory at that poll, with shared pages once. Of a program below a report's"
            " top rows, only a bound is known.",
            "Program",
            [(each.name, each) for each in held.programs if full or each.differs],
        ),
    ]
    whole = Digest("Two hosts", found.headline, found.regressed, found.warnings, tables, found)
    if full:
        groups = _groups(found)._replace(note=f"{decides} Shared pages count in each process.")
        return whole._replace(tables=[*tables, groups], most_rows=_FULL_ROWS)
    return whole._replace(
        tables=[each._replace(note="") for each in tables],
        most_rows=max(
            most
            for most in range(_HOST_ROWS + 1)
            if sum(min(len(each.rows), most) for each in tables) <= _HOST_ROWS
        ),
        footer=f"{decides} `compare --full` gives the rest.",
    )


def _facts(title: str, facts: list[Fact]) -> Table:
    known = (each for each in facts if each.baselines or each.new is not None)
    rows: list[list[Cell | str | None]] = [[*host_sentences.described(each)] for each in known]
    return table("hosts", title, "", "Host|Baseline|New", rows)


def _differences(
    name: str, title: str, note: str, kind: str, rows: list[tuple[str, Difference]]
) -> Table:
    return table(
        name,
        title,
        note,
        f"{kind}|Baseline|New|Difference",
        [[label, _amount(each.baseline), _amount(each.new), _more(each)] for label, each in rows],
    )


def _amount(amount: Amount) -> Cell:
    if amount.is_absent:
        return Cell("not running", 0)
    is_bound = amount.bytes is None and amount.most_bytes is not None
    return Cell("≤ " * is_bound + size(amount.most_bytes), amount.most_bytes)


def _more(each: Difference) -> Cell:
    if not (more := each.more_bytes):
        return Cell("")
    return Cell(f"{'≥ ' * each.is_bound}{size(abs(more))} {'more' if more > 0 else 'less'}", more)


def _bucket(name: str) -> str:
    return BUCKETS[name].label if name in BUCKETS else name


def _groups(found: Comparison) -> Table:
    note = "Summed RSS, at each group's peak."
    return _changes("groups", "Largest processes, by name", note, found.process_groups, str)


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
