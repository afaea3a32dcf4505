"""What the close watch on the job's own processes finds."""

from typing import NamedTuple

from hostforensics.records.base import Count, Item, Record, Seconds
from hostforensics.records.text_kinds import ProcessName, Subject

# A process with less than this share of the largest of its name is a helper, and not a worker.
WORKER_SHARE = 1 / 8


class ProcessSize(NamedTuple):
    """One process's share of the job's size, and the anonymous memory that no other maps."""

    pid: Count
    share_bytes: Count
    private_bytes: Count
    # The pid of its parent if it has run no program since its fork, and else 0.
    forked_by: Count


class Running(Item):
    """The job's processes of one name, with their share of its size.

    `workers` are those that started no other of that name, and `worker_bytes` is what they alone
    held.
    """

    name: ProcessName
    count: Count
    bytes: Count
    workers: Count = 0
    worker_bytes: Count = 0
    # Those of a MiB or more, if they are among the job's 64 largest.
    processes: list[ProcessSize] = []


class JobSample(Record, tag="job_sample"):
    """The job's size, which is what its cgroup could not reclaim, with shared pages counted once.

    It is the largest sample of a short stretch, and is written if it differs from the one before.
    """

    size_bytes: Count
    running: list[Running] = []
    # Files in RAM that no process had mapped, which are in no name's share.
    tmpfs_bytes: Count = 0
    # Kernel stacks, page tables and task structures, which are in the names' shares.
    kernel_bytes: Count = 0


class JobPeak(Record, tag="job_peak"):
    """The job's largest size so far. The last one holds.

    `most_bytes` bounds what may have fallen between two samples, and is None if nothing does.
    """

    peak_bytes: Count
    most_bytes: Count | None = None
    # When the peak was, and what ran then. Both are unknown if only the kernel's mark shows it.
    peak_t: Seconds | None = None
    running: list[Running] = []
    # Release 0.1.0 counted these mapped files in the peak, and no kernel memory.
    file_bytes: Count = 0
    tmpfs_bytes: Count = 0
    kernel_bytes: Count | None = None
    # The most of mapped files that one process has had, which the kernel can drop. It is no part
    # of the peak.
    mapped_bytes: Count = 0
    # The watch lasted until the job, or the recording, ended.
    is_final: bool = False
    # The command only launched its work: this process had just begun, and went on after it.
    left_running: ProcessName | None = None
    # Release 0.1.0 wrote the budget here, and not in `JobStart`.
    budget_bytes: Count | None = None


class JobStep(Record, tag="job_step"):
    """One of the job's largest processes, first seen at `t`. It is written again as it grows."""

    id: Count
    pid: Count
    name: ProcessName
    # Its peak RSS.
    peak_bytes: Count
    seconds: Seconds
    subject: Subject | None = None
    # Its peak, counted as the job's size is.
    size_bytes: Count | None = None
    # The most memory that it shared with no other process.
    own_bytes: Count = 0
    # The most private memory that it had asked for, touched or not.
    reserved_bytes: Count = 0
    # It started another process of its own name, as the parent of a pool does.
    is_parent: bool = False
    # The worker threads that its arguments asked for, and the most that it had beside its first.
    threads_asked: Count | None = None
    threads: Count = 0
    has_ended: bool = False
    # The anonymous memory that it shared with its parent, as a fork, when it was first seen.
    inherited_bytes: Count = 0
