"""The evidence for each kill: its own report, or else the last poll before it."""

from hostforensics.analysis.measures import coverage
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import (
    freed_by_kills,
    inferred,
    join,
    last_poll,
    memory_at_kill,
    pinned_cache,
    task_sums,
)
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.measures.kills.memory_at_kill import MemoryAtKill
from hostforensics.analysis.measures.kills.tally import Row, Table, tally
from hostforensics.inputs.recording import USUAL_PAGE_SIZE
from hostforensics.parsers.log import number_incidents
from hostforensics.records.oom import Dump, LoggedKill
from hostforensics.records.session import JobEnd

# Other programs lock a little too, so the locker has only this share of all that is locked.
_LOCKER_SHARE = 0.8


@cached
def cases(measures: Measures) -> list[KillCase]:
    """Return every kill in time order, with its ledger and its tally."""
    own, apart = join.logged_kills(measures)
    found = [join.place(measures, kill) for kill in own]
    if measures.recording.is_recorded and (likely := list(inferred.cases(measures, found))):
        found = sorted(found + likely, key=lambda case: case.t or 0)
        number_incidents.number([case.logged for case in found])
    last = max((case.logged.incident for case in found), default=0)
    for kill in apart:
        kill.incident += last
    found += map(KillCase, apart)
    _add_evidence(measures, found)
    return found


def unfinished(measures: Measures) -> list[KillCase]:
    """Return the reports that name no victim, those that ended in a known way first."""
    dumps = [dump for log in measures.logs for dump in log.unfinished]
    found = [
        KillCase(LoggedKill(d.stamp, "kernel", d.scope, limited_cgroup=d.limited_cgroup, dump=d))
        for d in sorted(dumps, key=lambda each: each.ending in (None, "skipped"))[:3]
    ]
    _add_evidence(measures, found)
    return found


@cached
def at_poll(measures: Measures, poll: int, limited: str | None) -> KillCase:
    """Return a poll as a case without a victim, to ask who held a cgroup's or the host's memory."""
    kill = LoggedKill(inferred.stamp(measures, poll), "kernel", "cgroup" if limited else "global")
    kill.limited_cgroup = limited
    then, table, _ = last_poll.evidence(measures, poll, limited)
    return KillCase(kill, poll=poll, moment=then, tally=tally([table], [then])[0])


def _add_evidence(measures: Measures, found: list[KillCase]) -> None:
    """Fill in each case's page size, moment and tally."""
    _set_page_sizes(measures, found)
    tables = []
    for case in found:
        kill, table = case.logged, _no_table()
        _add_mark(measures, case)
        if dump := case.dump:
            case.moment = memory_at_kill.of(dump, case.page_bytes)
            table = _table_of_report(measures, case, dump) if dump.rows else table
            _add_pinned(measures, case, table)
        case.moment.total_bytes = case.moment.total_bytes or kill.sizes.get("host-total")
        if case.poll is not None and not (case.moment.buckets or table.rows):
            case.moment, table = _of_last_poll(measures, case, case.poll)
        elif all(row.pid != kill.pid for row in table.rows) and not table.complete:
            # A killer's own line is a table of one row.
            own = kill.sizes.get("anon-rss", kill.sizes.get("rss"))
            if kill.pid and kill.name and own:
                row = Row(kill.pid, kill.name, 0, kill.cgroup, case.victim_bytes or own, own)
                case.listed = table if table.rows else None
                table = table._replace(rows=[*table.rows, row])
        tables.append(table)
        if dump and dump.rows:
            case.listed = case.listed or table
    _add_tallies(found, tables)


def _add_pinned(measures: Measures, case: KillCase, table: Table) -> None:
    """A report has no memory.min, and shows who locked pages only by a row that is as large."""
    moment, limited = case.moment, case.logged.limited_cgroup
    is_polled = case.poll is not None and (not limited or limited in measures.cgroups.paths)
    polled = pinned_cache.at(measures, case.poll or 0, limited) if is_polled else []
    for place, each in enumerate(moment.pinned):
        mapped = {r: r.rss_bytes - r.own_bytes * table.has_anon for r in table.rows}
        large = [r for r, count in mapped.items() if count >= _LOCKER_SHARE * each.bytes]
        if locker := next((e for e in polled if e.kind == "locked" and e.name), None):
            moment.pinned[place] = locker._replace(bytes=each.bytes)
        elif len(large) == 1:
            moment.pinned[place] = each._replace(name=large[0].name, pid=large[0].pid)
    moment.pinned += [each for each in polled if each.kind != "locked"]
    if moment.spare_bytes:
        protected = sum(each.bytes for each in polled if each.kind != "locked")
        moment.spare_bytes = max(moment.spare_bytes - protected, 0)


