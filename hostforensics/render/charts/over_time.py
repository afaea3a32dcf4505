"""The charts over time, each with the limit that its memory is held against."""

from collections.abc import Iterator, Sequence

from hostforensics.analysis.wording import holders
from hostforensics.analysis.wording.terms import LIMITS, cgroup_name
from hostforensics.records.report import Report
from hostforensics.records.report.timeline import JobSize, Readings, Series, Timeline
from hostforensics.render.charts import groups
from hostforensics.render.charts.moments import Chart, Dot, Line, Moments
from hostforensics.render.table import COUNTED_LIMITS
from hostforensics.util.units import size

_MOST_GPUS = 8
# A line below this share of a chart's largest would lie on the axis.
_VISIBLE_SHARE = 0.005
# A container's limit is drawn if it came this near it.
_NEAR_SHARE = 0.5
_NOTABLE_STALL_PERCENT = 0.5


def every(report: Report, moments: Moments) -> list[Chart]:
    """Return the charts for which a report has figures."""
    timeline, focus = report.timeline, _focus(report, moments)
    charts = [
        focus,
        None if focus and report.focus and not report.focus.cgroup else _ram(report, moments),
        _job(report, moments),
        *map(_readings, timeline.readings),
        *_gpus(timeline, moments, report.focus.device if report.focus else None),
        Chart("names", "Processes by name (summed RSS)", _lines(timeline.process_names, moments)),
        _cgroups(timeline, moments),
        _tests(timeline),
        *swap_and_pressure(timeline, moments),
    ]
    return [each for each in charts if each and any(line.shape != "limit" for line in each.lines)]


def swap_and_pressure(timeline: Timeline, moments: Moments) -> list[Chart]:
    """Return the charts of these two, where there was any."""
    stall, swap, charts = timeline.memory_stall_percent, timeline.swap_used_bytes, []
    if _top(swap):
        charts.append(Chart("swap", "Swap", [Line("in use", "c0", "line", moments.values(swap))]))
    if _top(stall) > _NOTABLE_STALL_PERCENT:
        # It is a mean over the time since the poll before, so it has no drop at a kill.
        line = Line("of the time, some task waited", "c0", "line", stall, timeline.seconds)
        charts.append(Chart("pressure", "Memory pressure", [line], unit="percent"))
    return charts


def _top(values: Sequence[float | None]) -> float:
    return max(filter(None, values), default=0)


def _fullest(seconds: list[float], values: Sequence[float | None]) -> float:
    return seconds[max(range(len(values)), key=lambda place: values[place] or 0)]


def _limit(name: str, value: int | None, moments: Moments, tone: str = "limit") -> list[Line]:
    return [Line(name, tone, "limit", [value], moments.seconds[:1])] if value else []


def _visible(series: list[Series]) -> Iterator[tuple[str, Series]]:
    """Yield the series that would show, each with a colour of its own."""
    tops = [_top([*each.bytes, *each.at_kills]) for each in series]
    shown = (s for s, top in zip(series, tops, strict=True) if top > _VISIBLE_SHARE * max(tops))
    return ((f"c{number}", each) for number, each in enumerate(shown))


def _lines(series: list[Series], moments: Moments) -> list[Line]:
    return [
        Line(each.name, tone, "line", moments.values(each.bytes, each.at_kills))
        for tone, each in _visible(series)
    ]


def _stack(buckets: list[Series], moments: Moments, beside_processes: bool = False) -> list[Line]:
    values = {each.name: moments.values(each.bytes, each.at_kills) for each in buckets}
    found = []
    for tone, label, members in groups.of(values, beside_processes):
        sums = [
            None if column.count(None) == len(column) else sum(filter(None, column))
            for column in zip(*map(values.__getitem__, members), strict=True)
        ]
        found.append(Line(label, tone, "area", sums))
    top = max((_top(each.values) for each in found), default=0)
    return [each for each in found if _top(each.values) > _VISIBLE_SHARE * top]


