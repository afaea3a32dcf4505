"""The charts of one moment: memory as a bar, against its limit. They need no script."""

from typing import NamedTuple

from hostforensics.analysis.wording import holders
from hostforensics.analysis.wording.terms import RAN_OUT, capitalised, cgroup_name, listing
from hostforensics.records.comparison import Comparison
from hostforensics.records.report import Report
from hostforensics.records.report.fleet import HostSummary
from hostforensics.records.report.kills import Holder, Kill
from hostforensics.records.report.limits import Failure, Limit
from hostforensics.records.report.memory import Buckets
from hostforensics.records.report.verdict import Verdict, is_a_limit
from hostforensics.render.charts import groups
from hostforensics.util.units import plural, size

_MOST_BARS = 8
_OTHER_TONES = ("anon", "c2", "c3")
# A smaller part of a bar would not show, and a smaller holder is not worth its name.
_VISIBLE_SHARE, _NAMED_SHARE = 0.01, 0.05
# Messages round their figures, so a request this near the limit did not fit.
_FULL_SHARE = 0.98


class Part(NamedTuple):
    """`tone` names a colour in page.css."""

    label: str
    bytes: int
    tone: str


class Bar(NamedTuple):
    """Parts that do not overlap, the limit on their sum, and a pod's request."""

    label: str
    parts: list[Part]
    limit_bytes: int | None = None
    limit_label: str = "limit"
    request_bytes: int | None = None
    request_label: str = "request"
    is_counted: bool = False

    def amount(self, count: int) -> str:
        """Return one of its figures as text."""
        return f"{count:,}" if self.is_counted else size(count)

    @property
    def marks(self) -> list[Part]:
        """The levels that are marked on it."""
        levels = [
            (self.request_label, self.request_bytes, "advised"),
            (self.limit_label, self.limit_bytes, "victim"),
        ]
        return [Part(label, count, tone) for label, count, tone in levels if count is not None]

    @property
    def length(self) -> int:
        """The bytes that it needs room for."""
        return max(sum(each.bytes for each in self.parts), *(each.bytes for each in self.marks), 1)


class BarChart(NamedTuple):
    """Without `one_scale`, each bar fills the width, and shows a share of its own limit."""

    title: str
    bars: list[Bar]
    one_scale: bool = True

    def percent(self, bar: Bar, count: int) -> str:
        """Return how wide some bytes of a bar are drawn."""
        whole = max(each.length for each in self.bars) if self.one_scale else bar.length
        return f"{100 * count / whole:.2f}%"


def leading(report: Report) -> BarChart | None:
    """Return the picture that a report opens with, in every format."""
    focus = report.focus
    is_only_of_job = not (report.limit or is_a_limit(report.verdict.ran_out))
    if found := (is_only_of_job and of_job(report)) or of_verdict(report):
        return found
    if focus and not (focus.cgroup or focus.device or focus.kill is not None):
        return of_host(report)
    if focus and focus.kill is not None:
        return None
    # The host's RAM would mislead where another limit ran out.
    is_other_limit = is_a_limit(report.verdict.ran_out) and not report.hosts
    return of_job(report) or (None if is_other_limit else of_host(report))


def of_verdict(report: Report) -> BarChart | None:
    """Return the chart of the limit that the verdict is about, if the report has its figures."""
    focus, limit = report.focus, report.limit
    kill = report.kills[focus.kill] if focus and focus.kill is not None else None
    if (report.verdict.finding or "").startswith("vgpu-") and (found := _vgpu(report)):
        return found
    if limit and limit.holders and limit.allowed:
        return _filled(limit, report.verdict, kill)
    if kill:
        return _kill(kill)
    for each in report.failures:
        if each.ran_out == report.verdict.ran_out and (bar := _refused(each)):
            return BarChart(capitalised(RAN_OUT[each.ran_out]), [bar])
    is_of_host = bool(focus and report.memory and not (focus.cgroup or focus.device))
    return (
        _filled(limit, report.verdict)
        if limit and limit.allowed and limit.used and not is_of_host
        else None
    )