def _add_tallies(found: list[KillCase], tables: list[Table]) -> None:
    with_sharing = freed_by_kills.tables(found)
    tables = [with_sharing.get(id(case), each) for case, each in zip(found, tables, strict=True)]
    for case, each in zip(found, tally(tables, [case.moment for case in found]), strict=True):
        case.tally = each if each.table.rows else None
    listed = [(case, case.listed, case.tally) for case in found if case.listed and case.tally]
    sums = task_sums.tasks([table for _, table, _ in listed], [each for *_, each in listed])
    for (case, *_), tasks in zip(listed, sums, strict=True):
        case.tasks = tasks


def _no_table() -> Table:
    return Table([], complete=False, has_anon=True, has_cgroups=False)


def _add_mark(measures: Measures, case: KillCase) -> None:
    """The kernel's mark for the job is that of its largest process, and misses no last growth."""
    end, peaks = measures.recording.last(JobEnd), measures.processes.peaks["peak_bytes"]
    if (
        end
        and case.counted_between
        and case.process
        and case.process is measures.processes.job_root
    ):
        ids = [each.id for each in measures.processes.of_job]
        if peaks.reindex(ids).fillna(0).idxmax() == case.process.id:
            case.marked_bytes = end.max_rss_bytes


def _of_last_poll(measures: Measures, case: KillCase, poll: int) -> tuple[MemoryAtKill, Table]:
    kill = case.logged
    # The log gives the host's paths, which a container's own cgroups do not have.
    limited = kill.limited_cgroup if kill.limited_cgroup in measures.cgroups.paths else None
    if kill.killer == "kernel" and kill.scope in ("cgroup", "unknown") and limited is None:
        return MemoryAtKill(gained_bytes={}), _no_table()
    if coverage.lost_after(measures.recording)[max(poll - 1, 0) : poll + 1].any():
        # Polls next to it are lost, so it shows neither the last growth nor whether it is odd.
        total = last_poll.ledger(measures, poll, limited).total_bytes
        return MemoryAtKill(total, gained_bytes={}), _no_table()
    if kill.killer != "kernel" and limited and not measures.cgroups.limiting(limited):
        limited = None
    # A killer in user space acts while there is room, so no growth has to be made up.
    then, table, _ = last_poll.evidence(
        measures, poll, limited, case.t if kill.killer == "kernel" else None
    )
    return then, table


def _set_page_sizes(measures: Measures, found: list[KillCase]) -> None:
    """A kill that shows no page size takes that of its host's other reports."""
    recorded = measures.recording.host.page_size if measures.recording.host else None
    for case in found:
        own = memory_at_kill.page_size(case.logged, case.dump) if case.dump else None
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
            case.page_size, case.page_size_assumed = USUAL_PAGE_SIZE, True


def _table_of_report(measures: Measures, case: KillCase, dump: Dump) -> Table:
    kill, page = case.logged, case.page_bytes
    has_anon = all(row.anon_pages is not None for row in dump.rows)
    rows, joined = [], False
    for row in dump.rows:
        own = row.anon_pages if has_anon and row.anon_pages is not None else row.rss_pages
        rss, own, swapped = (max(n, 0) * page for n in (row.rss_pages, own, row.swap_pages or 0))
        cgroup = inherited = None
        if case.poll is not None:
            if process := join.process_of_row(measures, row.tgid, row.name, case.poll):
                joined, cgroup = True, process.cgroup
                inherited = last_poll.inherited(measures, process, case.poll)
                if not has_anon:
                    # The row has its mapped files too, which its namesakes map as well.
                    polled, anon, _ = last_poll.sizes(measures, case.poll).get(process.id, (0,) * 3)
                    inherited += polled - anon
            if kill.pid in (row.pid, row.tgid):
                cgroup = kill.cgroup or cgroup
        rows.append(Row(row.pid, row.name, row.uid, cgroup, rss, own, swapped, inherited))
    lists_victim = kill.pid is None or any(kill.pid in (row.pid, row.tgid) for row in dump.rows)
    has_end = kill.pid is not None or dump.ending is not None
    complete = dump.table_has_head and not dump.table_has_holes and lists_victim and has_end
    return Table(rows, complete, has_anon, joined)
