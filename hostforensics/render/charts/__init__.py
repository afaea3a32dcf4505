"""The page's charts. The first is the one that explains the verdict."""

import collections
from typing import NamedTuple

from hostforensics.analysis.measures.refusing_limits import RAN_OUT
from hostforensics.analysis.wording.terms import at_most
from hostforensics.records.report import Report
from hostforensics.render.charts import bars, over_time, sampled
from hostforensics.render.charts.bars import BarChart
from hostforensics.render.charts.moments import Axis, Chart, Moments

# Plain `collect` takes this many polls, which are one moment and no story.
_SNAPSHOT_POLLS = 3
# These findings have no focus if it is a process that grew, or a limit out of view that stalled.
_WITHOUT_FOCUS = {
    **dict.fromkeys(("growth", "likely-leak"), "names"),
    **dict.fromkeys(("throttled", "thrashing", "swapping"), "pressure"),
}


class Charts(NamedTuple):
    """`first` leads if there is one. `bars` then stands in for it where no script runs."""

    first: Chart | None
    bars: BarChart | None
    pods: BarChart | None
    others: list[Chart]
    axis: Axis | None

    @property
    def signs(self) -> dict[str, str]:
        """The legend of the marks: the words of the first of each kind, and how many follow."""
        labels = collections.defaultdict(list)
        for mark in self.axis.marks if self.axis else []:
            labels[mark.kind].append(mark.label)
        signs = {kind: ", and ".join(at_most(each, 1)) for kind, each in labels.items()}
        return signs | ({"gap": "not measured"} if self.axis and self.axis.gaps else {})


def of(report: Report) -> Charts:
    """Return the charts of a report."""
    at_one_moment, pods = bars.of_verdict(report), bars.of_pods(report)
    found = Charts(None, bars.leading(report), pods, [], None)
    samples = (
        report.samples if report.samples and len(report.samples.timeline.seconds) > 1 else None
    )
    found = _with_polls(report, found, at_one_moment) if len(report.timeline.seconds) > 1 else found
    # A page has one axis of time. Days of samples say more than three polls that explain nothing.
    if samples and (samples.explains_verdict or found.first is None):
        moments = Moments(samples.timeline, [])
        charts = sampled.every(samples, moments)
        axis = moments.axis(charts[0].tells_seconds or 0, None, False)
        first = charts.pop(0) if samples.explains_verdict else None
        return found._replace(first=first, others=charts, axis=axis)
    return found


def _with_polls(report: Report, found: Charts, at_one_moment: BarChart | None) -> Charts:
    job = over_time.job_size(report)
    moments = Moments(report.timeline, job.seconds if job else [])
    charts = over_time.every(report, moments)
    names = _leading(report) + ([] if at_one_moment else ["job", "ram"])
    if len(report.timeline.seconds) <= _SNAPSHOT_POLLS and not report.timeline.marks:
        names = [each for each in names if each not in ("focus", "ram")]
    if at_one_moment and report.timeline.focus and not report.timeline.focus.polled:
        # Only the kernel's figures show this cgroup against its limit.
        names = [each for each in names if each != "focus"]
    first = next((each for name in names for each in charts if each.id == name), None)
    memory, focus = report.memory, report.focus
    told = (first and first.tells_seconds, focus and focus.seconds, memory and memory.seconds, 0)
    axis = moments.axis(
        next(t for t in told if isinstance(t, int | float)),
        focus.kill if focus else None,
        bool(first and first.id == "job"),
    )
    others = [each for each in charts if each is not first]
    return found._replace(first=first, others=others, axis=axis if charts else None)


def _leading(report: Report) -> list[str]:
    """Return the ids of the charts that would explain the verdict, the best first."""
    ran_out, finding = report.verdict.ran_out, report.verdict.finding or ""
    if finding.startswith("vgpu-"):
        return []
    if ran_out == "gpu" or finding.startswith("gpu-"):
        return ["gpu"]
    limits = [kind for kind, limit in RAN_OUT.items() if limit == ran_out]
    return [*limits, *["heap"] * (ran_out == "heap"), "focus", _WITHOUT_FOCUS.get(finding, "")]
