"""Who owns a run, and what `precheck` and `reap` saw. docs/gate.md gives the formats."""

from typing import Literal, NamedTuple

from hostforensics.records.base import Count, Item, Record, Seconds
from hostforensics.records.text_kinds import FreeText, ProcessName, Word

Check = Literal["usage", "interrupted", "pid-file", "leftovers", "gpu", "quiet", "memory"]
Action = Literal["stop", "leave", "spare"]
Outcome = Literal["stopped", "would stop", "left alone", "spared", "survived"]


class Identity(NamedTuple):
    """A process, beyond doubt: a pid is used again, but not in the same tick of the same boot."""

    pid: int
    start_ticks: int
    boot_id: str


class Owner(NamedTuple):
    """The `collect` that wraps a run, and the pid namespace in which it has that pid."""

    process: Identity
    pid_namespace: int | None


class Token(NamedTuple):
    """What a run's processes carry in their environment. The name is empty without `--job`."""

    job: str
    owner: Owner


class Entry(NamedTuple):
    """A line of the pid file."""

    process: Identity
    owner: Owner | None


class Named(Item):
    """A process, as far as a public log may show it."""

    pid: Count
    name: ProcessName | None = None
    ppid: Count | None = None
    uid: Count | None = None
    gpu_bytes: Count | None = None
    cpu_percent: Count | None = None


class Handled(Item):
    """A process of the job, and what became of it."""

    pid: Count
    name: ProcessName
    matched_by: list[FreeText]
    outcome: Outcome
    reason: FreeText


class Snapshot(Item):
    """The host's load. `runnable` and `cpus` are both the whole host's; the rest is our share."""

    unix_seconds: Seconds
    load_averages: list[float]
    runnable: float | None
    cpus: Count
    compilers: list[Named]
    available_bytes: Count | None = None
    allowed_cpus: Count | None = None
    cpu_max: Word | None = None


class Refusal(Item):
    """Why a check said no."""

    check: Check
    text: FreeText
    processes: list[Named] = []


class Precheck(Item):
    """One run of `precheck`. `samples` are runnable counts, less our own, a second apart."""

    passed: bool
    start: Snapshot
    max_runnable: float
    window_samples: Count
    samples: list[Count]
    reaped: list[Handled]
    refusals: list[Refusal]
    end: Snapshot | None = None


class Reap(Item):
    """One run of `reap`."""

    passed: bool
    decisions: list[Handled]
    problems: list[FreeText]


class State(Item):
    """The file that `--state` names."""

    hostforensics_state: Literal[1]
    precheck: Precheck | None = None
    reap: Reap | None = None


class HostState(Record, tag="host_state"):
    """What `precheck` saw before the job."""

    precheck: Precheck


class LoadAfter(Record, tag="load_after"):
    """The load once the job had ended, and the mean number of CPUs that others used during it."""

    snapshot: Snapshot
    other_cpus: float | None = None
