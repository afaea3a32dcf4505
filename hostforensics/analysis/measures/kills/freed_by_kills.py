"""What the kills of one incident show about shared pages: a fork's death frees little.

One table cannot tell which of two families shares its pages. The next one can, by how much less its
rows exceed the anonymous memory once the victim's row is gone.
"""

import collections
import itertools
import statistics
from collections.abc import Iterator

from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.kills.tally import Row, Table


def tables(cases: list[KillCase]) -> dict[int, Table]:
    """Return tables in which each victim's namesakes share as much as it did, by `id(case)`."""
    found = {}
    incidents = collections.defaultdict(list)
    for case in cases:
        if case.listed and case.listed.complete and "anon" in case.moment.buckets:
            kill = case.logged
            incidents[kill.stamp.host, kill.incident, kill.limited_cgroup].append(
                (case, case.listed)
            )
    for reports in incidents.values():
        seen = collections.defaultdict(list)
        for name, count in _shared_by_victims(reports):
            seen[name].append(count)
        shared = {name: statistics.median_low(counts) for name, counts in seen.items()}
        for case, table in reports if any(count > 0 for count in shared.values()) else ():
            rows = [_sharing(row, shared.get(row.name)) for row in table.rows]
            found[id(case)] = table._replace(rows=rows)
    return found


def _shared_by_victims(reports: list[tuple[KillCase, Table]]) -> Iterator[tuple[str, int]]:
    for (case, table), (later, rest) in itertools.pairwise(reports):
        victim = next((row for row in table.rows if row.pid == case.logged.pid), None)
        # Anybody else who came or went would have changed the excess too.
        changed = {row.pid for row in table.rows} ^ {row.pid for row in rest.rows}
        if victim and changed == {victim.pid}:
            yield victim.name, _excess(case, table) - _excess(later, rest)


def _excess(case: KillCase, table: Table) -> int:
    return sum(row.own_bytes for row in table.rows) - case.moment.buckets["anon"]


def _sharing(row: Row, count: int | None) -> Row:
    """What a poll saw of the process itself comes first."""
    if count is None or count <= 0 or row.inherited_bytes is not None:
        return row
    return row._replace(inherited_bytes=min(count, row.own_bytes))
