"""The limits that refuse a request and kill nobody, and what the job printed about its memory."""

from typing import Literal

from hostforensics.records.base import Count, Record, Seconds
from hostforensics.records.statements import Statement
from hostforensics.records.text_kinds import CgroupPath, MountPoint, ProcessName

# `ulimit -v`, `ulimit -d`, strict overcommit and a tmpfs's size are in bytes. `ulimit -u`,
# pids.max and vm.max_map_count are counts.
LimitKind = Literal[
    "address-space", "data", "commit", "tmpfs", "user-tasks", "cgroup-tasks", "mappings"
]


class LimitUse(Record, tag="limit_use"):
    """How much of a limit was in use, from `t` until the next record of that limit.

    For a limit on each process, it is the process that came nearest. `used` is None if the limit
    could be read only from a process that had ended.
    """

    limit: LimitKind
    allowed: Count
    used: Count | None = None
    name: ProcessName | None = None
    cgroup: CgroupPath | None = None
    mount: MountPoint | None = None
    # The requests that the kernel has refused since the job began. Only pids.max counts them.
    refusals: Count = 0

    @property
    def key(self) -> tuple[str, int, str | None]:
        """What the records of one limit have in common."""
        return self.limit, self.allowed, self.cgroup or self.mount


class Printed(Record, tag="printed"):
    """The job printed a message that the registry knows. Only its kind and figures are kept."""

    statement: Statement
    # A test runner's next verdict was that the test which printed it had passed.
    is_in_passed_test: bool = False


class OutputRead(Record, tag="output_read"):
    """The job's output was read to its end, and last had something new `quiet_seconds` before."""

    bytes: Count
    quiet_seconds: Seconds = 0