def _ram(report: Report, moments: Moments) -> Chart | None:
    timeline, memory = report.timeline, report.memory
    if memory is None:
        return None
    buckets = [
        Series(name, values, at_kills=timeline.buckets_at_kills[name])
        for name, values in timeline.buckets.items()
    ]
    lines = _stack(buckets, moments) + _limit("RAM", memory.total_bytes, moments)
    return Chart("ram", "The host's RAM", lines, tells_seconds=memory.seconds)


def _focus(report: Report, moments: Moments) -> Chart | None:
    focus, series = report.focus, report.timeline.focus
    if not (focus and series):
        return None

    def values(each: Series) -> list[float | None]:
        return moments.values(each.bytes, each.at_kills)

    holder, at = series.holder and focus.holder, focus.seconds
    chart = Chart(
        "focus",
        groups.title(focus.cgroup, focus.workload, bool(focus.cgroup)),
        [],
        tells_seconds=at,
    )
    if holder and series.holder:
        name = holders.describe(holder, focus.cgroup).rstrip(",")
        chart.lines.append(Line(f"holder: {name}", "holder", "area", values(series.holder)))
        if at is not None:
            label = f"{holders.verb(holder)} {size(holder.bytes)}"
            chart.dots.append(Dot(at, holder.bytes, label, "below"))
        if series.holder.bytes.count(None) == len(series.holder.bytes):
            chart.note = "The polls could not tell the holder's share. "
        elif (holder.count or 0) > 1:
            chart.note = "Pages that the holder's processes share count once, by an estimate. "
    chart.lines += _stack(series.buckets, moments, bool(holder and holder.count))
    if not series.polled:
        chart.note += (
            "The polls did not see this cgroup, so its other parts show only at the kill. "
        )
    if at is None and chart.lines:
        columns = zip(*(each.values for each in chart.lines), strict=True)
        chart.tells_seconds = _fullest(moments.seconds, [sum(filter(None, e)) for e in columns])
    if victim := series.victim:
        name = f"victim: {victim.name or 'unnamed'}, as RSS"
        chart.lines.append(Line(name, "victim", "line", values(victim)))
        chart.note += "The victim's line is no part of the stack: RSS counts mapped files too."
        if at is not None and (rss := int(_top(victim.at_kills))):
            chart.dots.append(Dot(at, rss, f"{victim.name} had {size(rss)} of RSS"))
    limits = {"limit" if focus.cgroup else "RAM": series.limit, "memory.high": series.high}
    for name, limit in limits.items():
        if limit and not _top(limit.bytes):
            chart.lines += _limit(name, int(_top(limit.at_kills)), moments)
        elif limit:
            chart.lines.append(Line(name, "limit", "limit", values(limit)))
    return chart


def job_size(report: Report) -> JobSize | None:
    """Return the job's size, if it gets a chart."""
    timeline, sizing = report.timeline, report.sizing
    # The chart of the memory that ran out tells the story of a job that was killed.
    was_killed = any(kill.victim.in_job for kill in report.kills)
    if not (sizing and sizing.peak_bytes) or (was_killed and timeline.focus):
        return None
    return timeline.job_size


def _job(report: Report, moments: Moments) -> Chart | None:
    timeline, sizing, job = report.timeline, report.sizing, job_size(report)
    if not (job and sizing and sizing.peak_bytes):
        return None
    shown = [each for each in job.parts if max(each.bytes) > _VISIBLE_SHARE * sizing.peak_bytes]
    lines = [Line(e.name, f"c{n}", "area", e.bytes, job.seconds) for n, e in enumerate(shown)]
    if any(each.bytes == sizing.limit_bytes for each in report.cures):
        lines += _limit("advised limit", sizing.limit_bytes, moments, "advised")
    lines += _limit("budget", sizing.budget_bytes, moments)
    note = "This is what the kernel could not reclaim from the job, with shared pages counted once."
    if sizing.kernel_bytes is None:
        note = "It joins the moments for which this recording shows the job's size."
    chart = Chart("job", "The job's memory", lines, note)
    peak = "peak of at least" if sizing.at_least else "peak"
    if sizing.peak_seconds is None or timeline.job_start_seconds is None:
        chart.lines += _limit(peak, sizing.peak_bytes, moments, "victim")
    else:
        chart.tells_seconds = round(timeline.job_start_seconds + sizing.peak_seconds, 3)
        label = f"{peak} {size(sizing.peak_bytes)}"
        chart.dots.append(Dot(chart.tells_seconds, sizing.peak_bytes, label))
    return chart


