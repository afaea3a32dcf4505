"""The evidence for each kill: its own report, or else the last poll before it."""

from typing import Any

from hostforensics.analysis import cgroups
from hostforensics.analysis.context import Context
from hostforensics.analysis.kills import inferred, join, moment
from hostforensics.analysis.kills.case import Case
from hostforensics.analysis.kills.moment import Moment
from hostforensics.analysis.kills.tally import Row, Table, tally
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.parsers.log import incidents
from hostforensics.records.oom import Dump


def cases(context: Context) -> list[Case]:
    """Return every kill in time order, with its ledger and its tally."""
    own, apart = join.logged_kills(context)
    found = [join.place(context, kill) for kill in own]
    if context.recording.is_recorded and (likely := list(inferred.cases(context, found))):
        found = sorted(found + likely, key=lambda case: case.t or 0)
        incidents.number([case.logged for case in found])
    last = max((case.logged.incident for case in found), default=0)
    for kill in apart:
        kill.incident += last
    found += map(Case, apart)
    add_evidence(context, found)
    return found


def add_evidence(context: Context, found: list[Case]) -> None:
    """Fill in each case's page size, moment and tally."""
    _set_page_sizes(context, found)
    tables: dict[object, Table] = {}
    keys: list[object] = []
    for case in found:
        key: object = id(case)
        if dump := case.dump:
            case.moment = moment.of(dump, case.page_size or moment.USUAL_PAGE_SIZE)
            if dump.rows:
                tables[key] = _table_of_report(context, case, dump)
        case.moment.total_bytes = case.moment.total_bytes or case.logged.sizes.get("host-total")
        if case.poll is not None and not (case.moment.buckets or key in tables):
            case.from_poll, case.moment = True, _moment_of_poll(context, case, case.poll)
            key = case.poll, case.logged.limited_cgroup
            if key not in tables:
                tables[key] = _table_of_poll(context, case.poll, case.logged.limited_cgroup)
        keys.append(key)
    tallies = dict(zip(tables, tally(list(tables.values())), strict=True)) if tables else {}
    for case, key in zip(found, keys, strict=True):
        case.tally = tallies.get(key)


def _set_page_sizes(context: Context, found: list[Case]) -> None:
    """A kill that shows no page size takes that of its host's other reports."""
    recorded = context.recording.host.page_size if context.recording.host else None
    for case in found:
        own = moment.page_size(case.logged, case.dump) if case.dump else None
        case.page_size = own or (None if case.t is None else recorded)
    shown = {case.logged.stamp.host: case.page_size for case in found if case.page_size}
    counts_pages = {
        case.logged.stamp.host
        for case in found
        if case.dump and (case.dump.rows or case.dump.pages)
    }
    for case in found:
        case.page_size = case.page_size or shown.get(case.logged.stamp.host)
        if case.page_size is None and case.logged.stamp.host in counts_pages:
            case.page_size, case.page_size_assumed = moment.USUAL_PAGE_SIZE, True


def _table_of_report(context: Context, case: Case, dump: Dump) -> Table:
    kill, page = case.logged, case.page_size or moment.USUAL_PAGE_SIZE
    has_anon = all(row.anon_pages is not None for row in dump.rows)
    rows, joined = [], False
    for row in dump.rows:
        process = (
            None
            if case.poll is None
            else join.process_of_row(context, row.tgid, row.name, case.poll)
        )
        joined |= process is not None
        cgroup = process.cgroup if process else None
        if case.poll is not None and kill.pid in (row.pid, row.tgid):
            cgroup = kill.cgroup or cgroup
        own = row.anon_pages if has_anon and row.anon_pages is not None else row.rss_pages
        rows.append(
            Row(
                row.pid, row.name, row.uid, cgroup, max(row.rss_pages, 0) * page, max(own, 0) * page
            )
        )
    lists_victim = kill.pid is None or any(kill.pid in (row.pid, row.tgid) for row in dump.rows)
    has_end = kill.pid is not None or dump.ending is not None
    complete = dump.table_has_head and not dump.table_has_holes and lists_victim and has_end
    return Table(rows, complete, has_anon, joined)


def _moment_of_poll(context: Context, case: Case, poll: int) -> Moment:
    if case.logged.scope == "cgroup":
        state, path = context.cgroups.at(poll), case.logged.limited_cgroup
        if path is not None and path in state.index:
            limit = context.cgroups.limiting(path)
            return Moment(limit[1] if limit else None, cgroups.row_ledger(state.loc[path]))
        if case.logged.killer == "kernel":
            return Moment()
    if context.ledger.total.empty:
        return Moment()
    buckets = {name: count for name, count in context.ledger.at(poll).items() if count is not None}
    return Moment(int(context.ledger.total[context.ledger.near(poll)]), buckets)


def _table_of_poll(context: Context, poll: int, limited: str | None) -> Table:
    usage: Any = context.processes.usage_at(poll).itertuples()
    rows = [
        Row(
            process.pid,
            process.name,
            process.uid or 0,
            process.cgroup,
            int(each.rss_bytes),
            int(each.anon_bytes),
        )
        for each in usage
        for process in [context.processes.by_id[each.Index]]
        if limited is None or is_within(process.cgroup or "", limited)
    ]
    return Table(rows, context.sees_host or limited is not None, has_anon=True, has_cgroups=True)
