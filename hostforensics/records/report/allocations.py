"""The places in the code that `--why` found."""

from msgspec import Struct

from hostforensics.records.profiles import Method, ProfiledRuntime


class Allocation(Struct):
    """A function, at its line with the most, or a class. `bytes` is what it gained and kept.

    `share` is its part of the growth, from 0 to 1. For Node, `line` is where the function begins.
    """

    runtime: ProfiledRuntime
    method: Method
    function: str | None
    # A base name.
    file: str | None
    line: int | None
    type: str | None
    bytes: int
    share: float
    objects: int | None = None


class Profiling(Struct):
    """What all places gained in `seconds`, beside what the job was measured to gain."""

    method: Method
    profiled_bytes: int
    measured_bytes: int
    seconds: float
    # The first of `allocations` holds most of the growth.
    names_a_place: bool
    # What the profiler added to the job's peak, and the most that its tool took outside the job.
    added_bytes: int
    tool_bytes: int
