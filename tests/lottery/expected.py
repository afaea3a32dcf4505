"""What a whole report on a planted incident is held to. Sizes are in MiB."""

import dataclasses


@dataclasses.dataclass
class Expected:
    is_short: bool
    was_killed: bool
    limit_mib: int | None = None
    # The culprit: a process's name or the kinds of memory, with every reason that is true of it.
    # With no reasons, nobody stands out.
    name: str | None = None
    kinds: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    home: str | None = None
    # Its cgroup may be named in its place.
    may_be_its_cgroup: bool = False
    # What the planter knows it to have taken, and what it held all along.
    mib: float | None = None
    steady_mib: float = 0
    leaks: bool = False
    has_workers: bool = False
    can_show_culprit: bool = False
    can_show_leak: bool = False
    can_show_cure: bool = False
    # Cgroups that were planned to reach a limit of their own.
    elsewhere: set[str] = dataclasses.field(default_factory=set)
    has_tmpfs: bool = False
    has_kernel_memory: bool = False
    was_signalled: bool = False
    recorder_died: bool = False