def of_job(report: Report) -> BarChart | None:
    """Return the job at its peak, against its budget or else the limit that is advised."""
    sizing = report.sizing
    if not (sizing and sizing.peak_bytes):
        return None
    parts = [
        Part(
            f"{each.count} {each.name} processes" if each.count > 1 else each.name, each.bytes, tone
        )
        for each, tone in zip(sizing.at_peak, _OTHER_TONES, strict=False)
        if each.bytes >= _VISIBLE_SHARE * sizing.peak_bytes
    ]
    rest = sizing.peak_bytes - sum(each.bytes for each in parts)
    if rest >= _VISIBLE_SHARE * sizing.peak_bytes:
        parts.append(Part("everything else" if parts else "the job", rest, "c7"))
    is_advised = any(each.bytes == sizing.limit_bytes for each in report.cures)
    bar = Bar("", parts, sizing.limit_bytes if is_advised else None, "advised limit")
    if report.fit:
        bar = Bar("", parts, report.fit.limit_bytes, "limit to fit")
    elif sizing.budget_bytes:
        bar = Bar("", parts, sizing.budget_bytes, "budget")
    if len(parts) < 2 and not bar.limit_bytes:
        return None
    is_moment = report.source.stretch and report.source.stretch.is_moment
    return BarChart("The job at that moment" if is_moment else "The job at its peak", [bar])


def of_host(report: Report) -> BarChart | None:
    """Return the chart of a report in which nothing ran out, or of an overview."""
    if report.hosts:
        bars = [
            Bar(
                _host_label(each),
                [Part("in use", total - left, "anon"), Part("available", left, "free")],
                total,
                "RAM",
            )
            for each in report.hosts[:_MOST_BARS]
            if (total := each.total_bytes) and (left := each.least_available_bytes) is not None
        ]
        which = f"The {_MOST_BARS} worst hosts" if len(report.hosts) > _MOST_BARS else "The hosts"
        return BarChart(f"{which}, each at its fullest poll", bars, False) if bars else None
    if memory := report.memory:
        parts = _parts(memory.buckets)
        if unknown := memory.unknown_bytes:
            parts.insert(sum(each.tone != "free" for each in parts), Part("unknown", unknown, "c7"))
        bar = Bar("", parts, memory.total_bytes, "RAM")
        return BarChart("The host's RAM", [bar]) if bar.parts else None
    return _vgpu(report)


def _host_label(host: HostSummary) -> str:
    label = host.label + (f" ({host.worst_recording})" if host.worst_recording else "")
    if not host.kill_count:
        return f"{label}: no kill"
    where = "out of RAM" if host.host_incident_count else "at a limit"
    return f"{label}: {plural(host.kill_count, 'kill')} ({where}), of {listing(host.victims)}"


def of_pods(report: Report) -> BarChart | None:
    """Return the largest containers of a node, each against its request and its limit."""
    found = [
        Bar(
            cgroup_name(each.path, each.workload),
            [Part("working set", each.working_set_bytes, "anon")],
            each.own_limit_bytes,
            request_bytes=each.request_bytes or None,
            request_label="request" if each.request_is_exact else "request (estimated)",
        )
        for each in report.cgroups
        if each.workload and each.workload.pod and each.workload.container
        if each.working_set_bytes is not None
    ]
    found.sort(key=lambda each: -each.parts[0].bytes)
    which = f"The {_MOST_BARS} largest of {len(found)}" if len(found) > _MOST_BARS else "The pods'"
    title = f"{which} containers, against their requests and limits"
    return BarChart(title, found[:_MOST_BARS]) if found else None


def of_comparison(found: Comparison) -> BarChart | None:
    """Return the job's peak and the growth of the tests that changed, before and now."""
    job = [found.job] if found.job else []
    changed = [each for each in found.tests if each.verdict in ("regressed", "improved")]
    pairs = [("The job's peak", each.baseline_bytes, each.peak_bytes, each) for each in job] + [
        (f"The growth of {each.name}", each.baseline_growth_bytes, each.growth_bytes, each)
        for each in changed[: _MOST_BARS - 1]
    ]
    bars = [
        Bar(
            label,
            [
                Part(
                    "now at least" if change.peak_is_lower_bound else "now",
                    now,
                    "holder" if change.verdict == "regressed" else "anon",
                )
            ],
            before,
            "before, at least" if change.baseline_is_lower_bound else "before",
        )
        for label, before, now, change in pairs
        if before is not None and now is not None
    ]
    more = f", for {_MOST_BARS - 1} of {len(changed)} tests" * (len(changed) >= _MOST_BARS)
    return BarChart(f"Before and now{more}", bars) if bars else None


