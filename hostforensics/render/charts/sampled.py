"""The charts of sysstat's samples."""

from hostforensics.analysis.wording import history_sentences
from hostforensics.records.report.history import Samples
from hostforensics.render.charts import over_time
from hostforensics.render.charts.moments import Chart, Line, Moments


def every(samples: Samples, moments: Moments) -> list[Chart]:
    """Return the RAM in use, and the swap and the pressure where there was any."""
    timeline = samples.timeline
    used = [
        None if available is None else total - available
        for total, available in zip(samples.total_bytes, timeline.available_bytes, strict=True)
    ]
    lines = [Line("in use, without cache", "holder", "area", moments.values(used))]
    if anon := timeline.buckets.get("anon"):
        rest = [
            None if a is None else max(a - (b or 0), 0) for a, b in zip(used, anon, strict=True)
        ]
        lines = [
            Line("processes", "anon", "area", moments.values(anon)),
            Line("all else but cache", "kernel", "area", moments.values(rest)),
        ]
    lines.append(Line("RAM", "limit", "limit", moments.values(samples.total_bytes)))
    note = history_sentences.spacing(samples.interval_seconds)
    note += "" if samples.is_utc else " The times are those that sar printed, in the host's zone."
    fullest = max(range(len(used)), key=lambda place: used[place] or 0)
    ram = Chart(
        "sar", "The host's RAM, by sysstat", lines, note, tells_seconds=timeline.seconds[fullest]
    )
    return [ram, *over_time.swap_and_pressure(timeline, moments)]
