"""What `compare` reads and what it answers. Like the report's, these keys may only be added to."""

from typing import Literal

from msgspec import Struct

from hostforensics.records.report.job import Command, Test
from hostforensics.records.report.kills import Kill
from hostforensics.records.report.memory import Part, Swap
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
    total_bytes: int | None = None
    anon_by_name: list[Part] = []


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
    swap: list[Swap] | None = None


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


class Fact(Struct):
    """The kernel, the RAM or a setting. `differs` is null unless both sides have it."""

    name: str
    baselines: list[int | str]
    new: int | str | None
    differs: bool | None = None


class Amount(Struct):
    """What one side holds. Of a program below a report's top rows, only `most_bytes` is known."""

    bytes: int | None
    most_bytes: int | None
    is_absent: bool = False


class Difference(Struct):
    """A bucket or a program. `more_bytes` is the new host's less the baseline's."""

    name: str
    baseline: Amount
    new: Amount
    more_bytes: int | None = None
    differs: bool | None = None

    @property
    def is_bound(self) -> bool:
        """Whether the sides may be further apart than `more_bytes`."""
        return self.baseline.bytes is None or self.new.bytes is None


class Holdings(Struct):
    """Who holds the memory of two hosts, the largest difference first. Programs are in `anon`."""

    buckets: list[Difference]
    programs: list[Difference]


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
    host_facts: list[Fact] = []
    # It is null where both sides have a job, or either a test.
    host_memory: Holdings | None = None