def _parts(buckets: Buckets) -> list[Part]:
    parts = [
        Part(label, sum(buckets[name] or 0 for name in members), tone)
        for tone, label, members in groups.of(buckets)
    ]
    parts.append(Part("free", buckets.get("free") or 0, "free"))
    return [each for each in parts if each.bytes > 0]


def _filled(limit: Limit, verdict: Verdict, kill: Kill | None = None) -> BarChart:
    """Return a limit with its largest holders, of whom the culprit has a colour of its own."""
    allowed, tones, parts = limit.allowed or 0, iter(_OTHER_TONES), list[Part]()
    culprit = verdict.culprit
    for each in limit.holders:
        is_culprit = culprit and (culprit.kind, culprit.bytes) == (each.kind, each.bytes)
        is_culprit = is_culprit and all(part.tone != "holder" for part in parts)
        if is_culprit or each.bytes >= _NAMED_SHARE * allowed:
            name = holders.describe(each, each.cgroup if each.count else None).rstrip(",")
            name += _victim_s_rss(each, kill)
            parts.append(Part(name, each.bytes, "holder" if is_culprit else next(tones)))
    named = sum(each.bytes for each in parts)
    used = max(limit.used or allowed, named)
    rest = [
        Part("everything else", used - named, "c7") if parts else Part("in use", used, "holder"),
        Part("free or cache" if parts else "left", allowed - used, "free"),
    ]
    parts += [each for each in rest if each.bytes >= _VISIBLE_SHARE * allowed]
    label = "RAM" if verdict.ran_out == "host" else "limit"
    bar = Bar("", parts, allowed, label, is_counted=limit.is_counted)
    return BarChart(capitalised(limit.name), [bar])


def _victim_s_rss(holder: Holder, kill: Kill | None) -> str:
    """The headline gives the victim's RSS, which also counts pages that it shares."""
    if not (kill and holder.kind == "process" and holder.pid == kill.victim.pid):
        return ""
    rss = kill.victim.rss_bytes
    return f" (its RSS was {size(rss)})" if rss and size(rss) != size(holder.bytes) else ""


def _kill(kill: Kill) -> BarChart | None:
    """Return the kinds of memory at a kill whose holders are not known."""
    is_limit, parts = kill.scope == "cgroup", _parts(kill.buckets or {})
    memory = groups.title(kill.limited_cgroup, kill.limited_workload, is_limit)
    bar = Bar("", parts, kill.total_bytes, "limit" if is_limit else "RAM")
    return BarChart(f"{memory}, at the kill", [bar]) if parts else None


def _refused(failure: Failure) -> Bar | None:
    """Return why a request did not fit, unless the message's figures would suggest that it did."""
    limit, used, cached = failure.limit_bytes, failure.used_bytes or 0, failure.cached_bytes or 0
    if limit is None:
        return None
    taken = 0 if failure.free_bytes is None else limit - failure.free_bytes - used - cached
    if (failure.requested_bytes or 0) <= (failure.free_bytes or 0) and failure.allowed_bytes:
        limit, taken = failure.allowed_bytes, 0
    parts = [
        Part("in use", used, "anon"),
        Part("reserved, but unused or fragmented", cached, "shmem"),
        Part("other processes, and the driver", taken, "c7"),
        Part("requested", failure.requested_bytes or 0, "holder"),
    ]
    parts = [each for each in parts if each.bytes > 0]
    fits = failure.requested_bytes and sum(each.bytes for each in parts) < _FULL_SHARE * limit
    return Bar("", parts, limit) if parts and not fits else None


def _vgpu(report: Report) -> BarChart | None:
    bars = [
        Bar(
            f"GPU {each.index}" + (f" of {region.container}" if region.container else ""),
            [Part("in use", each.used_bytes, "holder")],
            each.limit_bytes,
            "quota",
        )
        for region in report.vgpu
        for each in region.devices
        if each.limit_bytes
    ]
    bars.sort(key=lambda each: -each.parts[0].bytes / (each.limit_bytes or 1))
    title = "The fullest vGPUs" if len(bars) > _MOST_BARS else "Each vGPU against its quota"
    return BarChart(title, bars[:_MOST_BARS], False) if bars else None
