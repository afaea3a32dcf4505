"""The judgement on each kill: its limit, its cause, its holder and the victim's part in it."""

import math

from msgspec.structs import replace

from hostforensics.analysis.evidence import cause as causes
from hostforensics.analysis.evidence import holder as holders
from hostforensics.analysis.evidence import pod_facts
from hostforensics.analysis.facts import JudgedKill, Role
from hostforensics.analysis.measures.core import Measures, cached
from hostforensics.analysis.measures.kills import earlier_limit, gather, victim_choice
from hostforensics.analysis.measures.kills.case import KillCase
from hostforensics.analysis.signs import UNKNOWN, Claim
from hostforensics.domain import process_kinds
from hostforensics.inputs.recording import logged_time, time_of
from hostforensics.parsers.cgroup_path import is_within
from hostforensics.records.report.kills import Cause, Holder, Kill, Trigger, Victim
from hostforensics.records.report.verdict import Certainty

# The kernel prints ten reports in five seconds, and then only the kills.
_RATE_LIMIT_SECONDS = 5
# A family or the recorder itself is worth a word from this share of what ran out.
_NOTABLE_SHARE = 0.1
# A victim below this share of its holder is not what the incident is about.
_SMALL_VICTIM_SHARE = 0.25
# The kernel lets a cgroup overshoot a little. Use above this means that the limit came down.
_OVERSHOOT = 1.05
# Free swap is worth a word from this share of what ran out.
_SWAP_SHARE = 0.25


@cached
def judged(measures: Measures) -> list[JudgedKill]:
    """Return the judgement on every kill, in time order."""
    found, reported = [], dict[int, JudgedKill]()
    for case in gather.cases(measures):
        before = None if case.dump else reported.get(case.logged.incident)
        found.append(
            judge(measures, case, before if before and _follows(case, before.case) else None)
        )
        if case.dump:
            reported[case.logged.incident] = found[-1]
    return found


def _follows(case: KillCase, reported: KillCase) -> bool:
    apart = case.logged.stamp.seconds_after(reported.logged.stamp)
    fits = case.logged.sizes.get("anon-rss", 0) <= (reported.moment.total_bytes or math.inf)
    return (
        fits and case.logged.killer == "kernel" and (apart is None or apart <= _RATE_LIMIT_SECONDS)
    )


def judge(measures: Measures, case: KillCase, report: JudgedKill | None = None) -> JudgedKill:
    """Judge one kill. `report` is the kill just before, if only that one has a report."""
    split = causes.shares(case)
    cause, doubt = causes.judge(case, split)
    holder = None
    if report:
        cause, doubt = report.kill.cause, report.doubt
        holder = report.kill.holder and replace(report.kill.holder, certainty="likely")
    elif cause not in ("manual", "fragmentation") and doubt != "idle":
        holder = holders.find(measures, case, cause, split)
    kill = _kill(case, cause, holder)
    _add_names(measures, kill)
    found = JudgedKill(kill, case, _claim(measures, case, cause), doubt=doubt)
    if report:
        found.follows_report, found.claim = True, report.claim
        kill.total_bytes, kill.buckets = report.kill.total_bytes, None
    found.unmapped_bytes = split.unmapped_bytes
    notable = _NOTABLE_SHARE * (kill.total_bytes or math.inf)
    families = case.tally.families if case.tally else []
    found.sharers = [
        each
        for each in families
        if len(each.rows) > 1
        and each.summed_bytes - each.ram.best > notable
        and each.name != process_kinds.RECORDER
    ][:3]
    ours = sum(each.ram.best for each in families if each.name == process_kinds.RECORDER)
    found.our_bytes = int(ours) if ours >= notable else 0
    if holder and holder.count and cause in split.kinds:
        found.ram_holder = holders.of_kind(measures, case, cause, split.kinds[cause], "likely")
    if (swap := _free_swap(measures, case)) >= _SWAP_SHARE * (kill.total_bytes or math.inf):
        found.unusable_swap_bytes = (
            swap if cause in ("process", "many-processes", "cgroup-limit") else 0
        )
    _judge_victim(found)
    _judge_limit(measures, found)
    found.platform = measures.platform(kill.limited_cgroup or kill.victim.cgroup)
    found.pod = pod_facts.of(measures, found)
    return found


def _free_swap(measures: Measures, case: KillCase) -> int:
    """Return the swap that the host had left when the kernel killed all the same."""
    if case.logged.killer != "kernel":
        return 0
    if case.logged.scope == "global":
        return case.dump.swap_bytes.get("free", 0) if case.dump else 0
    if case.poll is None or case.moment.swap_is_full is False:
        return 0
    left = measures.recording.counters(measures.recording.meminfo, case.poll).get("SwapFree", 0)
    limit = measures.cgroups.series(case.logged.limited_cgroup or "", "swap_limit_bytes")[case.poll]
    return left if limit < left else 0


def _add_names(measures: Measures, kill: Kill) -> None:
    kill.level = pod_facts.level(measures, kill)
    kill.limited_workload = measures.workloads.of(kill.limited_cgroup)
    kill.victim.workload = measures.workloads.of(kill.victim.cgroup)
    for each in (kill.tasks and kill.tasks.by_cgroup) or ():
        each.workload = measures.workloads.of(each.cgroup)