def _readings(readings: Readings) -> Chart:
    kind, seconds, used = readings.kind, readings.seconds, readings.used
    is_count, at = kind in COUNTED_LIMITS, _fullest(seconds, used)
    name = cgroup_name(readings.name, None) if kind == "cgroup-tasks" else readings.name
    title = f"The heap of {name}" if kind == "heap" else f"{LIMITS[kind]}: {name}"
    lines = [Line("in use", "holder", "line" if kind == "heap" else "steps", used, seconds)]
    if readings.allowed:
        lines.append(Line("limit", "limit", "limit", [readings.allowed], seconds[:1]))
    dot = Dot(at, max(used), f"peak {f'{max(used):,}' if is_count else size(max(used))}", "below")
    note = "It is read less often than the polls, so a higher use may have been missed."
    note *= kind == "heap"
    return Chart(kind, title, lines, note, "count" if is_count else "bytes", [dot], at)


def _gpus(timeline: Timeline, moments: Moments, first: str | None) -> Iterator[Chart]:
    """Yield a chart for each device that was used, the verdict's and then the fullest."""
    used = [each for each in timeline.gpus if _top(each.bytes)]
    used.sort(key=lambda e: (e.device != first, -_top(e.bytes) / (e.limit_bytes or 2**62)))
    for gpu in used[:_MOST_GPUS]:
        users = [each for each in timeline.gpu_processes if each.device == gpu.device]
        lines = [
            Line(
                each.name if each.name == f"pid {each.pid}" else f"{each.name} (pid {each.pid})",
                tone,
                "area",
                moments.values(each.bytes),
            )
            for tone, each in _visible(users)
        ]
        lines.append(Line("in use on the device", "victim", "line", moments.values(gpu.bytes)))
        lines += _limit("capacity", gpu.limit_bytes, moments)
        at, peak = _fullest(timeline.seconds, gpu.bytes), int(_top(gpu.bytes))
        dots = [Dot(at, peak, f"peak {size(peak)}")]
        yield Chart("gpu", f"The memory of {gpu.name}", lines, dots=dots, tells_seconds=at)


def _cgroups(timeline: Timeline, moments: Moments) -> Chart:
    chart = Chart("cgroups", "Containers and units (cache included)", [])
    for tone, each in _visible(timeline.cgroups):
        name, values = (
            cgroup_name(each.name, each.workload),
            moments.values(each.bytes, each.at_kills),
        )
        chart.lines.append(Line(name, tone, "line", values))
        if each.limit_bytes and _top(values) >= _NEAR_SHARE * each.limit_bytes:
            chart.lines += _limit(f"limit of {name}", each.limit_bytes, moments, tone)
    return chart


def _tests(timeline: Timeline) -> Chart | None:
    """Each test is a level at its peak, which lasts as long as it ran."""
    edges = sorted({t for each in timeline.tests for t in (each.start_seconds, each.end_seconds)})
    peaks: list[int | None] = [None] * len(edges)
    places = {t: place for place, t in enumerate(edges)}
    for each in sorted(timeline.tests, key=lambda each: each.peak_bytes or 0):
        first, last = places[each.start_seconds], places[each.end_seconds]
        peaks[first:last] = [each.peak_bytes] * (last - first)
    line = Line("peak of the test that ran", "c0", "spans", peaks, edges)
    return Chart("tests", "Tests", [line]) if _top(peaks) else None
