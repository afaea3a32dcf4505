"""What is kept of a test runner's output: names and outcomes, and never the output itself."""

from typing import Literal

from hostforensics.records.base import Count, Record, Seconds
from hostforensics.records.text_kinds import SuiteName, TestName, Word

Outcome = Literal["passed", "failed", "skipped", "killed", "running", "unknown"]
Unmeasured = Literal["overlapped", "too-short", "no-process"]


class TestRun(Record, tag="test"):
    """One test, which began at `t`. A long one is written again as it goes, under the same `id`."""

    id: Count
    name: TestName
    runner: Word
    outcome: Outcome
    seconds: Seconds | None = None
    # The binary or the package.
    suite: SuiteName | None = None
    pid: Count | None = None
    # The size of the test's process and its children: at the start, at most, and afterwards.
    start_bytes: Count | None = None
    peak_bytes: Count | None = None
    end_bytes: Count | None = None
    unmeasured: Unmeasured | None = None
