"""The page's charts. The first is the one that explains the verdict."""

import collections
from typing import NamedTuple

from hostforensics.analysis.measures.refusing_limits import RAN_OUT
from hostforensics.analysis.wording.terms import at_most, listing
from hostforensics.records.report import Report
from hostforensics.render.charts import bars, over_time
from hostforensics.render.charts.bars import BarChart
from hostforensics.render.charts.moments import Axis, Chart, Moments

# Plain `collect` takes this many polls, which are one moment and no story.
_SNAPSHOT_POLLS = 3


class Charts(NamedTuple):
    """`first` leads if there is one. `bars` then stands in for it where no script runs."""

    first: Chart | None
    bars: BarChart | None
    others: list[Chart]
    axis: Axis | None

    @property
    def signs(self) -> dict[str, str]:
        """What each kind of mark stands for: its marks' words, or the first's and their number."""
        labels = collections.defaultdict(list)
        for mark in self.axis.marks if self.axis else []:
            labels[mark.kind].append(mark.label)
        return {kind: listing(at_most(each, 1)) for kind, each in labels.items()}


def of(report: Report) -> Charts:
    """Return the charts of a report."""
    at_one_moment = bars.of_verdict(report)
    if len(report.timeline.seconds) < 2:
        return Charts(None, at_one_moment or bars.of_host(report), [], None)
    moments = Moments(report.timeline)
    charts = over_time.every(report, moments)
    first = next((each for name in _leading(report) for each in charts if each.id == name), None)
    if first is None and at_one_moment is None:
        first = next((each for each in charts if each.id == "job"), None)
        if first is None and len(report.timeline.seconds) > _SNAPSHOT_POLLS:
            first = next(iter(charts), None)
    memory = report.memory
    opens_at = (first and first.tells_seconds) or (memory and memory.seconds) or 0
    return Charts(
        first,
        at_one_moment or bars.of_host(report),
        [each for each in charts if each is not first],
        moments.axis(opens_at),
    )


def _leading(report: Report) -> list[str]:
    """Return the ids of the charts that would explain the verdict, the best first."""
    ran_out, finding = report.verdict.ran_out, report.verdict.finding or ""
    if finding in ("growth", "likely-leak") and report.growth:
        return [{"process": "names", "cgroup": "cgroups", "bucket": "ram"}[report.growth[0].kind]]
    if ran_out == "gpu" or finding.startswith("gpu-"):
        return [] if finding.startswith("vgpu-") else ["gpu"]
    return [*(kind for kind, limit in RAN_OUT.items() if limit == ran_out), ran_out, "focus"]