def _claim(measures: Measures, case: KillCase, cause: Cause) -> Claim:
    kill, dump, room = case.logged, case.logged.dump, causes.had_room(case)
    if cause in ("manual", "fragmentation"):
        zones = victim_choice.zones(case)
        is_proven = room if cause == "manual" else zones and zones.blocks == 0
        return (
            Claim("nothing", "measured" if is_proven else "likely")
            if room or cause != "manual"
            else UNKNOWN
        )
    if kill.killer == "systemd-oomd":
        if case.moment.is_of_cgroup:
            return Claim("cgroup", "likely")
        # It watches swap for the whole host, and by default sessions, which have no limit.
        path = kill.limited_cgroup
        is_host = case.from_poll or is_within(path or "", "/user.slice") or path == "/"
        return Claim("host", "likely") if is_host or (path is None and kill.reason) else UNKNOWN
    if kill.scope == "unknown" or (case.by_timing and kill.scope != "global"):
        return UNKNOWN
    certainty: Certainty = "likely" if case.counted_between else "measured"
    if kill.scope == "cgroup":
        return Claim("cgroup", certainty)
    # SysRq and fragmentation end in the same line, so that line alone proves no shortage.
    is_proven = kill.killer == "earlyoom" or room is False or bool(dump and dump.order == 0)
    return Claim("host", certainty if is_proven else "likely")


def _judge_victim(found: JudgedKill) -> None:
    kill, holder = found.kill, found.kill.holder
    if holder is None:
        return
    rows = found.case.tally.table.rows if found.case.tally else []
    swapped = sum(row.swap_bytes for row in rows if row.pid == kill.victim.pid)
    size, held = (kill.victim.rss_bytes or 0) + swapped, holder.bytes + (holder.swap_bytes or 0)
    found.role = _role(found, holder) if size < held or holder.count else "unknown"
    if found.role == "bystander" and size >= held:
        found.role = "unknown"
    is_other = found.role not in ("holder", "among-holders")
    found.is_small_victim = is_other and 0 < size < _SMALL_VICTIM_SHARE * held
    found.is_minor_victim = 2 * size < held


def _role(found: JudgedKill, holder: Holder) -> Role:
    victim = found.kill.victim
    same_place = None in (holder.cgroup, victim.cgroup) or holder.cgroup == victim.cgroup
    if holder.kind == "process" and holder.pid == victim.pid:
        return "holder"
    if (holder.kind == "processes" and holder.name == victim.name and same_place) or (
        holder.kind == "cgroup" and same_place
    ):
        return "among-holders"
    # A victim may well have made the files or the kernel objects itself, unless it ran elsewhere.
    is_cleared = holder.count or holder.kind in ("hugetlb", "locked") or not same_place
    is_named = victim.name and (victim.pid or victim.name != holder.name)
    # Under a limit, all are taken to be one job, unless it is that of all the node's pods.
    is_shared = found.kill.scope != "cgroup" or (found.kill.level == "kubepods" and not same_place)
    return "bystander" if is_named and is_cleared and is_shared else "unknown"


def _judge_limit(measures: Measures, found: JudgedKill) -> None:
    case, limit = found.case, found.kill.total_bytes
    if not (limit and found.kill.scope == "cgroup"):
        return
    earlier, held = earlier_limit.of(measures, case) or (None, 0)
    used = max(case.moment.used_bytes or 0, held)
    found.was_lowered = used > _OVERSHOOT * limit
    found.earlier_limit_bytes = earlier if found.was_lowered else None
    found.held_bytes = used * found.was_lowered


def _kill(case: KillCase, cause: Cause, holder: Holder | None) -> Kill:
    logged, dump, process = case.logged, case.logged.dump, case.process
    row = next((row for row in dump.rows if row.pid == logged.pid), None) if dump else None

    def first(*values: int | None) -> int | None:
        return next((value for value in values if value is not None), None)

    victim = Victim(
        logged.pid,
        logged.name,
        logged.sizes.get("anon-rss"),
        case.cgroup,
        first(logged.oom_score_adj, row and row.oom_score_adj, process and process.oom_score_adj),
        case.victim_bytes,
        first(logged.uid, row and row.uid, process and process.uid),
        case.in_job,
    )
    trigger = None
    if dump and dump.trigger_name:
        trigger = Trigger(dump.trigger_name, dump.trigger_cpuset, dump.trigger_pid, dump.order)
    return Kill(
        time=time_of(logged.stamp),
        host=logged.stamp.host,
        incident=logged.incident,
        killer=logged.killer,
        scope=logged.scope,
        limited_cgroup=logged.limited_cgroup,
        page_size=case.page_size,
        cause=cause,
        victim=victim,
        trigger=trigger,
        holder=holder,
        tasks=case.tasks,
        certainty=case.certainty,
        logged_time=logged_time(logged.stamp),
        seconds=case.t,
        earlier=None if case.t is None else case.t < 0,
        page_size_assumed=case.page_size_assumed,
        total_bytes=case.moment.total_bytes,
        buckets=dict(case.moment.buckets) or None,
        evidence=[*(case.dump.evidence if case.dump else []), *logged.evidence],
    )
