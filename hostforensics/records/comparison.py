"""What `compare` reads and what it answers. Like the report's, these keys may only be added to."""

from typing import Literal

from msgspec import Struct

from hostforensics.records.report.job import Command, Test
from hostforensics.records.report.kills import Kill
from hostforensics.records.report.processes import ProcessGroup
from hostforensics.records.report.source import Source

Verdict = Literal["regressed", "improved", "same", "new", "missing", "unmeasured"]
Obstacle = Literal[
    "new-run-unfinished", "baseline-unfinished", "no-tests", "other-pseudonyms", "other-tests",
    "tests-unmeasured", "baseline-unmeasured", "job-unmeasured", "nothing-in-common",
]  # fmt: skip


class Ledger(Struct):
    """The part of a report's `memory` that is compared."""

    buckets: dict[str, int | None] = {}


class Peak(Struct):
    """The part of a report's `sizing` that is compared."""

    at_least: bool = False
    most_bytes: int | None = None
    kernel_bytes: int | None = None
    mapped_bytes: int | None = None


class Run(Struct):
    """The part of a JSON report that is compared. A baseline may be trimmed to its `tests`."""

    schema_version: int
    source: Source | None = None
    command: Command | None = None
    sizing: Peak | None = None
    memory: Ledger | None = None
    kills: list[Kill] = []
    processes_by_name: list[ProcessGroup] = []
    tests: list[Test] = []


class Change(Struct):
    """One figure. With several baselines, `baseline_bytes` is their median."""

    name: str
    baseline_bytes: int | None
    peak_bytes: int | None
    verdict: Verdict
    peak_is_lower_bound: bool = False
    baseline_is_lower_bound: bool = False


class TestChange(Change):
    """A test. Its verdict follows its growth, which leaves out what earlier tests left behind."""

    baseline_growth_bytes: int | None = None
    growth_bytes: int | None = None


class Comparison(Struct):
    """It is a pass unless `regressed`, or unless an `obstacle` kept it from being made."""

    schema_version: int
    headline: str
    regressed: bool
    warnings: list[str]
    baselines: int
    relative_tolerance: float
    absolute_tolerance_bytes: int
    tests: list[TestChange]
    job: Change | None
    buckets: list[Change]
    process_groups: list[Change]
    obstacle: Obstacle | None = None
