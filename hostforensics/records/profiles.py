"""What `--why` keeps of a profile: a short table of places, and no value of the job's."""

from typing import Literal

from hostforensics.records.base import Count, Item, Record, Seconds
from hostforensics.records.text_kinds import CodeName

ProfiledRuntime = Literal["python", "jvm", "node"]
Method = Literal["memray", "py-spy", "class-histogram", "heap-sampling"]
MOST_PLACES = 12


class Place(Item):
    """A line of code with the live bytes that it allocated, or a class with its instances'."""

    bytes: Count
    function: CodeName | None = None
    # A base name.
    file: CodeName | None = None
    line: Count | None = None
    type: CodeName | None = None
    objects: Count | None = None
    # Its part of `Profile.sampled_bytes`.
    sampled_bytes: Count = 0


class Profile(Record, tag="profile"):
    """One process's largest places at one moment. `total_bytes` is that of all its places."""

    pid: Count
    runtime: ProfiledRuntime
    method: Method
    # It counts what was allocated from this time on. None is the start of a process of `--pid`.
    since: Seconds | None
    total_bytes: Count
    places: list[Place] = []
    # Python's pools of small objects, which are in no place's bytes, and a sample of the objects
    # that live in them.
    pooled_bytes: Count = 0
    sampled_bytes: Count = 0
    # What the profiler added to the process, and the most that its tool took outside the job.
    added_bytes: Count = 0
    tool_bytes: Count = 0
